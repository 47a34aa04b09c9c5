#include "manager/dispatch/origin.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/clusters.h"

/* Each returns whether it changed the origin. An empty value removes the annotation. */
static bool set_annotation(json_t *origin, const char *key, const char *value)
{
    if (text_equal(tree_string(origin, "metadata", "annotations", key), value))
        return false;
    tree_set_string(origin, *value ? value : NULL, "metadata", "annotations", key);
    return true;
}

static bool set_suspended(struct record *record)
{
    const struct adapter *adapter = record->origin.resource->adapter;
    enum job_state state = record->job.life.state;
    bool suspended = job_state_is_waiting(state);
    if (job_state_is_finished(state) ||
        adapter_is_suspended(adapter, record->origin.body) == suspended)
        return false;
    adapter_set_suspended(adapter, record->origin.body, suspended);
    return true;
}

static bool ended_by_itself(const struct record *record)
{
    return record->has_attempt && job_state_is_finished(record->attempt.life.progress);
}

static bool set_status(struct record *record, const char *message)
{
    const struct attempt_row *attempt = &record->attempt;
    struct adapter_view view = {.state = record->job.life.state, .now = clock_now()};
    if (!job_state_is_waiting(view.state)) {
        view.remote = attempt->status;
        view.before = attempt->status_before;
    }
    if (record->has_attempt && attempt->life.cause != CAUSE_NONE && !ended_by_itself(record)) {
        view.reason = attempt->reason;
        view.message = message;
    }
    json_t *origin = record->origin.body;
    json_auto_t *status = adapter_translate_status(record->origin.resource->adapter, origin, &view);
    if (tree_equal(status, tree_get(origin, "status")))
        return false;
    tree_set(origin, TAKE(status), "status");
    return true;
}

static char *describe_state(const struct record *record)
{
    const char *message = record->attempt.message ? record->attempt.message : "";
    if (record->job.life.state != JOB_FAILED || ended_by_itself(record))
        return text_copy(message);
    if (record->job.life.retries > LIFECYCLE_RETRY_LIMIT)
        return text_format("gave up after %d retries: %s", LIFECYCLE_RETRY_LIMIT, message);
    bool invalid = record->attempt.life.cause == CAUSE_INVALID;
    return text_format("%s%s", invalid ? "invalid on every cluster: " : "", message);
}

static int write_origin(struct dispatch *dispatch, struct record *record, const char *message,
                        struct error *error)
{
    json_t *origin = record->origin.body;
    enum job_state state = record->job.life.state;
    bool placed = record->has_attempt && !job_state_is_waiting(state);
    const struct cluster *cluster =
        placed ? map_get(dispatch->clusters, record->attempt.cluster) : NULL;
    const struct charge *charge = cluster ? map_get(cluster->charges, record->attempt.id) : NULL;

    bool changed = set_annotation(origin, ANNOTATION_STATE, job_state_name(state));
    changed |= set_annotation(origin, ANNOTATION_MESSAGE, message);
    changed |= set_annotation(origin, ANNOTATION_CLUSTER, placed ? record->attempt.cluster : "");
    changed |=
        set_annotation(origin, ANNOTATION_STALE_SINCE,
                       charge && charge->stale ? clock_format(cluster->last_heard).text : "");
    changed |= set_annotation(origin, ANNOTATION_AWAITED_CLUSTER, "");
    if (job_state_is_finished(state))
        changed |= set_annotation(origin, ANNOTATION_FINISHED_AT, clock_format(clock_now()).text);
    changed |= set_suspended(record);
    changed |= set_status(record, message);
    return changed ? objects_put(dispatch->objects, &record->origin, error) : 0;
}

static int add_event(struct dispatch *dispatch, const struct record *record, bool warning,
                     const char *reason, const char *message, struct error *error)
{
    return objects_add_event(dispatch->objects, record->origin.body, warning ? "Warning" : "Normal",
                             reason, message, error);
}

