#include "manager/jobs/placing.h"

#include <stdio.h>

#include "adapters/placement_notes.h"
#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/avoidance.h"
#include "manager/jobs/carry_over.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/manifests.h"
#include "manager/jobs/needs.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/resizing.h"
#include "manager/jobs/reviews.h"
#include "manager/jobs/sizing.h"
#include "manager/jobs/transition.h"

#define OVERRIDES_BACK_OFF (5 * CLOCK_SECOND)
#define DEFAULT_RESIZE_INTERVAL (5 * CLOCK_MINUTE)
enum {
    STEP_MILLISECONDS = 2,
    STEP_DECISIONS = 32,
    ID_TIME_DIGITS = 8
};

void placing_release(struct placing *placing)
{
    placement_release(&placing->placement);
    if (placing->charge)
        scheduler_attempt_remove(placing->jobs->scheduler, TAKE(placing->charge));
}

static int64_t read_duration(const json_t *manifest, const char *key, int64_t fallback)
{
    int64_t duration = 0;
    return clock_parse_duration(tree_string(manifest, "metadata", "annotations", key), &duration)
               ? duration
               : fallback;
}

/* An attempt that starts under an agent that cannot resize keeps its size for good. */
static void add_job_settings(struct placement *placement, const json_t *manifest,
                             const struct cluster_facts *cluster)
{
    placement->stall_timeout = read_duration(manifest, ANNOTATION_STALL_TIMEOUT, 0);
    for (size_t index = 0; index < placement->pod_set_count; index++) {
        placement->pod_sets[index].resizable &= cluster->description.resizes;
        if (placement->pod_sets[index].resizable)
            placement->resize_interval =
                read_duration(manifest, ANNOTATION_RESIZE_INTERVAL, DEFAULT_RESIZE_INTERVAL);
    }
}

static struct lifecycle_event place_event(const struct placing *placing, const struct job *job,
                                          const json_t *manifest)
{
    const struct cluster_facts *cluster = jobs_cluster(placing->jobs, placing->placement.cluster);
    int64_t limit = job_stated_times(manifest).limit;
    return (struct lifecycle_event){
        .type = EVENT_PLACE,
        .place = {.number = placing->number,
                  .created = placing->adopted,
                  .start_timeout = cluster->start_timeout,
                  .recovery_limit = job_recovery_limit(manifest),
                  .time_limit = limit ? limit : CLOCK_NEVER,
                  .active_limit = job_limit_of_seconds(roster_shape(job)->active_seconds)}};
}

/* It adds to the placement what goes with the mirror. `job` may be NULL for an adopted one. */
static char *make_payload(const struct placing *placing, struct placement *placement,
                          const struct job *job, const struct object *origin, struct error *error)
{
    struct jobs *jobs = placing->jobs;
    json_auto_t *related = sizing_related_objects(jobs, origin->body, error);
    bool may_have_copies =
        !placing->adopted && (roster_shape(job)->has_copies || placement->overrides);
    if (!related ||
        (may_have_copies && needs_choose_copies(jobs, origin->body, related, placement, error) < 0))
        return NULL;
    struct adapter_stamp stamp = {placing->id, placing->number, jobs->manager_id};
    json_auto_t *mirror =
        adapter_mirror(origin->resource->adapter, origin->body, related, placement, &stamp, error);
    if (!mirror || (job && carry_over_apply(jobs, job, origin, mirror, placement, error) < 0))
        return NULL;
    adapter_add_placement_notes(origin->resource->adapter, mirror, placement);
    return run_payload_encode(mirror, placement);
}

static bool overrides_are_at_fault(const struct placing *placing, const struct job *job,
                                   const struct object *origin)
{
    if (!placing->placement.overrides)
        return false;
    SCOPED(placement_release) struct placement plain = placement_copy(&placing->placement);
    json_decref(TAKE(plain.overrides));
    struct error ignored;
    SCOPED_FREE char *payload = make_payload(placing, &plain, job, origin, &ignored);
    return payload != NULL;
}

/* As if the cluster had refused the job, which may go elsewhere, or there once they are mended. */
static int refuse_for_overrides(const struct placing *placing, struct job *job,
                                const struct object *origin, struct error *error)
{
    const char *cluster = placing->placement.cluster;
    SCOPED_FREE char *reason = text_format(
        "the overrides of cluster %s cannot be applied to it: %s", cluster, error->message);
    avoidance_add(&job->row,
                  &(struct avoidance_cause){cluster, reason, .back_off = OVERRIDES_BACK_OFF});
    return transition_warn(placing->jobs, stream_change_of_origin(origin, job),
                           lifecycle_cause_name(CAUSE_REFUSED), reason, error);
}

static bool is_fault_of_store(const struct error *error)
{
    return error->kind == ERROR_INTERNAL || error->kind == ERROR_UNAVAILABLE;
}

