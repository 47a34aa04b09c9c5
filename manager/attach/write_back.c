/* Each turn compares the store with what upstream last showed and makes at most one request, so
 * changes coalesce and a lost write is made again. */
#include "manager/attach/write_back.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/operators.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/export_parts.h"
#include "manager/attach/job_facts.h"
#include "manager/jobs/record_refusals.h"
#include "manager/jobs/recording.h"

enum {
    LONGEST_BACK_OFF_DOUBLINGS = 7,
    /* An order waits for a record, so that is tried again every two seconds at least. */
    LONGEST_DOUBLINGS_FOR_RECORD = 3,
    /* A person may edit a job's status once or twice. A controller does not stop. */
    CONTROLLER_OVERWRITES = 3,
    REFUSALS_BEFORE_GIVING_WAY = 2
};

/* How long a status that is not final may wait for a newer one to replace it. */
#define JOB_STATUS_DELAY (CLOCK_SECOND / 2)
#define OTHER_STATUS_DELAY CLOCK_SECOND
/* Most pods that outlive their job end within this, which spares two writes. */
#define LINGERING_DELAY (CLOCK_SECOND / 2)
#define FIRST_BACK_OFF (CLOCK_SECOND / 4)

static const struct exporter_options *options_of(const struct write_back *write_back)
{
    return write_back->kind->options;
}

void write_back_back_off(struct write_back *write_back)
{
    unsigned most = recording_is_due(options_of(write_back)->jobs, write_back->origin_id)
                        ? LONGEST_DOUBLINGS_FOR_RECORD
                        : LONGEST_BACK_OFF_DOUBLINGS;
    unsigned doublings = write_back->failures < most ? write_back->failures : most;
    write_back->retry_at = clock_monotonic() + (FIRST_BACK_OFF << doublings);
    write_back->failures++;
}

void write_back_hasten(struct write_back *write_back)
{
    int64_t latest = clock_monotonic() + (FIRST_BACK_OFF << LONGEST_DOUBLINGS_FOR_RECORD);
    if (write_back->retry_at > latest)
        write_back->retry_at = latest;
}

/* True if the instant has come, on an idle turn. Otherwise the write-back gets such a turn. */
static bool may_write(struct write_back *write_back, int64_t instant, bool idle)
{
    if (!export_has_come(write_back, instant))
        return false;
    if (!idle)
        export_enqueue(write_back, LANE_RELAXED);
    return idle;
}

/* What upstream says */

static void note_overwrite(struct write_back *write_back, const json_t *object)
{
    /* Backing off keeps a fight from becoming a storm. A write that waits is not put off further.
     */
    if (write_back->retry_at <= clock_monotonic())
        write_back_back_off(write_back);
    if (++write_back->overwrites == CONTROLLER_OVERWRITES && write_back->kind->resource->adapter)
        warnings_add(options_of(write_back)->warnings, object, WARNING_CONTESTED,
                     "Something on this cluster keeps writing this job's status, perhaps an "
                     "operator that ignores managedBy. Ferry keeps the job suspended here, so that "
                     "it runs only on a worker");
}

/* A write whose reply was lost comes back through the watch, and is nobody else's. */
static bool was_overwritten(const struct write_back *write_back, const struct showing *before)
{
    const struct showing *shown = &write_back->shown;
    if (!before->revision || write_back->call || before->revision == write_back->sent_revision ||
        !succession_has_caught_up(options_of(write_back)->succession))
        return false;
    return !digest_equal(shown->marks, before->marks) ||
           !digest_equal(shown->status, before->status);
}

int write_back_observe(struct write_back *write_back, const json_t *object, struct digest content,
                       struct error *error)
{
    if (!write_back)
        return 0;
    const struct showing before = write_back->shown;
    write_back->shown.content = content;
    int is_newer = showing_take(write_back, object, error);
    if (is_newer < 0 || (!is_newer && digest_equal(content, before.content)))
        return is_newer;
    if (is_newer && write_back->is_outdated && before.revision == write_back->sent_revision) {
        write_back->is_outdated = false;
        write_back->retry_at = 0;
    } else if (is_newer && was_overwritten(write_back, &before)) {
        note_overwrite(write_back, object);
    }
    bool is_due = recording_is_due(options_of(write_back)->jobs, write_back->origin_id);
    export_enqueue(write_back, is_due ? LANE_URGENT : LANE_RELAXED);
    return showing_save(write_back, error) < 0 ? -1 : write_back->kind->resource->adapter != NULL;
}

