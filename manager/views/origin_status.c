#include "manager/views/origin_status.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"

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

static json_t *parse(const char *text)
{
    return text ? tree_parse_stored(text, strlen(text)) : NULL;
}

static bool set_status(const struct job_change *change, const struct object *origin,
                       const char *message)
{
    const struct attempt_row *attempt = change->attempt ? &change->attempt->row : NULL;
    struct adapter_view view = {.state = change->job->row.life.state, .now = clock_now()};
    bool is_placed = attempt && !job_state_is_waiting(view.state);
    json_auto_t *remote = is_placed ? parse(attempt->status) : NULL;
    json_auto_t *before = is_placed ? parse(attempt->status_before) : NULL;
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

char *origin_status_describe(const struct job_change *change)
{
    const struct lifecycle_job *job = &change->job->row.life;
    const struct attempt_row *attempt = change->attempt ? &change->attempt->row : NULL;
    const char *message = attempt ? attempt->message : "";
    if (job->state != JOB_FAILED || origin_status_has_outcome(change))
        return text_copy(message);
    if (job->retries > LIFECYCLE_RETRY_LIMIT)
        return text_format("gave up after %d retries: %s", LIFECYCLE_RETRY_LIMIT, message);
    bool invalid = attempt && attempt->life.cause == CAUSE_INVALID;
    return text_format("%s%s", invalid ? "invalid on every cluster: " : "", message);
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

    bool changed = set_annotation(origin, ANNOTATION_STATE, job_state_name(state));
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