static char *describe_placement(struct dispatch *dispatch, const struct record *record)
{
    const struct attempt_row *attempt = &record->attempt;
    const char *home = record->job.home;
    const char *notice =
        tree_string(cluster_get(dispatch, attempt->cluster)->description, "notice");
    long long skipped = tree_integer(attempt->placement, 0, "skipped");
    struct buffer text = {0};
    buffer_format(&text, "Attempt %lld placed on cluster %s, charged to %s",
                  (long long)attempt->number, attempt->cluster,
                  tree_string(attempt->placement, "clusterQueue"));
    if (skipped > 0)
        buffer_format(&text, "; it skips %lld finished pod%s", skipped, skipped == 1 ? "" : "s");
    if (*home && !text_equal(home, attempt->cluster))
        buffer_format(&text, "; it could not start on cluster %s, where what it stored stays",
                      home);
    if (*notice)
        buffer_format(&text, "; %s", notice);
    return buffer_take(&text);
}

static int announce_state(struct dispatch *dispatch, const struct record *record,
                          enum job_state before, const char *message, struct error *error)
{
    enum job_state state = record->job.life.state;
    const char *reason = job_state_name(state);
    SCOPED_FREE char *text = NULL;
    if (state == JOB_PLACED) {
        text = describe_placement(dispatch, record);
    } else if (state == JOB_RUNNING || ended_by_itself(record)) {
        bool explained = state == JOB_FAILED && *message;
        text = text_format("%s on cluster %s%s%s", reason, record->attempt.cluster,
                           explained ? ": " : "", explained ? message : "");
    } else if (state == JOB_FAILED) {
        text = text_copy(message);
    } else if (job_state_is_waiting(before)) {
        reason = state == JOB_HELD ? "Held" : "Resumed";
        text =
            text_copy(state == JOB_HELD ? "Held; `ferry resume` queues it again" : "Queued again");
    }
    return text ? add_event(dispatch, record, state == JOB_FAILED, reason, text, error) : 0;
}

int64_t dispatch_origin_expiry(const struct object *origin)
{
    int64_t seconds = adapter_ttl_seconds(origin->resource->adapter, origin->body);
    const char *finished =
        tree_string(origin->body, "metadata", "annotations", ANNOTATION_FINISHED_AT);
    int64_t date = 0;
    if (seconds < 0 || !clock_parse(finished, &date))
        return CLOCK_NEVER;
    /* That date is cut to the second, so one is added: a TTL never ends early. */
    return clock_instant_of(date) + (seconds + 1) * CLOCK_SECOND;
}

int origin_publish(struct dispatch *dispatch, struct record *record, enum job_state before,
                   bool stopping, struct error *error)
{
    SCOPED_FREE char *message = describe_state(record);
    const struct attempt_row *attempt = &record->attempt;
    if (write_origin(dispatch, record, message, error) < 0 ||
        (stopping && add_event(dispatch, record, attempt->life.cause != CAUSE_HELD, attempt->reason,
                               attempt->message, error) < 0))
        return -1;
    if (record->job.life.state == before)
        return 0;
    int64_t expiry =
        dispatch->options.attached ? CLOCK_NEVER : dispatch_origin_expiry(&record->origin);
    if (expiry != CLOCK_NEVER &&
        objects_set_expiry(dispatch->objects, record->job.id, expiry, error) < 0)
        return -1;
    if (job_state_is_finished(record->job.life.state) &&
        objects_set_finished(dispatch->objects, record->job.id, clock_steady(), error) < 0)
        return -1;
    return announce_state(dispatch, record, before, message, error);
}

int origin_publish_staleness(struct dispatch *dispatch, struct record *record, bool stale,
                             struct error *error)
{
    const struct cluster *cluster = cluster_get(dispatch, record->attempt.cluster);
    SCOPED_FREE char *text =
        stale ? text_format("Cluster %s was last heard from at %s, so this status is stale",
                            cluster->name, clock_format(cluster->last_heard).text)
              : text_format("Cluster %s is back in touch", cluster->name);
    dispatch_foretell(dispatch, record->origin.resource, record->attempt.namespace,
                      record->attempt.name);
    if (origin_publish(dispatch, record, record->job.life.state, false, error) < 0)
        return -1;
    return add_event(dispatch, record, stale, stale ? "ClusterLost" : "ClusterReturned", text,
                     error);
}