static void take_reply(struct write_back *write_back, const json_t *object)
{
    struct error error;
    if (showing_take(write_back, object, &error) < 0 || showing_save(write_back, &error) < 0)
        store_abandon(jobs_store(options_of(write_back)->jobs), &error);
}

static bool is_refusal(const struct error *failure)
{
    return failure->kind == ERROR_INVALID || failure->kind == ERROR_BAD_REQUEST ||
           failure->kind == ERROR_FORBIDDEN;
}

/* The watch will bring the version that the write did not expect, unless it has already. */
static void note_conflict(struct write_back *write_back)
{
    write_back->is_outdated = write_back->shown.revision == write_back->sent_revision;
    if (write_back->is_outdated)
        write_back->retry_at = clock_monotonic() + FIRST_BACK_OFF;
}

static void request_ended(struct write_back *write_back, const struct error *failure)
{
    if (failure && failure->kind == ERROR_CONFLICT) {
        note_conflict(write_back);
    } else if (failure) {
        write_back_back_off(write_back);
        /* A deletion that the watch has yet to bring explains the first failure. */
        log_write(write_back->failures > 1 && is_refusal(failure) ? LOG_LEVEL_WARNING
                                                                  : LOG_LEVEL_DEBUG,
                  "the attached cluster refused a write to %s %s/%s: %s",
                  write_back->kind->resource->kind, write_back->namespace, write_back->name,
                  failure->message);
        if (is_refusal(failure))
            write_back->sent_revision = 0;
    }
    export_end_request(write_back);
}

static void note_refused_record(struct write_back *write_back, const char *cause)
{
    const struct exporter_options *options = options_of(write_back);
    const struct adapter_kind *kind = adapter_kind(write_back->kind->resource->adapter);
    if (++write_back->record_refusals < REFUSALS_BEFORE_GIVING_WAY ||
        !succession_may_write(options->succession))
        return;
    write_back->record_refusals = 0;
    json_auto_t *about = json_pack("{ss ss s{ss ss ss}}", "apiVersion", kind->api_version, "kind",
                                   kind->kind, "metadata", "namespace", write_back->namespace,
                                   "name", write_back->name, "uid", write_back->uid);
    SCOPED_FREE char *message = text_format(
        "Ferry starts or resizes this job only once it has set the annotation " ANNOTATION_RECORD
        ", and it cannot: %s",
        cause);
    warnings_add(options->warnings, about, WARNING_NOT_RECORDED, message);
    struct error error;
    export_touch(write_back);
    if (record_refusals_give_way(options->jobs, write_back->origin_id, cause, &error) < 0)
        store_abandon(jobs_store(options->jobs), &error);
}

/* Another webhook may undo the write. */
static void check_marks(struct write_back *write_back)
{
    const struct showing *shown = &write_back->shown;
    bool lacks_record = *write_back->sending_record.text &&
                        !digest_equal(shown->record, write_back->sending_record);
    if (write_back->sends_marks)
        write_back->postpones_marks = !digest_equal(shown->marks, write_back->sending);
    if (lacks_record || (write_back->sends_marks && write_back->postpones_marks))
        write_back_back_off(write_back);
    if (lacks_record)
        note_refused_record(write_back, "something on this cluster undoes that");
    else
        write_back->record_refusals = 0;
}

static void wrote_marks(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct write_back *write_back = context;
    if (!failure) {
        take_reply(write_back, reply->object);
        if (write_back->shown.revision <= upstream_revision_of(reply->object))
            check_marks(write_back);
    } else if (is_refusal(failure) && write_back->sends_marks) {
        write_back->postpones_marks = true;
    } else if (is_refusal(failure)) {
        note_refused_record(write_back, failure->message);
    }
    request_ended(write_back, failure);
}

static void wrote_status(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct write_back *write_back = context;
    struct showing *shown = &write_back->shown;
    /* A final status cannot be changed, and an earlier leader's is as good as this one's. */
    bool stands = failure && failure->kind == ERROR_INVALID && shown->is_final;
    if (!failure || stands) {
        if (!digest_equal(shown->sent_status, write_back->sending))
            write_back->failures = 0;
        shown->sent_status = write_back->sending;
        shown->echoed_status =
            stands ? shown->status : digest_of(tree_get(reply->object, "status"));
        write_back->settle_at = 0;
        take_reply(write_back, stands ? NULL : reply->object);
    }
    request_ended(write_back, failure);
}

