#include "manager/views/origin_status.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/resources/job_admission.h"

/* Each returns whether it changed the origin. An empty value removes the annotation. */
static bool set_annotation(json_t *origin, const char *key, const char *value)
{
    if (text_equal(tree_string(origin, "metadata", "annotations", key), value))
        return false;
    tree_set_string(origin, *value ? value : NULL, "metadata", "annotations", key);
    return true;
}

static bool set_suspended(const struct object *origin, enum job_state state)
{
    const struct adapter *adapter = origin->resource->adapter;
    bool suspended = job_state_is_waiting(state);
    if (job_state_is_finished(state) || adapter_is_suspended(adapter, origin->body) == suspended)
        return false;
    adapter_set_suspended(adapter, origin->body, suspended);
    return true;
}

bool origin_status_has_outcome(const struct job_change *change)
{
    return change->attempt && job_state_is_finished(change->attempt->row.life.progress);
}

static bool set_status(const struct job_change *change, const struct object *origin,
                       const char *message)
{
    const struct attempt_row *attempt = change->attempt ? &change->attempt->row : NULL;
    struct adapter_view view = {.state = change->job->row.life.state, .now = clock_now()};
    bool is_placed = attempt && !job_state_is_waiting(view.state);
    /* Until its cluster reports, the status that another leader wrote says more. */
    if (is_placed && attempt->doubt == DOUBT_UNSEEN && !attempt->status &&
        !lifecycle_is_ending(&attempt->life))
        return false;
    json_auto_t *remote = is_placed ? tree_parse_stored_text(attempt->status) : NULL;
    json_auto_t *before = is_placed ? tree_parse_stored_text(attempt->status_before) : NULL;
    view.remote = remote;
    view.before = before;
    if (attempt && attempt->life.cause != CAUSE_NONE && !origin_status_has_outcome(change)) {
        view.reason = attempt->reason;
        view.message = message;
    }
    json_auto_t *status = adapter_translate_status(origin->resource->adapter, origin->body, &view);
    if (tree_equal(status, tree_get(origin->body, "status")))
        return false;
    tree_set(origin->body, TAKE(status), "status");
    return true;
}

/* The infrastructure ended the attempt, and its job would otherwise have been placed again. */
static bool lacked_recovery(const struct attempt_row *attempt)
{
    return attempt->life.recoveries_left <= 0 &&
           (lifecycle_is_recovery(attempt->life.cause) ||
            (attempt->first_failure && attempt->first_failure->infrastructure));
}

char *origin_status_describe(const struct job_change *change)
{
    const struct lifecycle_job *job = &change->job->row.life;
    const struct attempt_row *attempt = change->attempt ? &change->attempt->row : NULL;
    const char *message = attempt ? attempt->message : "";
    if (job->state == JOB_FAILED && attempt && lacked_recovery(attempt))
        return text_format("gave up after %" PRId64 " recover%s%s%s", job->recoveries,
                           job->recoveries == 1 ? "y" : "ies", *message ? ": " : "", message);
    if (job->state != JOB_FAILED || origin_status_has_outcome(change))
        return text_copy(message);
    if (job->retries > LIFECYCLE_RETRY_LIMIT)
        return text_format("gave up after %d retries: %s", LIFECYCLE_RETRY_LIMIT, message);
    bool invalid = attempt && attempt->life.cause == CAUSE_INVALID;
    return text_format("%s%s", invalid ? "invalid on every cluster: " : "", message);
}

/* For the caller to free(): "" unless the job is elastic, or NULL with an error. */
static char *describe_size(struct jobs *jobs, const struct job *job,
                           const struct placement *placement, struct error *error)
{
    bool is_resizable = false;
    for (size_t index = 0; index < placement->pod_set_count; index++)
        is_resizable |= placement->pod_sets[index].resizable;
    if (!is_resizable)
        return text_copy("");
    SCOPED(shape_release) struct shape shape = {0};
    if (shape_table_get(jobs_store(jobs), job->row.shape, &shape, error) < 0)
        return NULL;
    int64_t present = 0, least = 0, most = 0;
    bool is_ceiling = false;
    for (size_t index = 0; index < shape.demand.pod_set_count; index++) {
        const struct pod_set_demand *asked = &shape.demand.pod_sets[index];
        const struct pod_set_placement *set = placement_find_pod_set(placement, asked->name);
        if (!set)
            continue;
        int64_t floor = MAX(asked->shrink_limit, asked->minimum_count);
        present += set->count;
        is_ceiling |= asked->scales_itself;
        least += set->resizable ? floor : set->count;
        most += set->resizable ? MAX(asked->growth_limit, set->count) : set->count;
    }
    return text_format("%s%" PRId64 " (%" PRId64 "-%" PRId64 ")", is_ceiling ? "up to " : "",
                       present, least, most);
}

