#include <stdlib.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/operators/operators.h"
#include "tests/simulation/cluster/operators/parts.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/world/world.h"

#define BACK_OFF (10 * CLOCK_SECOND)

/* The sets have a bit for each index. A Job of one pod has only the first. */
struct tally {
    unsigned done;
    unsigned active;
    int ready;
    int failed;
    int terminating;
};

static int size_of(unsigned indexes)
{
    return __builtin_popcount(indexes);
}

static bool is_indexed(const json_t *job)
{
    return text_equal(tree_string(job, "spec", "completionMode"), "Indexed");
}

static unsigned read_done(const json_t *job)
{
    if (!is_indexed(job))
        return tree_integer(job, 0, "status", "succeeded") > 0;
    unsigned done = 0;
    const char *text = tree_string(job, "status", "completedIndexes");
    for (char *end; *text; text = end + (*end == ',')) {
        long first = strtol(text, &end, 10);
        for (long last = *end == '-' ? strtol(end + 1, &end, 10) : first; first <= last; first++)
            done |= 1U << first;
    }
    return done;
}

static const char *format_done(unsigned done)
{
    const char *text = NULL;
    for (int index = 0; done >> index; index++)
        if (done >> index & 1)
            text = world_format("%s%s%d", text ? text : "", text ? "," : "", index);
    return text;
}

/* A pod's finalizer keeps it until its end has been counted. */
static void count_ends(struct storage *storage, const json_t *job, struct tally *tally)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods")) {
        if (!parts_owns(job, pod) || !tree_get(pod, "metadata", "finalizers") ||
            (pods_is_live(pod) && !storage_is_deleting(pod)))
            continue;
        if (text_equal(tree_string(pod, "status", "phase"), "Succeeded"))
            tally->done |= 1U << pods_index_of(pod);
        else
            tally->failed++;
        pods_drop_finalizers(storage, pod);
    }
}

static bool is_active(const json_t *job, const json_t *pod)
{
    return parts_owns(job, pod) && pods_is_live(pod) && !storage_is_deleting(pod);
}

/* The youngest go first, those that do not run before those that do. Their ends are not counted. */
static void delete_excess(struct storage *storage, const json_t *job, int wanted)
{
    for (;;) {
        const json_t *victim = NULL;
        int active = 0;
        MAP_EACH (json_t, pod, storage_objects(storage, "pods")) {
            if (!is_active(job, pod))
                continue;
            active++;
            if (!victim || !text_equal(tree_string(victim, "status", "phase"), "Pending"))
                victim = pod;
        }
        if (active <= wanted)
            return;
        pods_delete(storage, pods_drop_finalizers(storage, victim), PODS_OWN_GRACE);
    }
}

static void count_pods(struct storage *storage, const json_t *job, struct tally *tally)
{
    MAP_EACH (json_t, pod, storage_objects(storage, "pods")) {
        if (is_active(job, pod)) {
            tally->active |= 1U << pods_index_of(pod);
            tally->ready += text_equal(tree_string(pod, "status", "phase"), "Running");
        } else if (parts_owns(job, pod) && pods_is_live(pod)) {
            tally->terminating++;
        }
    }
}

static int64_t time_of_last_failure(struct storage *storage, const json_t *job, int failed)
{
    if (failed > tree_integer(job, 0, "status", "failed"))
        return world_elapsed();
    for (int64_t version = storage_version(storage);; version--) {
        const struct storage_change *change = storage_change_at(storage, version);
        if (text_equal(storage_uid_of(change->after), storage_uid_of(job)) &&
            tree_integer(change->before, 0, "status", "failed") < failed)
            return change->at;
    }
}

static void look_again(void *storage)
{
    operators_run_jobs(storage);
}

/* No pod is made for a while after one has failed. */
static bool backs_off(struct storage *storage, const json_t *job, int failed)
{
    int64_t left =
        failed ? time_of_last_failure(storage, job, failed) + BACK_OFF - world_elapsed() : 0;
    if (left == BACK_OFF)
        world_after(NULL, left, look_again, storage);
    return left > 0;
}

static void create_missing(struct storage *storage, const json_t *job, const struct tally *tally,
                           int wanted)
{
    int missing = wanted - size_of(tally->active);
    if (text_equal(tree_string(job, "spec", "podReplacementPolicy"), "Failed"))
        missing -= tally->terminating;
    for (int index = 0; missing > 0 && index < tree_integer(job, 1, "spec", "completions");
         index++) {
        if ((tally->done | tally->active) >> index & 1)
            continue;
        const char *stem = is_indexed(job) ? world_format("%s-%d", storage_name_of(job), index)
                                           : storage_name_of(job);
        parts_create_pod(storage, job, tree_get(job, "spec", "template"),
                         world_format("%s-%05x", stem, (unsigned)world_between(0, 0xfffff)), index);
        missing--;
    }
}

static void run_job(struct storage *storage, const json_t *job)
{
    bool is_suspended = tree_is_true(job, "spec", "suspend");
    struct tally tally = {read_done(job), .failed = (int)tree_integer(job, 0, "status", "failed")};
    count_ends(storage, job, &tally);
    bool fails = !validation_has_condition(job, "SuccessCriteriaMet") &&
                 tally.failed > tree_integer(job, 0, "spec", "backoffLimit");
    bool succeeds = !fails && size_of(tally.done) >= tree_integer(job, 1, "spec", "completions");
    int wanted =
        is_suspended || fails || succeeds ? 0 : (int)tree_integer(job, 1, "spec", "parallelism");
    delete_excess(storage, job, wanted);
    count_pods(storage, job, &tally);
    if (!backs_off(storage, job, tally.failed))
        create_missing(storage, job, &tally, wanted);

    json_t *status = parts_begin_status(job, is_suspended);
    parts_set_count(status, "active", size_of(tally.active));
    parts_set_count(status, "succeeded", size_of(tally.done));
    parts_set_count(status, "failed", tally.failed);
    tree_set(status, json_integer(tally.ready), "ready");
    tree_set(status, json_integer(tally.terminating), "terminating");
    tree_set_string(status, is_indexed(job) ? format_done(tally.done) : NULL, "completedIndexes");
    parts_set_condition(status, "SuccessCriteriaMet", succeeds);
    parts_set_condition(status, "Complete", succeeds && !tally.terminating);
    parts_set_condition(status, "FailureTarget", fails);
    parts_set_condition(status, "Failed", fails && !tally.terminating);
    if (succeeds && !tally.terminating)
        parts_set_time_once(status, "completionTime");
    storage_set_status(storage, "jobs", job, status);
}

void operators_run_jobs(struct storage *storage)
{
    MAP_EACH (json_t, job, storage_objects(storage, "jobs"))
        if (!validation_outcome(job) && !tree_get(job, "spec", "managedBy"))
            run_job(storage, job);
    MAP_EACH (json_t, pod, storage_objects(storage, "pods")) {
        const json_t *job = parts_find_owner(storage, pod);
        if (!job || validation_outcome(job))
            pods_drop_finalizers(storage, pod);
    }
}