/* This version is the latest whatever its number, since the cluster's own data may have been
 * restored. Its record is judged afresh, since the store may have lost what came of that. */
static void was_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct write_back *write_back = context;
    if (!failure && text_equal(tree_string(reply->object, "metadata", "uid"), write_back->uid)) {
        if (write_back->shown.revision == write_back->sent_revision) {
            write_back->shown.revision = 0;
            write_back->shown.record = (struct digest){0};
            take_reply(write_back, reply->object);
        }
        write_back->is_outdated = false;
    } else {
        write_back_back_off(write_back);
    }
    write_back->sent_revision = 0;
    export_end_request(write_back);
}

static void sent_event(void *write_back, const struct kube_reply *reply,
                       const struct error *failure)
{
    (void)reply;
    if (failure && failure->kind != ERROR_ALREADY_EXISTS)
        log_debug("sending an Event: %s", failure->message);
    export_end_request(write_back);
}

static void deleted(void *write_back, const struct kube_reply *reply, const struct error *failure)
{
    (void)reply;
    if (!failure || failure->kind == ERROR_CONFLICT)
        write_back_back_off(write_back);
    request_ended(write_back, failure && failure->kind == ERROR_CONFLICT ? NULL : failure);
}

/* Requests */

static void make_path(struct buffer *path, const struct write_back *write_back,
                      const char *subresource, bool writes)
{
    upstream_path(path, write_back->kind->resource, write_back->kind->version,
                  write_back->namespace, write_back->name);
    if (subresource)
        kube_path_segment(path, subresource);
    if (!writes)
        return;
    kube_path_query(path, "fieldManager", UPSTREAM_FIELD_MANAGER);
    /* Nobody would read the warnings, and they cost the server a second, strict decoding. */
    kube_path_query(path, "fieldValidation", "Ignore");
}

static void send_request(struct write_back *write_back, struct kube_request request,
                         const char *subresource)
{
    SCOPED(buffer_release) struct buffer path = {0};
    make_path(&path, write_back, subresource, request.method);
    request.path = path.bytes;
    request.context = write_back;
    write_back->sent_revision = write_back->shown.revision;
    export_start_request(write_back, &request);
}

struct kube_call *write_back_patch_aside(const struct write_back *write_back, json_t *patch,
                                         void (*done)(void *context, const struct kube_reply *reply,
                                                      const struct error *failure),
                                         void *context)
{
    SCOPED(buffer_release) struct buffer path = {0};
    make_path(&path, write_back, NULL, true);
    tree_set_string(patch, write_back->uid, "metadata", "uid");
    return kube_call_start(upstream_client(options_of(write_back)->upstream),
                           &(struct kube_request){.method = "PATCH",
                                                  .path = path.bytes,
                                                  .content_type = "application/merge-patch+json",
                                                  .body = patch,
                                                  .context = context,
                                                  .done = done});
}

/* New reference. */
static json_t *shown_version(const struct write_back *write_back)
{
    return json_sprintf("%lld", (long long)write_back->shown.revision);
}

/* True if the cluster's own controller might run an origin that is not suspended. */
static bool must_stay_suspended(const struct write_back *write_back)
{
    return operators_may_ignore_managed_by(write_back->kind->resource->adapter) ||
           write_back->kind->verdict == PROBE_DROPPED ||
           write_back->overwrites >= CONTROLLER_OVERWRITES;
}

/* Each of these returns true if it started a request. `job` is NULL to leave the marks as they are.
 * So is `record` to leave that, and it is JSON null to remove it. */
