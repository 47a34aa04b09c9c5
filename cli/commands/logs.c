#include <inttypes.h>

#include "cli/command.h"
#include "cli/follow.h"
#include "cli/kinds.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "common/model/pod_status.h"

static const struct option_entry options[] = {
    {"follow", 'f', OPTION_SWITCH, NULL, "Keep printing until the job ends"},
    {"pod", 0, OPTION_TEXT, "NAME", "One pod, by its name or the end of it, such as worker-0"},
    {"container", 'c', OPTION_TEXT, "NAME", "A container other than the main one"},
    {"attempt", 0, OPTION_COUNT, "N", "An earlier attempt (default: the last)"},
    {"tail", 0, OPTION_COUNT, "N", "Only the last N lines of each pod"},
    {"since", 0, OPTION_DURATION, "DURATION", "Only lines newer than this"},
    {"timestamps", 0, OPTION_SWITCH, NULL, "Start each line with its time"},
    {"no-prefix", 0, OPTION_SWITCH, NULL, "Leave out the pod's name before each line"},
    {0},
};

static int choose_pod(const json_t *pods, const char **name, struct error *error)
{
    if (tree_find(pods, "name", *name))
        return 0;
    SCOPED(buffer_release) struct buffer all = {0};
    const char *match = NULL;
    size_t matches = 0;
    TREE_EACH_ITEM (pod, pods) {
        buffer_format(&all, "%s%s", all.length ? ", " : "", tree_string(pod, "name"));
        if (report_names_pod(*name, tree_string(pod, "name"))) {
            match = tree_string(pod, "name");
            matches++;
        }
    }
    if (matches != 1)
        return error_set(error, ERROR_NOT_FOUND, "%s pod is called \"%s\"; the job has %s",
                         matches ? "more than one" : "no", *name,
                         all.length ? all.bytes : "none yet");
    *name = match;
    return 0;
}

static int check_container(const json_t *pods, const char *container, struct error *error)
{
    TREE_EACH_ITEM (pod, pods)
        if (tree_contains_string(tree_get(pod, "containers"), container))
            return 0;
    if (json_array_size(pods) == 0)
        return 0;
    SCOPED(buffer_release) struct buffer names = {0};
    TREE_EACH_ITEM (name, tree_get(json_array_get(pods, 0), "containers"))
        buffer_format(&names, "%s%s", names.length ? ", " : "", tree_as_string(name));
    return error_set(error, ERROR_NOT_FOUND, "no pod has a container called \"%s\"; %s has %s",
                     container, tree_string(json_array_get(pods, 0), "name"), buffer_text(&names));
}

/* Of an attempt that its worker no longer has, the pods whose last lines were kept, if there are
 * any; otherwise all its pods. New reference. */
static json_t *readable_pods(const json_t *attempt)
{
    json_auto_t *kept = json_array();
    TREE_EACH_ITEM (pod, tree_get(attempt, "pods"))
        if (tree_is_true(attempt, "removed") && tree_is_true(pod, "logKept"))
            json_array_append(kept, pod);
    if (json_array_size(kept) == 0)
        return json_incref(tree_get(attempt, "pods"));
    terminal_note("cluster %s no longer has the logs; the last lines of the %s were kept",
                  tree_string(attempt, "cluster"),
                  text_equal(tree_string(attempt, "state"), "Stopped") ? "pods" : "failed pods");
    return TAKE(kept);
}

/* One pod that cannot be read does not hide the others. */
static int print_pods(struct client *client, const struct target *job, const json_t *pods,
                      const struct rank_log_options *chosen)
{
    int result = COMMAND_SUCCEEDED;
    TREE_EACH_ITEM (pod, pods) {
        struct rank_log_options one = *chosen;
        struct error error;
        one.pod = tree_string(pod, "name");
        if (chosen->pod && !text_equal(chosen->pod, one.pod))
            continue;
        SCOPED(pod_status_release) struct pod_status status = pod_status_decode(pod);
        bool is_unstarted = !status.node || status.phase == POD_PENDING;
        const char *init = chosen->container ? NULL : pod_status_init_container(&status);
        if (init) {
            terminal_note("%s has got no further than its init container %s", one.pod, init);
            one.container = init;
        }
        if (is_unstarted && !one.container && !status.log_kept) {
            terminal_note("%s has not started", one.pod);
        } else if (rank_log_print(client, job, &one, &error) < 0) {
            terminal_error(&error);
            result = COMMAND_FAILED;
        }
    }
    return result;
}

