#include <inttypes.h>
#include <string.h>

#include "cli/capacity.h"
#include "cli/command.h"
#include "cli/documents.h"
#include "cli/holdups.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/document/yaml_writer.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"
#include "common/model/placement.h"

static void add_age(struct table *table, const json_t *time)
{
    int64_t instant;
    if (clock_parse(tree_as_string(time), &instant))
        table_cell(table, "%s ago", clock_format_duration(clock_now() - instant).text);
    else
        table_cell(table, "-");
}

static void add_field(struct table *table, const char *label, const char *value)
{
    if (*value)
        table_row(table, label, value);
}

static void add_map(struct table *table, const char *label, const json_t *map)
{
    TREE_EACH_MEMBER (key, value, map) {
        if (text_ends_with(key, "/last-applied-configuration") ||
            text_equal(key, ANNOTATION_STATE) || text_equal(key, ANNOTATION_MESSAGE) ||
            text_equal(key, ANNOTATION_CLUSTER) || text_equal(key, ANNOTATION_SIZE) ||
            text_equal(key, ANNOTATION_RECOVERIES))
            continue;
        SCOPED_FREE char *pair = text_format("%s=%s", key, tree_as_string(value));
        table_row(table, label, pair);
        label = "";
    }
}

static void add_goodput(struct table *table, const json_t *goodput)
{
    if (!goodput)
        return;
    table_cell(table, "Goodput:");
    table_cell(table, "%.0f%% of %s (running %s, waiting %s, starting %s, lost %s)",
               report_goodput_percent(goodput), report_seconds(goodput, "ageSeconds").text,
               report_seconds(goodput, "runningSeconds").text,
               report_seconds(goodput, "waitingSeconds").text,
               report_seconds(goodput, "startingSeconds").text,
               report_seconds(goodput, "lostSeconds").text);
    table_end_row(table);
}

static void add_expectations(struct table *table, const json_t *details)
{
    static const char *const bases[] = {[RUN_LEARNED] = "learned from like jobs",
                                        [RUN_DECLARED] = "declared",
                                        [RUN_LIMIT] = "its time limit"};
    const json_t *last = report_find_attempt(details, 0);
    bool waits = tree_get(details, "estimatedStart");
    struct run_time time = run_time_decode(waits ? tree_get(details, "runTime")
                                                 : tree_get(last, "placement", "runTime"));
    if (time.basis != RUN_UNKNOWN) {
        table_cell(table, "Expected run:");
        table_cell(table, "%s (%s)", clock_format_duration(time.length).text, bases[time.basis]);
        table_end_row(table);
    }
    int64_t end = 0;
    if (tree_get(last, "stoppedAt") || tree_get(last, "endedAt") ||
        !clock_parse(tree_string(last, "expectedEnd"), &end))
        return;
    int64_t left = end - clock_now();
    table_cell(table, "Expected end:");
    table_cell(table, "%s (%s %s)", clock_format(end).text, left < 0 ? "overdue by" : "in",
               clock_format_duration(left < 0 ? -left : left).text);
    table_end_row(table);
}

static void print_heading(const struct target *target, const json_t *details)
{
    SCOPED(table_release) struct table table = {0};
    const json_t *metadata = tree_get(target->object, "metadata");
    add_field(&table, "Name:", target_name(target));
    add_field(&table, "Namespace:", target_namespace(target));
    add_field(&table, "Kind:", target->kind->name);
    add_field(&table, "Created:", tree_string(metadata, "creationTimestamp"));
    add_map(&table, "Labels:", tree_get(metadata, "labels"));
    add_map(&table, "Annotations:", tree_get(metadata, "annotations"));
    if (target->kind->is_job) {
        const char *queue = tree_string(metadata, "labels", LABEL_QUEUE);
        SCOPED_FREE char *state = report_state(target->object);
        add_field(&table, "Queue:", *queue ? queue : DEFAULT_QUEUE);
        table_cell(&table, "State:");
        table_state(&table, state);
        table_end_row(&table);
        add_field(&table, "Size:", tree_string(metadata, "annotations", ANNOTATION_SIZE));
        add_field(&table,
                  "Recoveries:", tree_string(metadata, "annotations", ANNOTATION_RECOVERIES));
        add_expectations(&table, details);
        add_goodput(&table, tree_get(details, "goodput"));
    }
    table_flush(&table, stdout);
}

static void add_cause(struct table *table, const json_t *item)
{
    table_value(table, tree_get(item, *tree_string(item, "message") ? "message" : "reason"));
    table_end_row(table);
}

/* Up to its stop, or now. An older manager gives only the end. */
static void add_run_time(struct table *table, const json_t *attempt)
{
    int64_t start = 0;
    int64_t end = 0;
    if (!clock_parse(tree_string(attempt, "stoppedAt"), &end) &&
        !clock_parse(tree_string(attempt, "endedAt"), &end))
        end = clock_now();
    if (clock_parse(tree_string(attempt, "startedAt"), &start))
        table_cell(table, "%s", clock_format_duration(end > start ? end - start : 0).text);
    else
        table_cell(table, "-");
}

