/* Plays the Job controller. Only the pods that a shrink ends are removed, so the pods are nearly
 * all the state that it needs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/finished_work.h"
#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/batch/index_set.h"
#include "adapters/local/controllers.h"
#include "adapters/pod_template.h"
#include "adapters/status.h"
#include "common/base/text.h"
#include "common/model/marks.h"

enum {
    DEFAULT_BACKOFF_LIMIT = 6,
    SUFFIX_LENGTH = 5
};

struct index_state {
    bool is_live;
    bool has_succeeded;
    bool has_failed; /* for good */
    int64_t failures;
};

struct tally {
    int64_t completions; /* -1 for a work queue, which ends when any pod succeeds */
    int64_t made;
    int64_t active;
    int64_t ready;
    int64_t terminating; /* these are not active, but keep their places until they have ended */
    int64_t succeeded;
    int64_t failed;  /* those that count towards the backoff limit */
    int64_t ignored; /* those that a podFailurePolicy excuses */
    int64_t failed_indexes;
    int64_t restarts;
    const struct pod_status *culprit; /* the last pod that failed or restarted */
    struct index_state *indexes;      /* one for each completion, if the Job is indexed */
};

/* The action of the first podFailurePolicy rule that matches the pod's exit code. */
static const char *failure_action(const json_t *spec, const struct pod_status *pod)
{
    int64_t code = pod->exit_code;
    TREE_EACH_ITEM (rule, tree_get(spec, "podFailurePolicy", "rules")) {
        const json_t *codes = tree_get(rule, "onExitCodes");
        bool is_listed = false;
        TREE_EACH_ITEM (value, tree_get(codes, "values"))
            is_listed |= tree_as_integer(value, 0) == code;
        if (codes && code != 0 && is_listed == text_equal(tree_string(codes, "operator"), "In"))
            return tree_string(rule, "action");
    }
    return "Count";
}

static void count_failure(const struct batch_job_play *play, const struct pod_status *pod,
                          struct index_state *index, struct tally *tally,
                          struct local_outcome *outcome)
{
    const char *action = failure_action(play->spec, pod);
    if (text_equal(action, "Ignore")) {
        tally->ignored++;
        return;
    }
    tally->failed++;
    tally->culprit = pod;
    if (text_equal(action, "FailJob"))
        local_run_fail(outcome, "PodFailurePolicy",
                       "Pod %s failed with exit code %" PRId64 ", which matches a FailJob rule.",
                       pod->name, pod->exit_code);
    if (!tally->indexes || index->has_failed)
        return;
    index->has_failed =
        text_equal(action, "FailIndex") ||
        ++index->failures > tree_integer(play->spec, INT64_MAX, "backoffLimitPerIndex");
    tally->failed_indexes += index->has_failed;
}

static bool is_own(const struct batch_job_play *play, const struct pod_status *pod)
{
    return text_starts_with(pod->name, play->name) && pod->name[strlen(play->name)] == '-' &&
           (!play->pod_set || text_equal(pod->pod_set, play->pod_set));
}

static void count_pod(const struct batch_job_play *play, const struct pod_status *pod,
                      struct tally *tally, struct local_outcome *outcome)
{
    if (!is_own(play, pod))
        return;
    struct index_state unused = {0};
    int64_t number = strtoll(pod->name + strlen(play->name) + 1, NULL, 10);
    struct index_state *index = tally->indexes && number >= 0 && number < tally->completions
                                    ? &tally->indexes[number]
                                    : &unused;
    tally->made++;
    if (pod->phase == POD_SUCCEEDED) {
        tally->succeeded++;
        index->has_succeeded = true;
    } else if (pod->phase == POD_FAILED) {
        count_failure(play, pod, index, tally, outcome);
    } else if (pod->terminating) {
        tally->terminating++;
        index->is_live = true;
    } else {
        tally->active++;
        tally->ready += pod->phase == POD_RUNNING;
        tally->restarts += pod->restarts;
        if (pod->restarts > 0)
            tally->culprit = pod;
        index->is_live = true;
    }
}

