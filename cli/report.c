#include "cli/report.h"

#include <inttypes.h>

#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"

json_t *report_find_attempt(const json_t *details, int64_t number)
{
    json_t *found = NULL;
    TREE_EACH_ITEM (attempt, tree_get(details, "attempts"))
        if (number == 0 || tree_integer(attempt, 0, "number") == number)
            found = attempt;
    return found;
}

bool report_names_pod(const char *word, const char *pod)
{
    SCOPED_FREE char *ending = text_format("-%s", word);
    return text_equal(pod, word) || text_ends_with(pod, ending);
}

char *report_state(const json_t *job)
{
    const json_t *annotations = tree_get(job, "metadata", "annotations");
    const char *cluster = tree_string(annotations, ANNOTATION_CLUSTER);
    const char *message = tree_string(annotations, ANNOTATION_MESSAGE);
    const char *stale_since = tree_string(annotations, ANNOTATION_STALE_SINCE);
    enum job_state state = job_state_of(job);
    struct buffer text = {0};
    buffer_append_text(&text, job_state_name(state));
    if (*cluster && !job_state_is_waiting(state))
        buffer_format(&text, " on %s", cluster);
    if (*stale_since)
        buffer_format(&text, " (silent since %s)", stale_since);
    if (*message)
        buffer_format(&text, ": %s", message);
    return buffer_take(&text);
}

void report_explanation(const json_t *explanation, const char *indent)
{
    const char *verdict = tree_string(explanation, "verdict");
    terminal_print("%s%s: %s", indent,
                   text_equal(verdict, "Fits")    ? "Now"
                   : text_equal(verdict, "Never") ? "Never, as configured"
                                                  : "Not now",
                   tree_string(explanation, "summary"));
    TREE_EACH_ITEM (detail, tree_get(explanation, "details"))
        if (!tree_equal(detail, tree_get(explanation, "summary")))
            terminal_print("%s  %s", indent, tree_as_string(detail));
    TREE_EACH_ITEM (cluster, tree_get(explanation, "clusters"))
        terminal_print("%s  cluster %s: %s", indent, tree_string(cluster, "name"),
                       tree_string(cluster, "reason"));
}

void report_start(const json_t *holder, const char *indent)
{
    const char *summary = tree_string(holder, "estimatedStart", "summary");
    if (*summary)
        terminal_print("%sEstimated start: %s", indent, summary);
}

struct clock_text report_seconds(const json_t *goodput, const char *member)
{
    double duration = json_number_value(tree_get(goodput, member)) * CLOCK_SECOND;
    return clock_format_duration(duration > 0 && duration < (double)CLOCK_NEVER ? (int64_t)duration
                                                                                : 0);
}

double report_goodput_percent(const json_t *goodput)
{
    double age = json_number_value(tree_get(goodput, "ageSeconds"));
    return age > 0 ? 100 * json_number_value(tree_get(goodput, "runningSeconds")) / age : 0;
}

void report_first_failure(const json_t *attempt, void (*print)(const char *format, ...))
{
    const json_t *failure = tree_get(attempt, "firstFailure");
    const char *time = tree_string(failure, "at");
    if (failure)
        print("First failure%s%s: %s", *time ? ", at " : "", time, tree_string(failure, "summary"));
}

void report_failed_pods(const json_t *attempt, void (*print)(const char *format, ...))
{
    report_first_failure(attempt, print);
    size_t stopped = 0;
    TREE_EACH_ITEM (pod, tree_get(attempt, "pods")) {
        int64_t code = tree_integer(pod, 0, "exitCode");
        const char *message = tree_string(pod, "message");
        if (text_equal(tree_string(pod, "state"), "Stopped"))
            stopped++;
        else if (code != 0)
            print("  %s ended with exit code %" PRId64 "%s%s", tree_string(pod, "name"), code,
                  *message ? ": " : "", message);
    }
    if (stopped > 0)
        print("  %zu %s told to end", stopped, stopped == 1 ? "pod was" : "pods were");
}