static bool write_marks(struct write_back *write_back, const json_t *job, const json_t *record)
{
    const struct adapter *adapter = write_back->kind->resource->adapter;
    json_auto_t *marks = job ? showing_marks_of(adapter, job) : json_object();
    if (job && must_stay_suspended(write_back))
        adapter_set_suspended(adapter, marks, true);
    write_back->sending = digest_of(marks);
    write_back->sends_marks = job && !digest_equal(write_back->sending, write_back->shown.marks);
    write_back->sending_record = digest_of(json_is_null(record) ? NULL : record);
    if (!record || digest_equal(write_back->sending_record, write_back->shown.record)) {
        record = NULL;
        write_back->sending_record = (struct digest){0};
    }
    if (job && !write_back->sends_marks)
        write_back->postpones_marks = false;
    if (!record && !write_back->sends_marks)
        return false;
    SCOPED_FREE char *text =
        json_is_object(record)
            ? succession_wrap_record(options_of(write_back)->succession, write_back->uid, record)
            : NULL;
    if (record)
        tree_set(marks, text ? json_string_nocheck(text) : json_null(), "metadata", "annotations",
                 ANNOTATION_RECORD);
    tree_set(marks, shown_version(write_back), "metadata", "resourceVersion");
    send_request(write_back,
                 (struct kube_request){.method = "PATCH",
                                       .content_type = "application/merge-patch+json",
                                       .body = marks,
                                       .done = wrote_marks},
                 NULL);
    return true;
}

static bool status_is_shown(const struct showing *shown, struct digest status)
{
    return digest_equal(status, shown->status) ||
           (digest_equal(status, shown->sent_status) &&
            digest_equal(shown->status, shown->echoed_status));
}

static bool write_status(struct write_back *write_back, const json_t *object, bool finished,
                         bool idle)
{
    json_t *status = tree_get(object, "status");
    write_back->sending = digest_of(status);
    if (!status || status_is_shown(&write_back->shown, write_back->sending)) {
        write_back->settle_at = 0;
        return false;
    }
    if (!write_back->settle_at)
        write_back->settle_at =
            clock_monotonic() +
            (write_back->kind->resource->adapter ? JOB_STATUS_DELAY : OTHER_STATUS_DELAY);
    if (!finished && !may_write(write_back, write_back->settle_at, idle))
        return false;
    json_auto_t *patch = json_pack("[{ss ss so} {ss ss sO}]", "op", "replace", "path",
                                   "/metadata/resourceVersion", "value", shown_version(write_back),
                                   "op", "add", "path", "/status", "value", status);
    send_request(write_back,
                 (struct kube_request){.method = "PATCH",
                                       .content_type = "application/json-patch+json",
                                       .body = patch,
                                       .done = wrote_status},
                 "status");
    return true;
}

static bool write_event(struct write_back *write_back, bool idle)
{
    if (!may_write(write_back, upstream_events_due_time(&write_back->events), idle))
        return false;
    SCOPED(buffer_release) struct buffer path = {0};
    json_auto_t *event = upstream_events_take(&write_back->events);
    kube_path(&path, "v1", "events", object_namespace(event), NULL);
    export_start_request(write_back, &(struct kube_request){.method = "POST",
                                                            .path = path.bytes,
                                                            .body = event,
                                                            .context = write_back,
                                                            .done = sent_event});
    return true;
}

static bool write_job_event(struct write_back *write_back, const struct object *job,
                            enum job_state state, bool idle)
{
    upstream_events_review(&write_back->events, state);
    if (may_write(write_back, write_back->events.explain_at, idle)) {
        SCOPED_FREE char *why = job_facts_why_waiting(options_of(write_back)->jobs, job);
        upstream_events_explain(&write_back->events, job->body, why);
    }
    return write_event(write_back, idle);
}

/* The cluster's operator leaves a job with managedBy alone, so its TTL falls to Ferry. */
static void delete_if_expired(struct write_back *write_back, int64_t expires)
{
    if (expires == CLOCK_NEVER ||
        !export_has_come(write_back, clock_monotonic() + (expires - clock_steady())))
        return;
    json_auto_t *options = json_pack("{ss s{ss}}", "propagationPolicy", "Background",
                                     "preconditions", "uid", write_back->uid);
    send_request(write_back,
                 (struct kube_request){.method = "DELETE", .body = options, .done = deleted}, NULL);
}

/* Turns */

static void confirm_record(struct write_back *write_back)
{
    struct jobs *jobs = options_of(write_back)->jobs;
    struct error error;
    export_touch(write_back);
    write_back->linger_at = 0;
    if (recording_confirm(jobs, write_back->origin_id, &error) < 0)
        store_abandon(jobs_store(jobs), &error);
}