/* `error` says why there is no mirror. */
static int call_off(struct placing *placing, struct job *job, const struct object *origin,
                    struct error *error)
{
    struct scheduler *scheduler = placing->jobs->scheduler;
    scheduler_attempt_note_false_start(scheduler, placing->charge, clock_steady());
    scheduler_attempt_remove(scheduler, TAKE(placing->charge));
    if (is_fault_of_store(error))
        return -1;
    if (!overrides_are_at_fault(placing, job, origin))
        text_replace(&job->row.gate, error->message);
    else if (refuse_for_overrides(placing, job, origin, error) < 0)
        return -1;
    roster_dequeue(job);
    return roster_save(job, error);
}

/* What the job refers to may have gone since it was placed. An agent that is not to create the
 * mirror needs little more of it than its name. */
int placing_remake_payload(struct jobs *jobs, const struct job *job, const struct object *origin,
                           const struct attempt_row *attempt, struct error *error)
{
    SCOPED(placing_release)
    struct placing placing = {jobs, attempt->id, attempt->number, .adopted = true,
                              .placement = placement_copy(&attempt->placement)};
    SCOPED_FREE char *payload = make_payload(&placing, &placing.placement, job, origin, error);
    if (!payload && is_fault_of_store(error))
        return -1;
    if (!payload)
        payload = run_payload_encode(origin->body, &attempt->placement);
    return payload_table_save(jobs->store, attempt->job_id, payload, error);
}

struct attempt_row placing_attempt_row(const char *id, const struct object *origin, int64_t number,
                                       const char *cluster)
{
    struct attempt_row row = {.job_id = origin->id,
                              .origin_id = origin->id,
                              .number = number,
                              .api_version = text_copy(tree_string(origin->body, "apiVersion")),
                              .kind = text_copy(tree_string(origin->body, "kind")),
                              .namespace = text_copy(object_namespace(origin->body)),
                              .name = text_copy(object_name(origin->body)),
                              .cluster = text_copy(cluster),
                              .reason = text_copy(""),
                              .message = text_copy(""),
                              .charged_since = clock_steady(),
                              .stale_since = CLOCK_NEVER};
    text_store(row.id, sizeof row.id, id);
    return row;
}

static struct attempt *add_attempt(struct placing *placing, struct job *job,
                                   const struct object *origin)
{
    const json_t *status = tree_get(origin->body, "status");
    struct attempt_row row =
        placing_attempt_row(placing->id, origin, placing->number, placing->placement.cluster);
    row.job_id = job->row.id;
    row.placement = placing->placement;
    row.doubt = placing->adopted ? DOUBT_UNSEEN : DOUBT_NONE;
    row.status_before = status ? tree_dump(status) : NULL;
    placing->placement = (struct placement){0};
    struct attempt *attempt = attempt_index_add(placing->jobs->attempts, &row);
    attempt->charge = TAKE(placing->charge);
    scheduler_attempt_set_owner(attempt->charge, attempt);
    attempt->job = job;
    job->attempt = attempt;
    return attempt;
}

int placing_begin(struct placing *placing, struct job *job, const struct object *origin,
                  struct error *error)
{
    struct transition transition = {.event = place_event(placing, job, origin->body),
                                    .origin = origin};
    const struct cluster_facts *cluster = jobs_cluster(placing->jobs, placing->placement.cluster);
    add_job_settings(&placing->placement, origin->body, cluster);
    /* An instant of the steady clock means nothing to a worker, or to a manager that reads its
     * stamp. */
    int64_t expected_end = placing->placement.expected_end;
    placing->placement.expected_end = 0;
    SCOPED_FREE char *payload = make_payload(placing, &placing->placement, job, origin, error);
    placing->placement.expected_end = expected_end;
    if (!payload)
        return call_off(placing, job, origin, error);
    transition.payload = payload;
    SCOPED(attempt_index_close) struct attempt *attempt = add_attempt(placing, job, origin);
    if (transition_apply(placing->jobs, job, attempt, &transition, error) < 0)
        return -1;
    if (attempt->row.placement.stall_timeout && !cluster->description.watches_stalls &&
        transition_warn(
            placing->jobs, stream_change_of_origin(origin, job), "StallsNotWatched",
            "The agent of its cluster cannot watch for stalls, so " ANNOTATION_STALL_TIMEOUT
            " has no effect there",
            error) < 0)
        return -1;
    return resizing_offer(placing->jobs->scheduler, attempt, error);
}

/* The time comes first, so that attempts made together share a page of the index on their IDs. */
static void make_attempt_id(char id[ATTEMPT_ID_SIZE])
{
    unsigned long long tick = (unsigned long long)clock_now() / 16 % (1ULL << 4 * ID_TIME_DIGITS);
    snprintf(id, ATTEMPT_ID_SIZE, "%0*llx", ID_TIME_DIGITS, tick);
    crypto_random_hex(id + ID_TIME_DIGITS, ATTEMPT_ID_SIZE - ID_TIME_DIGITS);
}

/* Opens the job that a decision is for. Returns 1 if the decision rests on a shape that an edit has
 * outdated, in which case the job has been given its new one. */
