#include "cli/commands/simulate.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/documents.h"
#include "cli/terminal.h"
#include "common/base/date.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/what_if/quota_scaling.h"
#include "manager/what_if/trace_reader.h"

/* Quota is said to bind if scaling it would cut the wait to less than this. */
#define BINDING_SHARE 0.9

static const struct option_entry options[] = {
    {"trace", 0, OPTION_TEXT, "FILE", "The jobs, as CSV; - for standard input"},
    {"history", 0, OPTION_TEXT, "WHEN", "Take a manager's jobs since then; implies --live"},
    {"until", 0, OPTION_TEXT, "WHEN", "The end of that history (default: now)"},
    {"live", 0, OPTION_SWITCH, NULL, "Start from a manager's queues and fleet"},
    {"cluster", 0, OPTION_TEXT, "NAME:NODES:RESOURCES",
     "A cluster, or more nodes of one; :LABELS and :TAINTS may follow; repeatable"},
    {"add-nodes", 0, OPTION_TEXT, "NAME:NODES",
     "Copy a cluster's commonest node, or go on as in --cluster; repeatable"},
    {"remove-nodes", 0, OPTION_TEXT, "NAME:NODES", "Take away some of its commonest; repeatable"},
    {"remove-cluster", 0, OPTION_TEXT, "NAME", "Take away a cluster; repeatable"},
    {"scale-quota", 0, OPTION_SWITCH, NULL, "Let quotas grow and shrink with the fleet"},
    {"fair-sharing", 0, OPTION_SWITCH, NULL,
     "As the manager's flag (with --live: as it is set there)"},
    {"start", 0, OPTION_TEXT, "DATE", "The date of the trace's time 0 (default: now)"},
    {"checkpoint", 0, OPTION_DURATION, "DURATION",
     "How often jobs save their work (default: an evicted job starts afresh)"},
    {"estimates", 0, OPTION_SWITCH, NULL, "Also estimate each start, and show how that turns out"},
    {"decimal-mark", 0, OPTION_CHOICE, "point|comma", "For a trace whose numbers do not show it"},
    {"output", 'o', OPTION_CHOICE, "csv|json|yaml",
     "Each job's start and end, or else the summary"},
    {"plot", 0, OPTION_TEXT, "FILE.svg", "Also draw the waits and the use of GPUs"},
    {"save-trace", 0, OPTION_TEXT, "FILE", "Also write the jobs as a trace"},
    {0},
};

/* All that the flags ask about. */
struct question {
    const struct arguments *arguments;
    bool has_history;
    bool is_live;
    bool has_changes;
    struct setup unchanged;
    struct setup changed;
    struct trace trace;
    struct playback_options playing;
};

static void question_release(struct question *question)
{
    setup_release(&question->unchanged);
    setup_release(&question->changed);
    trace_release(&question->trace);
}

static bool has_any(const struct arguments *arguments, const char *const *flags)
{
    while (*flags && !arguments_text(arguments, *flags))
        flags++;
    return *flags != NULL;
}

static int check_flags(const struct question *question, struct error *error)
{
    const struct arguments *arguments = question->arguments;
    const char *plot = arguments_text(arguments, "plot");
    if (question->has_history == (arguments_text(arguments, "trace") != NULL))
        return command_misused(error, "give either --trace FILE or --history WHEN");
    if (!question->has_history && arguments_text(arguments, "until"))
        return command_misused(error, "--until goes only with --history");
    if (question->has_history && has_any(arguments, TREE_PATH("start", "decimal-mark")))
        return command_misused(error, "--start and --decimal-mark go only with --trace");
    if (!question->is_live && !arguments_text(arguments, "filename"))
        return command_misused(error,
                               "give the queues with -f FILE, or take a manager's with --live");
    if (!question->is_live && !arguments_text(arguments, "cluster"))
        return command_misused(error, "give the fleet with --cluster NAME:NODES:RESOURCES, or take "
                                      "a manager's with --live");
    if (plot && !text_ends_with(plot, ".svg"))
        return command_misused(error, "--plot draws SVG, so the file's name must end in .svg");
    return 0;
}

static int read_start_date(const struct arguments *arguments, int64_t *date, struct error *error)
{
    const char *text = arguments_text(arguments, "start");
    *date = clock_now();
    if (!text || date_parse(text, date))
        return 0;
    return command_misused(error,
                           "--start: \"%s\" is not a date (2026-03-01) or a time "
                           "(2026-03-01T09:00:00+01:00)",
                           text);
}

