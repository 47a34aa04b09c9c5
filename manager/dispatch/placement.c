#include "manager/dispatch/placement.h"

#include <stdio.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/avoidance.h"
#include "manager/dispatch/carry_over.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/needs.h"
#include "manager/dispatch/shapes.h"
#include "manager/dispatch/transition.h"
#include "manager/dispatch/waiting.h"

#define OVERRIDES_BACK_OFF (5 * CLOCK_SECOND)
enum {
    ROUND_MILLISECONDS = 20, /* how long one round may hold the event loop */
    ID_TIME_DIGITS = 8
};

static int64_t limit_in_seconds(int64_t seconds)
{
    return seconds >= 0 && seconds < CLOCK_NEVER / CLOCK_SECOND ? seconds * CLOCK_SECOND
                                                                : CLOCK_NEVER;
}

static struct lifecycle_event place_event(struct dispatch *dispatch, const struct record *record,
                                          const struct cluster *cluster, bool adopted)
{
    const struct shape *shape = map_get(dispatch->shapes, record->job.shape);
    int64_t seconds = -1;
    text_to_integer(
        tree_string(record->origin.body, "metadata", "labels", LABEL_MAX_EXECUTION_TIME), &seconds);
    return (struct lifecycle_event){.type = EVENT_PLACE,
                                    .place = {.number = record->attempt.number,
                                              .created = adopted,
                                              .start_timeout = cluster->start_timeout,
                                              .time_limit = limit_in_seconds(seconds),
                                              .active_limit = limit_in_seconds(tree_integer(
                                                  shape->body, -1, "activeDeadlineSeconds"))}};
}

static char *make_payload(struct dispatch *dispatch, const struct record *record,
                          const struct placement *placement, struct error *error)
{
    const struct object *origin = &record->origin;
    const struct shape *shape = map_get(dispatch->shapes, record->job.shape);
    json_auto_t *related = shape_related_objects(dispatch, origin->body, error);
    if (!related ||
        (!placement->adopted && needs_choose_copies(dispatch, origin->body, related, shape->body,
                                                    placement->body, error) < 0))
        return NULL;
    struct adapter_stamp stamp = {placement->id, placement->number, dispatch->manager_id};
    json_auto_t *mirror = adapter_mirror(origin->resource->adapter, origin->body, related,
                                         placement->body, &stamp, error);
    if (!mirror || carry_over_apply(dispatch, record, mirror, placement->body, error) < 0)
        return NULL;
    json_auto_t *payload = json_pack("{sO sO}", "mirror", mirror, "placement", placement->body);
    return tree_dump(payload);
}

static int block_job(struct dispatch *dispatch, struct record *record, struct error *error)
{
    const struct shape *shape = map_get(dispatch->shapes, record->job.shape);
    json_auto_t *blocked = json_deep_copy(shape->body);
    shape_block(blocked, error->message);
    return record_set_shape(dispatch, &record->job, blocked, error);
}

static bool overrides_are_at_fault(struct dispatch *dispatch, const struct record *record,
                                   const struct placement *placement)
{
    if (!tree_get(placement->body, "overrides"))
        return false;
    json_auto_t *body = json_copy(placement->body);
    tree_remove(body, "overrides");
    struct placement plain = *placement;
    plain.body = body;
    struct error ignored;
    SCOPED_FREE char *payload = make_payload(dispatch, record, &plain, &ignored);
    return payload != NULL;
}

/* As if the cluster had refused the job, which may go elsewhere, or there once they are mended. */
static int refuse_for_overrides(struct dispatch *dispatch, struct record *record,
                                const char *cluster, struct error *error)
{
    SCOPED_FREE char *reason = text_format(
        "the overrides of cluster %s cannot be applied to it: %s", cluster, error->message);
    const struct avoidance_cause cause = {cluster, reason, .back_off = OVERRIDES_BACK_OFF};
    if (avoidance_add(dispatch, record, &cause, error) < 0 ||
        objects_add_event(dispatch->objects, record->origin.body, "Warning",
                          lifecycle_cause_name(CAUSE_REFUSED), reason, error) < 0)
        return -1;
    record_dequeue(dispatch, record->job.id);
    record_enqueue(dispatch, &record->job);
    return job_table_save(dispatch->store, &record->job, error);
}

/* `error` says why there is no mirror. */
static int call_off(struct dispatch *dispatch, struct record *record,
                    const struct placement *placement, struct error *error)
{
    scheduler_attempt_note_false_start(dispatch->scheduler, placement->handle, clock_steady());
    scheduler_attempt_remove(dispatch->scheduler, placement->handle);
    if (error->kind == ERROR_INTERNAL || error->kind == ERROR_UNAVAILABLE)
        return -1;
    if (!overrides_are_at_fault(dispatch, record, placement))
        return block_job(dispatch, record, error);
    return refuse_for_overrides(dispatch, record, tree_string(placement->body, "cluster"), error);
}

