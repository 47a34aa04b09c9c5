#include <inttypes.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "common/job_state.h"
#include "common/text.h"

static const struct option_entry options[] = {
    {"output", 'o', OPTION_CHOICE, "json|yaml", "Print the job's details as data"},
    {0},
};

static void explain(const struct target *job, const json_t *details)
{
    SCOPED_FREE char *words = report_state(job->object);
    const json_t *attempt = report_find_attempt(details, 0);
    enum job_state state = job_state_of(job->object);
    terminal_print("%s is %s", job->reference, words);
    if (tree_get(details, "why"))
        report_explanation(tree_get(details, "why"), "");
    if (state == JOB_HELD)
        terminal_print("It waits for: ferry resume -n %s %s", target_namespace(job),
                       job->reference);
    if (*tree_string(attempt, "message") && !text_ends_with(words, tree_string(attempt, "message")))
        terminal_print("Attempt %" PRId64 " on %s: %s", tree_integer(attempt, 0, "number"),
                       tree_string(attempt, "cluster"), tree_string(attempt, "message"));
    if (state == JOB_FAILED)
        report_failed_pods(attempt, terminal_print);
    TREE_EACH_ITEM (pod, state == JOB_PLACED ? tree_get(attempt, "pods") : NULL)
        if (*tree_string(pod, "message"))
            terminal_print("  %s: %s", tree_string(pod, "name"), tree_string(pod, "message"));
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release) struct target_list jobs = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    int result = targets_find_job(&jobs, &client, arguments, error);
    if (result != 0)
        return result;
    json_auto_t *details = target_details(&client, &jobs.items[0], error);
    if (!details)
        return -1;
    if (arguments_text(arguments, "output"))
        terminal_print_tree(details, arguments_text(arguments, "output"));
    else
        explain(&jobs.items[0], details);
    return 0;
}

const struct command why_command = {
    .name = "why",
    .usage = "JOB",
    .summary = "Say why a job waits, or why it failed",
    .details =
        "For a waiting job it tells \"not now\" from \"never, as configured\", and gives the\n"
        "quota that is short and each cluster's reason.\n",
    .examples = "  ferry why train\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .least_words = 1,
    .most_words = 2,
    .words = COMMAND_WORDS_JOBS,
    .run = run,
};