/* Returns 1 if it changed the origin. `attempt` is NULL while the job waits. */
static int set_size(struct jobs *jobs, const struct job_change *change,
                    const struct attempt_row *attempt, json_t *origin, struct error *error)
{
    if (!attempt)
        return set_annotation(origin, ANNOTATION_SIZE, "");
    bool is_placing = change->type == JOB_STEPPED && change->step.event.type == EVENT_PLACE;
    if (!is_placing && change->type != JOB_RECHARGED && change->type != JOB_INHERITED)
        return 0;
    SCOPED_FREE char *size = describe_size(jobs, change->job, &attempt->placement, error);
    return size ? set_annotation(origin, ANNOTATION_SIZE, size) : -1;
}

static bool set_recoveries(json_t *origin, const struct lifecycle_job *job)
{
    if (job->recoveries == 0)
        return false;
    SCOPED_FREE char *count = text_format("%" PRId64, job->recoveries);
    return set_annotation(origin, ANNOTATION_RECOVERIES, count);
}

/* The date that origins show is cut to the second, so one is added: a TTL never ends early. */
static int64_t expiry_after(const struct object *origin, int64_t finished)
{
    int64_t seconds = adapter_ttl_seconds(origin->resource->adapter, origin->body);
    if (seconds < 0)
        return CLOCK_NEVER;
    return clock_instant_of(finished - finished % CLOCK_SECOND) + (seconds + 1) * CLOCK_SECOND;
}

int64_t origin_status_expiry(const struct object *origin)
{
    const char *text = tree_string(origin->body, "metadata", "annotations", ANNOTATION_FINISHED_AT);
    int64_t finished = 0;
    return clock_parse(text, &finished) ? expiry_after(origin, finished) : CLOCK_NEVER;
}

static int start_retention(struct jobs *jobs, const struct object *origin, int64_t finished,
                           struct error *error)
{
    int64_t expiry = jobs_options(jobs)->attached ? CLOCK_NEVER : expiry_after(origin, finished);
    if (expiry != CLOCK_NEVER &&
        objects_set_expiry(jobs_objects(jobs), origin->id, expiry, error) < 0)
        return -1;
    return objects_set_finished(jobs_objects(jobs), origin->id, clock_steady(), error);
}

static int inherit_outcome(struct jobs *jobs, const struct job_change *change,
                           const struct object *outline, struct error *error)
{
    const char *cluster = tree_string(outline->body, "metadata", "annotations", ANNOTATION_CLUSTER);
    set_annotation(outline->body, ANNOTATION_MESSAGE, "");
    set_annotation(outline->body, ANNOTATION_STALE_SINCE, "");
    if (objects_put_state(jobs_objects(jobs), outline, change->job->row.life.state,
                          *cluster ? cluster : NULL, error) < 0)
        return -1;
    return start_retention(jobs, outline, clock_now(), error);
}

static void inherit_status(const struct job_change *change, const struct object *outline)
{
    set_annotation(outline->body, ANNOTATION_FINISHED_AT, "");
    job_admit_history(outline->resource, outline->body, change->upstream);
    set_annotation(outline->body, ANNOTATION_AWAITED_CLUSTER, "");
}

int origin_status_write(struct jobs *jobs, const struct job_change *change, struct object *outline,
                        struct error *error)
{
    json_t *origin = outline->body;
    enum job_state state = change->job->row.life.state;
    const struct attempt_row *attempt =
        change->attempt && !job_state_is_waiting(state) ? &change->attempt->row : NULL;
    bool is_stale = attempt && attempt->life.charged && attempt->stale_since != CLOCK_NEVER &&
                    !job_state_is_finished(state);
    SCOPED_FREE char *message = origin_status_describe(change);
    int64_t now = clock_now();
    if (change->upstream)
        inherit_status(change, outline);
    if (change->upstream && job_state_is_finished(state))
        return inherit_outcome(jobs, change, outline, error);

    int resized = set_size(jobs, change, attempt, origin, error);
    if (resized < 0)
        return -1;
    bool changed = set_annotation(origin, ANNOTATION_STATE, job_state_name(state)) || resized;
    changed |= change->upstream != NULL;
    changed |= set_recoveries(origin, &change->job->row.life);
    changed |= set_annotation(origin, ANNOTATION_MESSAGE, message);
    changed |= set_annotation(origin, ANNOTATION_CLUSTER, attempt ? attempt->cluster : "");
    changed |= set_annotation(origin, ANNOTATION_STALE_SINCE,
                              is_stale ? clock_format(attempt->stale_since).text : "");
    if (job_state_is_finished(state))
        changed |= set_annotation(origin, ANNOTATION_FINISHED_AT, clock_format(now).text);
    changed |= set_suspended(outline, state);
    changed |= set_status(change, outline, message);
    if (changed && objects_put_state(jobs_objects(jobs), outline, state,
                                     attempt ? attempt->cluster : NULL, error) < 0)
        return -1;
    return job_state_is_finished(state) ? start_retention(jobs, outline, now, error) : 0;
}