static void print_attempts(const json_t *attempts)
{
    SCOPED(table_release) struct table table = {.indent = 2};
    terminal_heading("Attempts");
    table_titles(&table, "NUMBER", "CLUSTER", "STATE", "PLACED", "RAN FOR", "ENDED", "REASON",
                 "MESSAGE");
    TREE_EACH_ITEM (attempt, attempts) {
        table_value(&table, tree_get(attempt, "number"));
        table_value(&table, tree_get(attempt, "cluster"));
        table_state(&table, tree_string(attempt, "state"));
        add_age(&table, tree_get(attempt, "placedAt"));
        add_run_time(&table, attempt);
        add_age(&table, tree_get(attempt, "endedAt"));
        table_value(&table, tree_get(attempt, "reason"));
        table_value(&table, tree_get(attempt, "message"));
        table_end_row(&table);
    }
    table_flush(&table, stdout);
}

static bool any_has(const json_t *sets, const char *member)
{
    TREE_EACH_ITEM (set, sets)
        if (tree_get(set, member))
            return true;
    return false;
}

/* People count stages from 1. */
static void add_stages(struct table *table, const json_t *set)
{
    const struct stage_span span = stage_span_read(set);
    if (span.first == span.last)
        table_cell(table, "%d", span.first + 1);
    else
        table_cell(table, "%d-%d", span.first + 1, span.last + 1);
}

static void print_subgroups(const json_t *sets, const json_t *attempt)
{
    const json_t *placed_sets = tree_get(attempt, "placement", "podSets");
    SCOPED(placement_release)
    struct placement placement = placement_decode(tree_get(attempt, "placement"));
    bool has_maximum = any_has(sets, "growthLimit");
    bool has_stages = any_has(sets, "stages");
    bool has_other_charge = !tree_get(attempt, "endedAt") &&
                            (any_has(placed_sets, "released") || any_has(placed_sets, "leaving"));
    const char *const titles[] = {"SUBGROUP",
                                  "PODS",
                                  "MINIMUM",
                                  has_maximum ? "MAXIMUM" : NULL,
                                  has_stages ? "STAGES" : NULL,
                                  "REQUESTS PER POD",
                                  attempt ? "PLACED" : NULL,
                                  has_other_charge ? "CHARGED" : NULL};
    SCOPED(table_release) struct table table = {.indent = 2};
    terminal_heading("Subgroups");
    for (size_t index = 0; index < COUNT_OF(titles); index++)
        if (titles[index])
            table_styled(&table, STYLE_HEADING, titles[index]);
    table_end_row(&table);
    TREE_EACH_ITEM (set, sets) {
        const char *name = tree_string(set, "name");
        const struct pod_set_placement *placed = placement_find_pod_set(&placement, name);
        SCOPED_FREE char *requests = amounts_describe(tree_get(set, "requests"));
        table_cell(&table, "%s", name);
        table_value(&table, tree_get(set, "count"));
        table_value(&table, tree_get(set, "minCount"));
        if (has_maximum)
            table_value(&table, tree_get(set, "growthLimit"));
        if (has_stages)
            add_stages(&table, set);
        table_cell(&table, "%s", *requests ? requests : "-");
        if (attempt)
            table_value(&table, tree_get(tree_find(placed_sets, "name", name), "count"));
        if (has_other_charge)
            table_cell(&table, "%" PRId64, placed ? pod_set_placement_charged(placed) : 0);
        table_end_row(&table);
    }
    table_flush(&table, stdout);
}

static void print_pods(const json_t *pods)
{
    SCOPED(table_release) struct table table = {.indent = 2};
    terminal_heading("Pods");
    table_titles(&table, "NAME", "SUBGROUP", "NODE", "PHASE", "RESTARTS", "EXIT CODE", "MESSAGE");
    TREE_EACH_ITEM (pod, pods) {
        table_value(&table, tree_get(pod, "name"));
        table_value(&table, tree_get(pod, "podSet"));
        table_value(&table, tree_get(pod, "node"));
        table_state(&table, tree_string(pod, tree_get(pod, "state") ? "state" : "phase"));
        table_value(&table, tree_get(pod, "restarts"));
        table_value(&table, tree_get(pod, "exitCode"));
        add_cause(&table, pod);
    }
    table_flush(&table, stdout);
}

static void print_omission(const json_t *attempt)
{
    if (tree_get(attempt, "podCount"))
        terminal_print(
            "  Only %zu of %" PRId64 " pods are listed, with those in trouble among them.",
            json_array_size(tree_get(attempt, "pods")), tree_integer(attempt, 0, "podCount"));
    else
        terminal_print("  The job has more pods than its cluster's agent can report.");
}