/* A word that names no job may name a pod, as "get pods" shows it. Then `pod` is set to that. */
static int find_job(struct target_list *jobs, struct client *client,
                    const struct arguments *arguments, const char **pod, struct error *error)
{
    int result = targets_find_job(jobs, client, arguments, error);
    const struct kind *pods = kinds_find(client, "pods");
    if (result >= 0 || error->kind != ERROR_NOT_FOUND || arguments->word_count > 1 || *pod || !pods)
        return result;
    SCOPED_FREE char *path = kind_path(pods, client->namespace, arguments->words[0]);
    struct error ignored;
    json_auto_t *found = client_get(client, path, &ignored);
    if (!found)
        return -1;
    *pod = arguments->words[0];
    struct arguments owner = *arguments;
    owner.words = (const char *[]){tree_string(found, "metadata", "labels", LABEL_JOB), NULL};
    return targets_find_job(jobs, client, &owner, error);
}

static int run(const struct arguments *arguments, struct error *error)
{
    SCOPED(client_close) struct client client = {0};
    SCOPED(targets_release) struct target_list jobs = {0};
    if (client_open(&client, arguments, error) < 0)
        return -1;
    const char *pod = arguments_text(arguments, "pod");
    int result = find_job(&jobs, &client, arguments, &pod, error);
    if (result != 0)
        return result;
    const struct target *job = &jobs.items[0];
    json_auto_t *details = target_details(&client, job, error);
    if (!details)
        return -1;
    int64_t number = arguments_count(arguments, "attempt", 0);
    const json_t *attempt = report_find_attempt(details, number);
    if (number > 0 && !attempt)
        return error_set(error, ERROR_NOT_FOUND, "%s has no attempt %" PRId64, job->reference,
                         number);

    const json_t *pods = tree_get(attempt, "pods");
    struct rank_log_options chosen = {
        .pod = pod,
        .container = arguments_text(arguments, "container"),
        .attempt = tree_integer(attempt, 0, "number"),
        .tail = arguments_count(arguments, "tail", -1),
        .since = arguments_duration(arguments, "since", 0),
        .has_timestamps = arguments_switch(arguments, "timestamps"),
    };
    chosen.has_prefix = !chosen.pod && !arguments_switch(arguments, "no-prefix");
    bool follows = arguments_switch(arguments, "follow");
    bool awaits_pods = follows && json_array_size(pods) == 0;
    if ((chosen.pod && !awaits_pods && choose_pod(pods, &chosen.pod, error) < 0) ||
        (chosen.container && check_container(pods, chosen.container, error) < 0))
        return -1;
    if (follows) {
        const struct follow_options follow = {.logs = chosen, .stays_with_attempt = number > 0};
        loop_catch_signals(client.loop);
        return follow_jobs(&client, &jobs, &follow, error);
    }
    if (json_array_size(pods) > 0) {
        json_auto_t *readable = readable_pods(attempt);
        return print_pods(&client, job, chosen.pod ? pods : readable, &chosen);
    }
    SCOPED_FREE char *state = report_state(job->object);
    return error_set(error, ERROR_NOT_FOUND, "%s has no pods, and so no logs; it is %s",
                     job->reference, state);
}

const struct command logs_command = {
    .name = "logs",
    .usage = "JOB|POD [-f]",
    .summary = "Print the output of a job's pods",
    .details =
        "Each line starts with its pod's name, unless --pod picks one. With -f it waits for\n"
        "the job to start, and goes on through re-runs.\n",
    .examples = "  ferry logs train -f\n"
                "  ferry logs train --pod worker-0 --tail 50\n",
    .options = COMMAND_OPTIONS(options, client_options),
    .least_words = 1,
    .most_words = 2,
    .words = COMMAND_WORDS_JOBS,
    .run = run,
};