static int open_for_decision(struct jobs *jobs, int64_t id, struct job **job, struct object *origin,
                             struct error *error)
{
    if (roster_open(jobs->roster, id, job, error) < 0)
        return -1;
    if (!*job)
        return 0;
    if (manifests_read(jobs->manifests, (*job)->row.origin_id, origin, error) < 0)
        return -1;
    return reviews_cover(jobs->reviews, id) ? sizing_refresh(jobs, *job, origin->body, error) : 0;
}

static int place(struct jobs *jobs, const struct scheduler_decision *decision, struct error *error)
{
    char id[ATTEMPT_ID_SIZE];
    make_attempt_id(id);
    SCOPED(placing_release)
    struct placing placing = {jobs, id, .placement = decision->placement,
                              .charge = decision->attempt};
    roster_note_placed(jobs->roster, decision->job_id);
    loader_note(jobs->loader, decision->job_id, NULL);
    SCOPED(roster_close) struct job *job = NULL;
    SCOPED(object_release) struct object origin = {0};
    int outdated = open_for_decision(jobs, decision->job_id, &job, &origin, error);
    if (outdated != 0)
        return outdated < 0 ? -1 : 0;
    if (!job || job->row.life.state != JOB_PENDING)
        return error_set(error, ERROR_INTERNAL, "job %lld was placed, but it is not waiting",
                         (long long)decision->job_id);
    placing.number = job->row.life.attempts + 1;
    return placing_begin(&placing, job, &origin, error);
}

/* The victim's owner reads the message, and may not know of other namespaces' jobs. */
static char *name_preemptor(const struct attempt_row *victim, const char *message,
                            const json_t *preemptor)
{
    if (!preemptor)
        return text_copy(message);
    const char *namespace = object_namespace(preemptor);
    if (text_equal(namespace, victim->namespace))
        return text_format("%s (for %s/%s)", message, namespace, object_name(preemptor));
    log_info("preempting %s/%s for %s/%s", victim->namespace, victim->name, namespace,
             object_name(preemptor));
    return text_format("%s (for a job in another namespace)", message);
}

/* The job that it is for may since have been deleted, held or given another shape, and an agent may
 * have been replaced by an older one. */
static bool still_holds(struct jobs *jobs, const struct scheduler_decision *decision)
{
    const struct attempt *attempt = decision->owner;
    const struct roster_entry *entry = roster_find(jobs->roster, decision->job_id);
    bool is_waiting = entry && entry->queued;
    if (decision->type == SCHEDULER_RESIZE)
        return (!decision->job_id || is_waiting) &&
               jobs_cluster(jobs, attempt->row.cluster)->description.resizes;
    return decision->type == SCHEDULER_DRAIN ||
           (is_waiting && scheduler_job_preempts(entry->queued));
}

static int spare(struct jobs *jobs, struct attempt *attempt, struct error *error)
{
    attempt_index_recharge(attempt);
    return jobs_cluster(jobs, attempt->row.cluster)->description.resizes
               ? resizing_offer(jobs->scheduler, attempt, error)
               : 0;
}

/* Evicts or resizes an attempt. */
static int disturb(struct jobs *jobs, const struct scheduler_decision *decision,
                   struct error *error)
{
    struct attempt *attempt = decision->owner;
    SCOPED(placement_release) struct placement resized = decision->placement;
    loader_note(jobs->loader, attempt->row.job_id, attempt);
    SCOPED(roster_close) struct job *preemptor = NULL;
    SCOPED(object_release) struct object origin = {0};
    int outdated = decision->type == SCHEDULER_DRAIN
                       ? 0
                       : open_for_decision(jobs, decision->job_id, &preemptor, &origin, error);
    if (outdated < 0)
        return -1;
    if (outdated || !still_holds(jobs, decision))
        return spare(jobs, attempt, error);
    SCOPED_FREE char *message = name_preemptor(&attempt->row, decision->message, origin.body);
    if (decision->type == SCHEDULER_RESIZE)
        return resizing_apply(jobs, attempt, &resized, message, error);
    const struct transition transition = {
        .event = {.type = EVENT_EVICT, .cause = preemptor ? CAUSE_PREEMPTED : CAUSE_DRAINED},
        .message = message};
    return transition_apply(jobs, attempt->job, attempt, &transition, error);
}

int placing_decide(void *context, int64_t *again, struct error *error)
{
    struct jobs *jobs = context;
    if (jobs->standstill)
        return 0;
    int64_t deadline = clock_monotonic() + STEP_MILLISECONDS;
    for (int count = 0; count < STEP_DECISIONS && clock_monotonic() < deadline; count++) {
        struct scheduler_decision decision = {0};
        if (!scheduler_decide(jobs->scheduler, clock_steady(), &decision)) {
            *again = rounds_time_of(scheduler_wake_time(jobs->scheduler));
            return 0;
        }
        if ((decision.type == SCHEDULER_PLACE ? place : disturb)(jobs, &decision, error) < 0)
            return -1;
    }
    *again = ROUNDS_AT_ONCE;
    return 0;
}