static int read_trace_file(struct question *question, struct error *error)
{
    const char *path = arguments_text(question->arguments, "trace");
    const char *mark = arguments_text(question->arguments, "decimal-mark");
    bool is_input = text_equal(path, "-");
    const char *name = is_input ? "standard input" : path;
    SCOPED(buffer_release) struct buffer text = {0};
    if ((is_input ? file_read_descriptor(STDIN_FILENO, name, TRACE_FILE_LIMIT, &text, error)
                  : file_read(path, TRACE_FILE_LIMIT, &text, error)) < 0)
        return -1;
    struct trace_source source = {name, buffer_text(&text), .length = text.length};
    if (mark)
        source.decimal_mark = text_equal(mark, "point") ? '.' : ',';
    SCOPED(findings_release) struct findings findings = {0};
    int result = trace_read(&question->trace, &source, &question->changed, &findings, error);
    terminal_warnings(findings.warnings);
    return result;
}

static int read_manager(struct question *question, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    if (client_open(&client, question->arguments, error) < 0 ||
        simulate_fetch_setup(&question->unchanged, &client, error) < 0)
        return -1;
    return question->has_history ? simulate_fetch_history(&question->trace, &question->unchanged,
                                                          &client, question->arguments, error)
                                 : 0;
}

static int read_files(struct question *question, struct error *error)
{
    question->unchanged.fair_sharing = arguments_switch(question->arguments, "fair-sharing");
    int result = simulate_read_objects(&question->unchanged, question->arguments, error);
    return result ? result
                  : simulate_set_clusters(&question->unchanged, question->arguments, error);
}

/* With a manager, -f and --cluster are changes too. Objects from -f are never scaled. */
static int make_changes(struct question *question, struct error *error)
{
    const struct arguments *arguments = question->arguments;
    struct setup *changed = &question->changed;
    *changed = setup_copy(&question->unchanged);
    question->has_changes =
        has_any(arguments, TREE_PATH("add-nodes", "remove-nodes", "remove-cluster")) ||
        (question->is_live && has_any(arguments, TREE_PATH("cluster", "filename", "fair-sharing")));
    int result = question->is_live ? simulate_set_clusters(changed, arguments, error) : 0;
    if (result != 0 || (result = simulate_change_fleet(changed, arguments, error)) != 0)
        return result;
    if (arguments_switch(arguments, "scale-quota"))
        quota_scaling_apply(changed, &question->unchanged);
    if (arguments_text(arguments, "fair-sharing"))
        changed->fair_sharing = arguments_switch(arguments, "fair-sharing");
    return question->is_live ? simulate_read_objects(changed, arguments, error) : 0;
}

static int read_question(struct question *question, struct error *error)
{
    int result = check_flags(question, error);
    if (result == 0)
        result = read_start_date(question->arguments, &question->unchanged.start_date, error);
    if (result == 0)
        result = (question->is_live ? read_manager : read_files)(question, error);
    if (result == 0)
        result = make_changes(question, error);
    if (result == 0 && !question->has_history)
        result = read_trace_file(question, error);
    question->playing.estimates = arguments_switch(question->arguments, "estimates");
    /* The run times in a history already hold the work that was done twice. */
    question->playing.checkpoint =
        arguments_duration(question->arguments, "checkpoint", question->has_history ? 1 : 0);
    return result;
}

static void scenarios_release(struct scenarios *scenarios)
{
    for (size_t index = 0; index < scenarios->count; index++) {
        summary_release(&scenarios->items[index].summary);
        playback_release(&scenarios->items[index].playback);
    }
}

/* With no options, it is what really happened. */
static void add_scenario(struct scenarios *scenarios, const char *name, const struct setup *setup,
                         const struct playback_options *playing)
{
    struct scenario *scenario = &scenarios->items[scenarios->count++];
    *scenario = (struct scenario){name, .setup = setup};
    if (playing)
        playback_run(&scenario->playback, scenarios->trace, setup, playing);
    else
        playback_recall(&scenario->playback, scenarios->trace);
    scenario->summary =
        summary_create(scenarios->trace, &scenario->playback, setup_count_gpus(setup));
}

static int64_t headline_wait(const struct summary_group *all)
{
    return all->has_gpus ? all->wait_per_gpu : all->mean_wait;
}

