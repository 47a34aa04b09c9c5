#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "cli/holdups.h"
#include "cli/kinds.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "common/model/pod_status.h"

enum {
    PODS_SHOWN = 20
};

static const struct option_entry options[] = {
    {"output", 'o', OPTION_CHOICE, "json|yaml", "Print the job's details as data"},
    {0},
};

/* The latest of each reason that still stands, since a gang's pods tend to share one. */
static void print_warnings(const json_t *attempt)
{
    json_auto_t *latest = json_object();
    TREE_EACH_ITEM (warning, tree_get(attempt, "warnings"))
        if (!tree_is_true(warning, "resolved"))
            json_object_set(latest, tree_string(warning, "reason"), warning);
    if (json_object_size(latest) > 0)
        terminal_print("Warnings from cluster %s:", tree_string(attempt, "cluster"));
    TREE_EACH_MEMBER (reason, warning, latest)
        terminal_print("  %s on %s %s, at %s: %s", reason, tree_string(warning, "kind"),
                       tree_string(warning, "name"), tree_string(warning, "lastAt"),
                       tree_string(warning, "message"));
}

/* Of a job that runs, only the pods that are in trouble at present. */
static void print_troubled_pods(const json_t *attempt)
{
    size_t count = 0;
    SCOPED(pod_list_release) struct pod_list pods = pod_list_decode(tree_get(attempt, "pods"));
    for (size_t index = 0; index < pods.count; index++) {
        const struct pod_status *pod = &pods.items[index];
        bool waits = pod->phase == POD_PENDING || pod->waiting;
        if ((!pod->node_problem && !pod->device_problem && !waits) || count++ >= PODS_SHOWN)
            continue;
        if (pod->node_problem)
            terminal_print("  %s: %s on node %s (%s)", pod->name,
                           pod->terminating ? "Terminating" : pod_phase_name(pod->phase),
                           pod->node ? pod->node : "", pod->node_problem);
        else if (pod->device_problem)
            terminal_print("  %s: on node %s, %s", pod->name, pod->node ? pod->node : "",
                           pod->device_problem);
        else if (pod->message)
            terminal_print("  %s: %s", pod->name, pod->message);
        else if (pod_status_init_container(pod))
            terminal_print("  %s: it is at its init container %s", pod->name,
                           pod_status_init_container(pod));
        else
            terminal_print("  %s: %s", pod->name,
                           pod->node ? "its containers are being started"
                                     : "no scheduler has given it a node yet");
    }
    if (count > PODS_SHOWN)
        terminal_print("  and %zu more", count - PODS_SHOWN);
}

static void print_late_pods(const json_t *attempt)
{
    SCOPED(buffer_release) struct buffer names = {0};
    size_t count = 0;
    SCOPED(pod_list_release) struct pod_list pods = pod_list_decode(tree_get(attempt, "pods"));
    for (size_t index = 0; index < pods.count; index++)
        if (pod_status_is_under_way(&pods.items[index]) && count++ < PODS_SHOWN)
            buffer_format(&names, "%s%s", count > 1 ? ", " : "", pods.items[index].name);
    if (count > PODS_SHOWN)
        buffer_format(&names, " and %zu more", count - PODS_SHOWN);
    if (count > 0)
        terminal_print("Pods that are still running: %s. The job stays charged until they end, or "
                       "for the finishTimeout of cluster %s.",
                       buffer_text(&names), tree_string(attempt, "cluster"));
}

/* An operator may call a job a success although a rank has failed, or does so later. */
static void print_failed_pods(const json_t *attempt)
{
    size_t count = 0;
    TREE_EACH_ITEM (pod, tree_get(attempt, "pods"))
        if (text_equal(tree_string(pod, "state"), "Failed") && count++ < PODS_SHOWN)
            terminal_print("  Pod %s failed, with exit code %" PRId64, tree_string(pod, "name"),
                           tree_integer(pod, 0, "exitCode"));
}