static void print_warnings(const json_t *attempt)
{
    SCOPED(table_release) struct table table = {.indent = 2};
    terminal_heading("Worker's warnings");
    table_titles(&table, "LAST SEEN", "TIMES", "REASON", "OBJECT", "MESSAGE");
    TREE_EACH_ITEM (warning, tree_get(attempt, "warnings")) {
        add_age(&table, tree_get(warning, "lastAt"));
        table_value(&table, tree_get(warning, "count"));
        table_value(&table, tree_get(warning, "reason"));
        table_cell(&table, "%s/%s", tree_string(warning, "kind"), tree_string(warning, "name"));
        add_cause(&table, warning);
    }
    table_flush(&table, stdout);
}

static void print_job(const json_t *details)
{
    const json_t *last = report_find_attempt(details, 0);
    if (tree_get(details, "why")) {
        terminal_heading("Why it waits");
        report_explanation(tree_get(details, "why"), "  ");
        report_start(details, "  ");
    }
    if (tree_get(last, "holdup")) {
        terminal_heading("Held up");
        holdups_print(tree_get(last, "holdup"), "  ");
    }
    if (tree_get(details, "demand", "podSets"))
        print_subgroups(tree_get(details, "demand", "podSets"), last);
    if (last)
        print_attempts(tree_get(details, "attempts"));
    if (*tree_string(last, "notice"))
        terminal_print("  Note: %s", tree_string(last, "notice"));
    if (tree_get(last, "firstFailure"))
        putchar('\n');
    report_first_failure(last, terminal_print);
    if (json_array_size(tree_get(last, "pods")) > 0)
        print_pods(tree_get(last, "pods"));
    if (tree_is_true(last, "podsOmitted"))
        print_omission(last);
    if (json_array_size(tree_get(last, "warnings")) > 0)
        print_warnings(last);
}

static void print_capacity(const json_t *object)
{
    json_auto_t *figures = capacity_measure(object);
    if (json_array_size(figures) == 0)
        return;
    SCOPED(table_release) struct table table = {.indent = 2};
    terminal_heading("Capacity");
    table_titles(&table, CAPACITY_TITLES);
    TREE_EACH_ITEM (figure, figures)
        capacity_add_figure(&table, figure);
    table_flush(&table, stdout);
}

static void print_members(const json_t *object)
{
    json_auto_t *rest = json_deep_copy(object);
    tree_remove(rest, "apiVersion");
    tree_remove(rest, "kind");
    tree_remove(rest, "metadata");
    if (json_object_size(rest) == 0)
        return;
    SCOPED_FREE char *text = yaml_dump(rest);
    char *lines = text;
    putchar('\n');
    for (const char *line; (line = strsep(&lines, "\n")) && lines;)
        terminal_print("%s", line);
}

static int print_events(struct client *client, const struct target *target, struct error *error)
{
    SCOPED(buffer_release) struct buffer path = {0};
    SCOPED_FREE char *selector = text_format("involvedObject.uid=%s", target_uid(target));
    kube_path(&path, "v1", "events", target_namespace(target), NULL);
    kube_path_query(&path, "fieldSelector", selector);
    json_auto_t *events = client_list(client, path.bytes, error);
    if (!events)
        return error_wrap(error, "cannot list events");
    if (json_array_size(events) == 0) {
        puts("\nEvents: none");
        return 0;
    }
    SCOPED(table_release) struct table table = {.indent = 2};
    terminal_heading("Events");
    table_titles(&table, "WHEN", "TYPE", "REASON", "MESSAGE");
    TREE_EACH_ITEM (event, events) {
        add_age(&table, tree_get(event, "lastTimestamp"));
        table_state(&table, tree_string(event, "type"));
        table_value(&table, tree_get(event, "reason"));
        add_cause(&table, event);
    }
    table_flush(&table, stdout);
    return 0;
}

static int describe(struct client *client, const struct target *target, struct error *error)
{
    json_auto_t *details = target->kind->is_job ? target_details(client, target, error) : NULL;
    if (target->kind->is_job && !details)
        return -1;
    print_heading(target, details);
    if (capacity_applies(target->kind->name))
        print_capacity(target->object);
    if (details)
        print_job(details);
    else
        print_members(target->object);
    return print_events(client, target, error);
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release) struct target_list targets = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    int result = targets_find(&targets, &client, arguments, error);
    for (size_t i = 0; result == 0 && i < targets.count; i++) {
        if (i > 0)
            puts("\n");
        result = describe(&client, &targets.items[i], error);
    }
    return result;
}

const struct command describe_command = {
    .name = "describe",
    .usage = "JOB... | KIND NAME... | KIND/NAME...",
    .summary = "Show an object in full, with its events",
    .details = "For a job that is its state and goodput, why it waits, its subgroups, attempts and "
               "pods.\n",
    .examples = "  ferry describe train\n"
                "  ferry describe clusterqueue default\n",
    .options = COMMAND_OPTIONS(targets_selector_options, documents_options, client_options),
    .most_words = COMMAND_ANY_WORDS,
    .words = COMMAND_WORDS_OBJECTS,
    .run = run,
};