int placement_begin(struct dispatch *dispatch, struct record *record,
                    const struct placement *placement, struct error *error)
{
    SCOPED_FREE char *payload = make_payload(dispatch, record, placement, error);
    if (!payload)
        return call_off(dispatch, record, placement, error);
    const json_t *origin = record->origin.body;
    struct cluster *cluster = cluster_get(dispatch, tree_string(placement->body, "cluster"));
    charge_add(cluster, placement->id, placement->handle,
               tree_string(placement->body, "clusterQueue"));
    record->has_attempt = true;
    record->attempt =
        (struct attempt_row){.job_id = record->job.id,
                             .number = placement->number,
                             .api_version = text_copy(tree_string(origin, "apiVersion")),
                             .kind = text_copy(tree_string(origin, "kind")),
                             .namespace = text_copy(object_namespace(origin)),
                             .name = text_copy(object_name(origin)),
                             .cluster = text_copy(cluster->name),
                             .placement = json_incref(placement->body),
                             .status_before = json_deep_copy(tree_get(origin, "status"))};
    text_store(record->attempt.id, sizeof record->attempt.id, placement->id);
    struct transition transition = {
        .event = place_event(dispatch, record, cluster, placement->adopted), .payload = payload};
    return transition_apply(dispatch, record, &transition, error);
}

/* The time comes first, so that attempts made together share a page of the index on their IDs. */
static void make_attempt_id(char id[ATTEMPT_ID_SIZE])
{
    unsigned long long tick = (unsigned long long)clock_now() / 16 % (1ULL << 4 * ID_TIME_DIGITS);
    snprintf(id, ATTEMPT_ID_SIZE, "%0*llx", ID_TIME_DIGITS, tick);
    crypto_random_hex(id + ID_TIME_DIGITS, ATTEMPT_ID_SIZE - ID_TIME_DIGITS);
}

static int place(struct dispatch *dispatch, const struct scheduler_decision *decision,
                 struct error *error)
{
    json_auto_t *body = decision->placement;
    waiting_set(dispatch->waiting, decision->job_id, NULL);
    SCOPED(record_release) struct record record = {0};
    if (record_load_job(dispatch, decision->job_id, &record, error) < 0)
        return -1;
    if (!record.has_job || record.job.life.state != JOB_PENDING)
        return error_set(error, ERROR_INTERNAL, "job %lld was placed, but it is not waiting",
                         (long long)decision->job_id);
    char id[ATTEMPT_ID_SIZE];
    make_attempt_id(id);
    struct placement placement = {.id = id,
                                  .number = record.job.life.attempts + 1,
                                  .body = body,
                                  .handle = decision->attempt};
    return placement_begin(dispatch, &record, &placement, error);
}

/* The victim's owner reads the message, and may not know of other namespaces' jobs. */
static char *name_preemptor(struct dispatch *dispatch, const struct charge *charge,
                            const char *message, const json_t *preemptor, struct error *error)
{
    SCOPED(attempt_row_release) struct attempt_row victim = {0};
    int found = attempt_table_find(dispatch->store, charge->id, &victim, error);
    if (found <= 0)
        return found < 0 ? NULL : text_copy(message);
    const char *namespace = object_namespace(preemptor);
    if (text_equal(namespace, victim.namespace))
        return text_format("%s (for %s/%s)", message, namespace, object_name(preemptor));
    log_info("preempting %s/%s for %s/%s", victim.namespace, victim.name, namespace,
             object_name(preemptor));
    return text_format("%s (for a job in another namespace)", message);
}

static int evict(struct dispatch *dispatch, const struct scheduler_decision *decision,
                 struct error *error)
{
    const struct charge *charge = decision->owner;
    bool preempts = decision->type == SCHEDULER_PREEMPT;
    SCOPED(object_release) struct object preemptor = {0};
    if (preempts && objects_find_id(dispatch->objects, decision->job_id, &preemptor, error) < 0)
        return -1;
    SCOPED_FREE char *message =
        preemptor.body ? name_preemptor(dispatch, charge, decision->message, preemptor.body, error)
                       : text_copy(decision->message);
    if (!message)
        return -1;
    struct transition transition = {
        .event = {.type = EVENT_EVICT, .cause = preempts ? CAUSE_PREEMPTED : CAUSE_DRAINED},
        .message = message};
    return transition_apply_to_attempt(dispatch, charge->id, &transition, error);
}

int placement_decide(struct dispatch *dispatch, struct error *error)
{
    for (int64_t deadline = clock_monotonic() + ROUND_MILLISECONDS; clock_monotonic() < deadline;) {
        struct scheduler_decision decision = {0};
        if (!scheduler_decide(dispatch->scheduler, clock_steady(), &decision))
            return 0;
        int result = decision.type == SCHEDULER_PLACE ? place(dispatch, &decision, error)
                                                      : evict(dispatch, &decision, error);
        if (result < 0)
            return -1;
    }
    return 1;
}