/* New nodes stay idle unless some queue may use them, so it tries them with quota too. */
static void warn_if_quota_binds(const struct question *question, const struct summary_group *got)
{
    if (arguments_switch(question->arguments, "scale-quota"))
        return;
    SCOPED(setup_release) struct setup scaled = setup_copy(&question->changed);
    quota_scaling_apply(&scaled, &question->unchanged);
    if (json_equal(scaled.objects, question->changed.objects))
        return;
    SCOPED(scenarios_release) struct scenarios trial = {.trace = &question->trace};
    add_scenario(&trial, "scaled", &scaled, &question->playing);
    const struct summary_group *could = &trial.items[0].summary.all;
    if (could->unfinished < got->unfinished)
        terminal_warning(
            "quota keeps jobs off the new nodes; with --scale-quota, more of them run");
    else if (could->unfinished == got->unfinished &&
             (double)headline_wait(could) < BINDING_SHARE * (double)headline_wait(got))
        terminal_warning("quota keeps jobs off the new nodes; with --scale-quota, the mean wait%s "
                         "is %s instead of %s",
                         got->has_gpus ? " per GPU" : "",
                         simulate_format_time(headline_wait(could)).text,
                         simulate_format_time(headline_wait(got)).text);
}

static int answer(const struct question *question, struct error *error)
{
    const char *output = arguments_text(question->arguments, "output");
    const char *plot = arguments_text(question->arguments, "plot");
    bool compares = plot || !text_equal(output, "csv");
    SCOPED(scenarios_release) struct scenarios scenarios = {.trace = &question->trace};
    if (compares && question->has_history)
        add_scenario(&scenarios, "real", &question->unchanged, NULL);
    if (!question->has_changes)
        add_scenario(&scenarios, "simulated", &question->unchanged, &question->playing);
    else if (compares)
        add_scenario(&scenarios, "unchanged", &question->unchanged, &question->playing);
    if (question->has_changes)
        add_scenario(&scenarios, "changed", &question->changed, &question->playing);
    const struct scenario *last = &scenarios.items[scenarios.count - 1];
    if (plot && simulate_save_plot(&scenarios, plot, error) < 0)
        return -1;
    if (!output) {
        simulate_print_summary(&scenarios);
        if (question->playing.estimates)
            simulate_print_estimate_errors(&question->trace, &last->playback);
    } else if (text_equal(output, "csv")) {
        simulate_print_schedule(&question->trace, &last->playback, question->playing.estimates);
    } else {
        json_auto_t *encoded = simulate_encode_summary(&scenarios);
        if (question->playing.estimates)
            tree_set(encoded, simulate_encode_estimate_errors(&question->trace, &last->playback),
                     "estimates");
        terminal_print_tree(encoded, output);
    }
    fflush(stdout);
    simulate_warn_of_obstacles(&scenarios);
    warn_if_quota_binds(question, &last->summary.all);
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    bool has_history = arguments_text(arguments, "history") != NULL;
    SCOPED(question_release)
    struct question question = {arguments, has_history,
                                .is_live = has_history || arguments_switch(arguments, "live"),
                                .unchanged = setup_create()};
    int result = read_question(&question, error);
    if (result != 0)
        return result;
    const char *saved = arguments_text(arguments, "save-trace");
    if (saved && simulate_save_trace(&question.trace, saved, error) < 0)
        return -1;
    return answer(&question, error);
}

const struct command simulate_command = {
    .name = "simulate",
    .usage = "--trace FILE -f FILE --cluster NAME:NODES:RESOURCES... | --history WHEN",
    .summary = "Show the waits that other queues or nodes would give",
    .details =
        "It plays jobs through Ferry's scheduler in virtual time, and runs and changes nothing.\n"
        "A trace has the columns name, submit_s, duration_s, pods, gpus_per_pod, queue and\n"
        "expected_s, and needs no manager. --history takes a manager's own jobs, queues and "
        "fleet;\n"
        "then -f and --cluster replace what has their names. A change is shown beside the\n"
        "unchanged fleet, and beside what really happened. WHEN is as for \"ferry usage\".\n",
    .examples =
        "  ferry simulate --trace jobs.csv -f queues.yaml --cluster east:16:nvidia.com/gpu=8\n"
        "  ferry simulate --history 30d --add-nodes east:16 --scale-quota --plot waits.svg\n"
        "  ferry simulate --history 7d -f new-queues.yaml\n",
    .options =
        COMMAND_OPTIONS(options, documents_options, documents_validate_options, client_options),
    .run = run,
};