static void judge(const json_t *spec, const struct tally *tally, struct local_outcome *outcome)
{
    int64_t limit = tree_integer(
        spec, tree_get(spec, "backoffLimitPerIndex") ? INT32_MAX : DEFAULT_BACKOFF_LIMIT,
        "backoffLimit");
    if (tally->culprit &&
        (tally->failed > limit || (tally->restarts > 0 && tally->restarts >= limit)))
        local_run_fail(outcome, "BackoffLimitExceeded",
                       "The job reached its backoff limit of %" PRId64
                       ": pod %s failed with exit code %" PRId64 ".",
                       limit, tally->culprit->name, tally->culprit->exit_code);
    if (tally->failed_indexes > tree_integer(spec, INT64_MAX, "maxFailedIndexes"))
        local_run_fail(outcome, "MaxFailedIndexesExceeded", "Too many indexes failed.");
    if (tally->failed_indexes > 0 && tally->failed_indexes + tally->succeeded >= tally->completions)
        local_run_fail(outcome, "FailedIndexes", "Some indexes failed.");
    if (outcome->state == JOB_FAILED)
        return;
    int64_t needed = tally->completions < 0 ? 1 : tally->completions;
    if (tally->succeeded >= needed && tally->active == 0)
        outcome->state = JOB_SUCCEEDED;
    else if (tally->made > tally->active - tally->ready)
        outcome->state = JOB_RUNNING;
}

/* A name like the controller's random ones. Within an attempt, no two ordinals share a suffix. */
static char *name_pod(const struct batch_job_play *play, int64_t index, int64_t ordinal)
{
    static const char letters[] = "bcdfghjklmnpqrstvwxz2456789";
    uint64_t number = 0;
    for (const char *byte = tree_string(play->mirror, "metadata", "labels", LABEL_ATTEMPT); *byte;
         byte++)
        number = (number * 31 + (unsigned char)*byte) % UINT32_MAX;
    number += (uint64_t)ordinal;
    char suffix[SUFFIX_LENGTH + 1] = "";
    for (size_t place = SUFFIX_LENGTH; place > 0; place--, number /= sizeof letters - 1)
        suffix[place - 1] = letters[number % (sizeof letters - 1)];
    return index < 0 ? text_format("%s-%s", play->name, suffix)
                     : text_format("%s-%" PRId64 "-%s", play->name, index, suffix);
}

static void create_pod(const struct batch_job_play *play, int64_t index, int64_t ordinal,
                       struct adapter_step *step)
{
    SCOPED_FREE char *name = name_pod(play, index, ordinal);
    json_t *pod = local_run_create_pod(step, play->mirror, tree_get(play->spec, "template"), name);
    tree_set_string(pod, play->name, "metadata", "labels", "job-name");
    tree_set_string(pod, play->name, "metadata", "labels", "batch.kubernetes.io/job-name");
    if (index < 0)
        return;
    tree_set(pod, json_sprintf("%" PRId64, index), "metadata", "labels", BATCH_JOB_INDEX);
    tree_set(pod, json_sprintf("%" PRId64, index), "metadata", "annotations", BATCH_JOB_INDEX);
    tree_set(pod, json_sprintf("%s-%" PRId64, play->name, index), "spec", "hostname");
    EACH_CONTAINER (container, pod)
        if (!tree_find(tree_get(container, "env"), "name", "JOB_COMPLETION_INDEX"))
            pod_template_set_variable(container, "JOB_COMPLETION_INDEX", "%" PRId64, index);
}

/* Once pods have been removed, the rest no longer show which names are taken. */
static void note_made(const struct batch_job_play *play, int64_t made, struct adapter_step *step)
{
    tree_set(step->status, json_integer(made), LOCAL_RUN_NOTES, play->name, "made");
}

static void remove_surplus(const struct batch_job_play *play, struct tally *tally,
                           struct adapter_step *step)
{
    const struct pod_list *pods = play->run->pods;
    int64_t parallelism = pod_sets_read_count(play->spec, "parallelism", 1);
    if (tally->active <= parallelism)
        return;
    SCOPED_FREE const struct pod_status **active =
        memory_allocate_array(pods->count, sizeof(const struct pod_status *));
    size_t count = 0;
    for (const struct pod_status *pod = pods->items; pod < pods->items + pods->count; pod++)
        if (pod_status_is_live(pod) && !pod->terminating && is_own(play, pod))
            active[count++] = pod;
    batch_job_sort_for_dismissal(active, count);
    note_made(play, tally->made, step);
    for (size_t index = 0; index < count && tally->active > parallelism; index++) {
        local_run_remove_pod(step, active[index]->name);
        tally->active--;
        tally->ready -= active[index]->phase == POD_RUNNING;
        tally->terminating++;
    }
}