static void explain(const struct target *job, const json_t *details)
{
    SCOPED_FREE char *words = report_state(job->object);
    const json_t *attempt = report_find_attempt(details, 0);
    enum job_state state = job_state_of(job->object);
    terminal_print("%s is %s", job->reference, words);
    if (tree_get(details, "why")) {
        report_explanation(tree_get(details, "why"), "");
        report_start(details, "");
    }
    if (state == JOB_HELD)
        terminal_print("It waits for: ferry resume -n %s %s", target_namespace(job),
                       job->reference);
    if (state == JOB_STOPPING && text_equal(tree_string(attempt, "reason"), "Held") &&
        !text_equal(tree_string(job->object, "metadata", "annotations", ANNOTATION_HOLD), "true"))
        terminal_print("It has been resumed, and is queued again once its pods have ended.");
    if (tree_is_true(details, "awaitsRecord") && !job_state_is_waiting(state))
        terminal_print("The attached cluster has yet to take this change, and its worker is told "
                       "nothing until it has. If that lasts, see the job's Events there, and "
                       "`ferry doctor`.");
    if (tree_is_true(attempt, "disconnected"))
        terminal_print(
            "Cluster %s is not connected, so this may be out of date, and any stop must wait.",
            tree_string(attempt, "cluster"));
    if (*tree_string(attempt, "message") && !text_ends_with(words, tree_string(attempt, "message")))
        terminal_print("Attempt %" PRId64 " on %s: %s", tree_integer(attempt, 0, "number"),
                       tree_string(attempt, "cluster"), tree_string(attempt, "message"));
    holdups_print(tree_get(attempt, "holdup"), "");
    if (state == JOB_FAILED)
        report_failed_pods(attempt, terminal_print);
    else if (state != JOB_SUCCEEDED)
        report_first_failure(attempt, terminal_print);
    else
        print_failed_pods(attempt);
    if (!job_state_is_finished(state) && !job_state_is_waiting(state))
        print_troubled_pods(attempt);
    if (state != JOB_SUCCEEDED)
        print_warnings(attempt);
    else if (!tree_get(attempt, "endedAt"))
        print_late_pods(attempt);
}

/* The charges of deleted jobs that the words name. A new array, which is empty if they cannot be
 * had, since the caller has an error to show already. */
static json_t *find_deleted(struct client *client, const struct arguments *arguments)
{
    const char *name = arguments->words[arguments->word_count - 1];
    const char *slash = strchr(name, '/');
    SCOPED_FREE char *kind_word =
        slash ? text_copy_part(name, (size_t)(slash - name))
              : text_copy(arguments->word_count > 1 ? arguments->words[0] : NULL);
    const struct kind *kind = kind_word ? kinds_find(client, kind_word) : NULL;
    const struct holdups_filter filter = {client->namespace, .name = slash ? slash + 1 : name};
    struct error ignored;
    json_auto_t *items = kind || !kind_word ? holdups_fetch(client, &filter, &ignored) : NULL;
    json_t *deleted = json_array();
    TREE_EACH_ITEM (item, items)
        if (tree_is_true(item, "deleted") &&
            (!kind || text_equal(tree_string(item, "kind"), kind->name)))
            json_array_append(deleted, item);
    return deleted;
}

/* Returns -1, leaving the caller's error as it is, if there is no such job. */
static int explain_deleted(struct client *client, const struct arguments *arguments)
{
    json_auto_t *deleted = find_deleted(client, arguments);
    if (json_array_size(deleted) == 0)
        return -1;
    if (arguments_text(arguments, "output")) {
        json_auto_t *reply = json_pack("{ss sO}", "state", "Deleted", "holdups", deleted);
        terminal_print_tree(reply, arguments_text(arguments, "output"));
        return 0;
    }
    TREE_EACH_ITEM (item, deleted) {
        terminal_print("%s %s was deleted, but has yet to end on cluster %s",
                       tree_string(item, "kind"), tree_string(item, "name"),
                       tree_string(item, "cluster"));
        holdups_print(item, "");
    }
    return 0;
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release) struct target_list jobs = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    int result = targets_find_job(&jobs, &client, arguments, error);
    if (result < 0 && error->kind == ERROR_NOT_FOUND)
        return explain_deleted(&client, arguments);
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
        "quota that is short, each cluster's reason and an estimated start. For a placed job it\n"
        "names the pod that is missing or that holds up a stop. It also answers for a deleted job\n"
        "that is still charged.\n",
    .examples = "  ferry why train\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .least_words = 1,
    .most_words = 2,
    .words = COMMAND_WORDS_JOBS,
    .run = run,
};