static bool write_first_marks(struct write_back *write_back, const json_t *job,
                              const json_t *record)
{
    return write_marks(write_back, write_back->postpones_marks ? NULL : job, record);
}

/* This and the next return true if the turn is over. */
static bool write_unfinished(struct write_back *write_back, const json_t *job, const json_t *record,
                             bool idle)
{
    if (record &&
        digest_equal(digest_of(json_is_null(record) ? NULL : record), write_back->shown.record))
        confirm_record(write_back);
    return write_first_marks(write_back, job, record) || write_status(write_back, job, false, idle);
}

/* A final status says that the job is charged no more, unless its record says that it lingers. So
 * such a record comes before the status, and goes after it. */
static bool write_finished(struct write_back *write_back, const json_t *job, const json_t *record)
{
    bool lingers = json_is_object(record);
    if (lingers && !write_back->linger_at)
        write_back->linger_at = clock_monotonic() + LINGERING_DELAY;
    if (lingers && !export_has_come(write_back, write_back->linger_at))
        return true;
    if (write_first_marks(write_back, job, lingers ? record : NULL) ||
        write_status(write_back, job, true, true) ||
        (record && !lingers && write_back->shown.lingers && write_marks(write_back, NULL, record)))
        return true;
    if (record)
        confirm_record(write_back);
    return false;
}

static void write_job(struct write_back *write_back, const struct object *stored,
                      const struct due_record *due, bool idle)
{
    struct job_facts job = job_facts_of(options_of(write_back)->jobs, stored);
    bool finished = job_state_is_finished(job.state);
    json_auto_t *record = !due->is_due ? NULL
                          : due->text  ? tree_parse_stored(due->text, strlen(due->text))
                                       : json_null();
    if (job.awaits_cluster || (finished ? write_finished(write_back, stored->body, record)
                                        : write_unfinished(write_back, stored->body, record, idle)))
        return;
    if (!write_job_event(write_back, stored, job.state, idle) && finished)
        delete_if_expired(write_back, job.expires_at);
    /* A status that waits for its time must not wait for another refusal as well. */
    if (!write_back->call && write_back->postpones_marks && !write_back->settle_at)
        write_marks(write_back, stored->body, NULL);
}

/* Returns 1 if the store has the object. After a failed commit, it may have an earlier job of this
 * name. */
static int read_stored(struct write_back *write_back, struct object *stored, struct due_record *due,
                       struct error *error)
{
    struct jobs *jobs = options_of(write_back)->jobs;
    const struct resource *resource = write_back->kind->resource;
    int found = objects_find(jobs_objects(jobs), resource, write_back->namespace, write_back->name,
                             stored, error);
    if (found <= 0 || !resource->adapter)
        return found;
    if (!text_equal(tree_string(stored->body, "metadata", "uid"), write_back->uid))
        return 0;
    write_back->origin_id = stored->id;
    return recording_read_due(jobs, stored->id, due, error) < 0 ? -1 : 1;
}

void write_back_take_turn(struct write_back *write_back, bool idle)
{
    if (!export_has_come(write_back, write_back->retry_at))
        return;
    if (write_back->is_outdated) {
        send_request(write_back, (struct kube_request){.done = was_read}, NULL);
        return;
    }
    SCOPED(object_release) struct object stored = {0};
    SCOPED(due_record_release) struct due_record due = {0};
    struct error error;
    int found = read_stored(write_back, &stored, &due, &error);
    const struct feed *feed = objects_feed(jobs_objects(options_of(write_back)->jobs));
    if (found < 0) {
        /* A finished job has no further change that would bring another turn. */
        write_back_back_off(write_back);
        log_write(write_back->failures == 2 ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG,
                  "reading %s %s/%s for the attached cluster: %s", write_back->kind->resource->kind,
                  write_back->namespace, write_back->name, error.message);
        export_has_come(write_back, write_back->retry_at);
    } else if (upstream_revision_of(stored.body) > feed_revision(feed) ||
               (due.is_due && !due.is_durable)) {
        export_enqueue(write_back, LANE_UNCOMMITTED);
    } else if (found) {
        resource_convert(write_back->kind->resource, stored.body, write_back->kind->version);
        if (write_back->kind->resource->adapter)
            write_job(write_back, &stored, &due, idle);
        else if (!write_status(write_back, stored.body, false, true))
            write_event(write_back, true);
    }
}