static void create_pods(const struct batch_job_play *play, struct tally *tally,
                        struct adapter_step *step)
{
    int64_t wanted = pod_sets_read_count(play->spec, "parallelism", 1);
    if (tally->completions >= 0)
        wanted = MIN(wanted, tally->completions - tally->succeeded - tally->failed_indexes);
    else if (tally->succeeded > 0)
        wanted = 0;
    wanted -= tally->terminating;
    if (tally->active >= wanted ||
        !local_run_may_retry(step, play->run, play->name, tally->failed + tally->ignored))
        return;
    for (int64_t index = 0;
         tally->active < wanted && (!tally->indexes || index < tally->completions); index++) {
        const struct index_state *state = tally->indexes ? &tally->indexes[index] : NULL;
        if (state && (state->is_live || state->has_succeeded || state->has_failed))
            continue;
        create_pod(play, state ? index : -1, tally->made++, step);
        tally->active++;
    }
    if (tree_get(step->status, LOCAL_RUN_NOTES, play->name, "made"))
        note_made(play, tally->made, step);
}

/* NULL if there are none. */
static json_t *list_indexes(const struct tally *tally, bool failed)
{
    SCOPED(index_set_release) struct index_set set = {0};
    for (int64_t index = 0; tally->indexes && index < tally->completions; index++)
        if (failed ? tally->indexes[index].has_failed : tally->indexes[index].has_succeeded)
            index_set_add(&set, index, index);
    SCOPED_FREE char *text = index_set_format(&set);
    return tree_new_string(text);
}

static void count_finished_work(const json_t *status, struct tally *tally)
{
    SCOPED(index_set_release) struct index_set set = {0};
    index_set_add_text(&set, tree_string(status, "completedIndexes"), tally->completions);
    for (int64_t index = 0; tally->indexes && set.count > 0 && index < tally->completions; index++)
        tally->indexes[index].has_succeeded = index_set_contains(&set, index);
    tally->succeeded = pod_sets_read_count(status, "succeeded", 0);
}

int batch_job_play(const struct batch_job_play *play, struct adapter_step *step, json_t *counts,
                   struct local_outcome *outcome, struct error *error)
{
    const json_t *spec = play->spec;
    *outcome = (struct local_outcome){.state = JOB_PLACED};
    struct tally tally = {.completions = batch_job_completions(spec, play->indexed)};
    if (tree_get(spec, "successPolicy"))
        return error_set(error, ERROR_INVALID,
                         "a Job with a successPolicy runs only on Kubernetes");
    if (tally.completions > POD_LIMIT)
        return error_set(error, ERROR_INVALID,
                         "a Job with more than %d completions runs only on Kubernetes", POD_LIMIT);
    SCOPED_FREE struct index_state *indexes =
        play->indexed ? memory_allocate_array((size_t)tally.completions + 1, sizeof *indexes)
                      : NULL;
    tally.indexes = indexes;

    count_finished_work(tree_get(play->finished, play->name), &tally);
    for (size_t index = 0; index < play->run->pods->count; index++)
        count_pod(play, &play->run->pods->items[index], &tally, outcome);
    judge(spec, &tally, outcome);
    local_run_check_deadline(step, play->run, tree_integer(spec, 0, "activeDeadlineSeconds"),
                             outcome);
    tally.made =
        MAX(tally.made, tree_integer(step->status, 0, LOCAL_RUN_NOTES, play->name, "made"));
    if (!job_state_is_finished(outcome->state)) {
        remove_surplus(play, &tally, step);
        create_pods(play, &tally, step);
    }

    status_set_count(counts, "active", tally.active);
    status_set_count(counts, "ready", tally.ready);
    status_set_count(counts, "succeeded", tally.succeeded);
    status_set_count(counts, "failed", tally.failed);
    tree_set(counts, list_indexes(&tally, false), "completedIndexes");
    tree_set(counts, list_indexes(&tally, true), "failedIndexes");
    return 0;
}

int job_controller_step(const struct adapter *adapter, const json_t *mirror,
                        const struct adapter_run *run, struct adapter_step *step,
                        struct error *error)
{
    const json_t *spec = tree_get(mirror, "spec");
    json_auto_t *finished = finished_work_of_mirror(mirror);
    const struct batch_job_play play = {mirror,
                                        run,
                                        tree_string(mirror, "metadata", "name"),
                                        spec,
                                        .indexed = batch_job_is_indexed(spec),
                                        .finished = finished};
    json_auto_t *counts = json_object();
    struct local_outcome outcome;
    if (batch_job_play(&play, step, counts, &outcome, error) < 0)
        return -1;
    local_run_report(adapter, mirror, run, &outcome, counts, step);
    return 0;
}
