#include "manager/jobs/writes.h"

#include <stdlib.h>

#include "adapters/comparison.h"
#include "adapters/submit.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/carry_over.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/pod_tally.h"
#include "manager/jobs/sizing.h"
#include "manager/jobs/transition.h"
#include "manager/resources/job_admission.h"
#include "manager/scheduler/meters.h"
#include "manager/store/log_tail_table.h"

enum {
    MOST_STRANDED_COMPARED = 256
};

static bool is_held(const json_t *manifest)
{
    return text_equal(tree_string(manifest, "metadata", "annotations", ANNOTATION_HOLD), "true");
}

static bool changes_spec(const struct write *write)
{
    return !comparison_same_spec(write->object.resource->adapter, write->object.body, write->old);
}

/* Defaults that have changed since must not turn a hold, say, into an edit of the spec. */
static int prepare(void *context, struct write *write, struct error *error)
{
    struct jobs *jobs = context;
    const struct adapter *adapter = write->object.resource->adapter;
    json_t *manifest = write->object.body;
    if (!adapter || (!changes_spec(write) &&
                     tree_equal(tree_get(manifest, "metadata", "labels", LABEL_QUEUE),
                                tree_get(write->old, "metadata", "labels", LABEL_QUEUE))))
        return 0;
    json_auto_t *defaults = objects_list(jobs->objects, resource_by_kind(NULL, "JobDefaults"),
                                         object_namespace(manifest), error);
    return defaults ? submit_apply_defaults(adapter, manifest, defaults, error) : -1;
}

/* The state of the job that is being written. */
static enum job_state state_of(const struct jobs *jobs, const struct write *write)
{
    const struct object *object = &write->object;
    if (write->old && object->id)
        return jobs_state(jobs,
                          &(struct object){object->id, object->resource, (json_t *)write->old});
    const json_t *imported = write->request->imported;
    enum job_state state =
        imported ? adapter_observe(object->resource->adapter, imported).state : JOB_PENDING;
    return job_state_is_finished(state) ? state : JOB_PENDING;
}

static int admit(void *context, struct write *write, struct error *error)
{
    const struct adapter *adapter = write->object.resource->adapter;
    /* An importer holds back the edits that must wait. */
    if (!adapter || !write->old || write->request->imported)
        return 0;
    return job_admit_edit(adapter, write->object.body, write->old, state_of(context, write),
                          write->findings, error);
}

static void free_sizing(void *sizing)
{
    sizing_release(sizing);
    free(sizing);
}

static void warn_if_hopeless(struct jobs *jobs, const struct sizing *sizing,
                             struct findings *findings)
{
    SCOPED_FREE char *summary = NULL;
    if (scheduler_shape_is_hopeless(jobs->scheduler, &sizing->shape, sizing->gate, clock_steady(),
                                    &summary))
        findings_warn(findings, "the job will wait: %s", summary);
}

static void warn_of_budget(struct jobs *jobs, const struct sizing *sizing,
                           struct findings *findings)
{
    SCOPED_FREE char *warning =
        sizing->gate ? NULL : scheduler_warn_of_budget(jobs->scheduler, &sizing->shape);
    if (warning)
        findings_warn(findings, "%s", warning);
}

/* A job of the same name is most likely the same work, writing to the same place. */
static void warn_of_namesake(struct jobs *jobs, const json_t *manifest, struct findings *findings)
{
    const struct attempt *attempt = attempt_index_next_stranded(jobs->attempts, "");
    for (int count = 0; attempt && count < MOST_STRANDED_COMPARED; count++) {
        const struct attempt_row *row = &attempt->row;
        if (text_equal(row->name, object_name(manifest)) &&
            text_equal(row->namespace, object_namespace(manifest))) {
            const struct pod_status *pod = pod_tally_find_stranded(row);
            findings_warn(
                findings,
                "pod %s of an earlier job of this name may still be running on node %s, which "
                "cluster %s has lost; this job does not wait for it",
                pod->name, pod->node, row->cluster);
            return;
        }
        attempt = attempt_index_next_stranded(jobs->attempts, row->id);
    }
}

/* What the job refers to may be on its way, but a job at odds with it is refused. */
static int check_spec(struct jobs *jobs, const struct write *write, struct error *error)
{
    const struct sizing *sizing = write->note;
    if (sizing->gate && sizing->fault.kind != ERROR_NOT_FOUND) {
        *error = sizing->fault;
        return -1;
    }
    if (adapter_check_runnable(write->object.resource->adapter, write->object.body, error) < 0)
        return -1;
    return carry_over_check_edit(jobs, write, error);
}

/* Leaves the sizing of an unfinished job in the note. */
static int check_job(struct jobs *jobs, struct write *write, struct error *error)
{
    const json_t *manifest = write->object.body;
    if (job_state_is_finished(state_of(jobs, write))) {
        if (is_held(manifest) && !is_held(write->old))
            findings_warn(write->findings, "the job has finished, so holding it has no effect");
        return 0;
    }
    write->note = memory_allocate(sizeof(struct sizing));
    write->free_note = free_sizing;
    if (sizing_work_out(jobs, manifest, write->note, error) < 0)
        return -1;
    if (write->request->imported)
        return 0;
    /* An edit that leaves the spec alone, such as a hold, is always let through. */
    if (changes_spec(write) && check_spec(jobs, write, error) < 0)
        return -1;
    if (write->old)
        return 0;
    warn_if_hopeless(jobs, write->note, write->findings);
    warn_of_budget(jobs, write->note, write->findings);
    warn_of_namesake(jobs, manifest, write->findings);
    return 0;
}

static int check(void *context, struct write *write, struct error *error)
{
    struct jobs *jobs = context;
    const struct write_request *request = write->request;
    if (store_check(jobs->store, error) < 0)
        return -1;
    if (!write->object.resource->adapter)
        return 0;
    if (request->verb != WRITE_DELETE && check_job(jobs, write, error) < 0)
        return -1;
    if (!request->dry_run) {
        struct job_change change = stream_change_of_origin(&write->object, NULL);
        stream_prepare(jobs->stream, &change);
    }
    return 0;
}

static int record(struct jobs *jobs, const struct write *write, const struct job *job,
                  struct error *error)
{
    struct job_change change = stream_change_of_origin(&write->object, job);
    change.type = write->request->verb == WRITE_DELETE ? JOB_REMOVED
                  : write->old                         ? JOB_EDITED
                                                       : JOB_ADDED;
    return stream_record(jobs->stream, &change, error);
}

/* An attached cluster may show the job as placed, by a manager that has since lost its data. */
static char *find_awaited_cluster(const json_t *imported)
{
    const char *name = tree_string(imported, "metadata", "annotations", ANNOTATION_CLUSTER);
    return *name ? text_copy(name) : NULL;
}

/* The cluster dates a job to the second, and by a clock of its own. */
static int64_t find_start_of_wait(const json_t *imported)
{
    int64_t date = 0;
    bool is_old = clock_parse(tree_string(imported, "metadata", "creationTimestamp"), &date) &&
                  tree_get(imported, "status", "conditions") && date < clock_now();
    return is_old ? clock_instant_of(date) : clock_steady();
}

static int add_job(struct jobs *jobs, const struct write *write, struct error *error)
{
    if (!write->note)
        return record(jobs, write, NULL, error);
    bool hold = is_held(write->object.body);
    struct job_row row = {.id = write->object.id,
                          .origin_id = write->object.id,
                          .life = {.state = hold ? JOB_HELD : JOB_PENDING,
                                   .hold = hold,
                                   .since = find_start_of_wait(write->request->imported)},
                          .awaited_cluster = find_awaited_cluster(write->request->imported)};
    row.submitted_at = row.life.since;
    loader_note(jobs->loader, row.id, NULL);
    SCOPED(roster_close) struct job *job = roster_add(jobs->roster, &row);
    if (sizing_apply(job, write->note, error) < 0 || roster_save(job, error) < 0)
        return -1;
    return record(jobs, write, job, error);
}

static int follow_recovery_limit(struct jobs *jobs, const struct job *job, const json_t *manifest,
                                 struct error *error)
{
    int64_t left = job_recovery_limit(manifest) - job->row.life.recoveries;
    if (!job->attempt || job->attempt->row.life.recoveries_left == left)
        return 0;
    job->attempt->row.life.recoveries_left = left;
    return attempt_table_update(jobs->store, &job->attempt->row, error);
}

static int edit_job(struct jobs *jobs, const struct write *write, struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    if (roster_open(jobs->roster, write->object.id, &job, error) < 0)
        return -1;
    if (!job)
        return record(jobs, write, NULL, error);
    loader_note(jobs->loader, job->row.id, job->attempt);
    bool hold = is_held(write->object.body);
    /* What clusters said of the old spec does not hold for the new, and a resume asks afresh. */
    if (job->row.avoidance_count && (changes_spec(write) || (job->row.life.hold && !hold))) {
        job_row_forget_avoidances(&job->row);
        roster_dequeue(job);
    }
    if (sizing_apply(job, write->note, error) < 0 || roster_save(job, error) < 0 ||
        follow_recovery_limit(jobs, job, write->object.body, error) < 0 ||
        record(jobs, write, job, error) < 0)
        return -1;
    if (hold == job->row.life.hold)
        return 0;
    const struct transition transition = {.event = {.type = EVENT_HOLD, .hold = hold},
                                          .origin = &write->object};
    return transition_apply(jobs, job, job->attempt, &transition, error);
}

/* An attempt that has been removed needs no more orders, unless the job's claims are to go. */
static int delete_attempt(struct jobs *jobs, const char *id, struct error *error)
{
    SCOPED(attempt_index_close) struct attempt *attempt = NULL;
    if (attempt_index_open(jobs->attempts, id, &attempt, error) < 0)
        return -1;
    if (!attempt)
        return 0;
    const struct transition transition = {
        .event = {.type = EVENT_DELETE, .leaves_claims = attempt->row.placement.claims_owner}};
    if (attempt->row.life.order == ORDER_NONE && !transition.event.leaves_claims)
        return 0;
    return transition_apply(jobs, NULL, attempt, &transition, error);
}

static int delete_job(struct jobs *jobs, const struct write *write, struct error *error)
{
    int64_t id = write->object.id;
    SCOPED(roster_close) struct job *job = NULL;
    SCOPED(attempt_ids_release) struct attempt_ids ids = {0};
    if (roster_open(jobs->roster, id, &job, error) < 0)
        return -1;
    if (job)
        loader_note(jobs->loader, id, job->attempt);
    if ((job && roster_retire(job, error) < 0) || record(jobs, write, job, error) < 0 ||
        log_tail_table_delete(jobs->store, id, error) < 0 ||
        attempt_table_of_job(jobs->store, id, &ids, error) < 0)
        return -1;
    for (size_t index = 0; index < ids.count; index++)
        if (delete_attempt(jobs, ids.items[index], error) < 0)
            return -1;
    return ids.count ? attempt_table_delete_removed(jobs->store, id, error) : 0;
}

static int stored(void *context, struct write *write, struct error *error)
{
    if (!write->object.resource->adapter)
        return 0;
    if (write->request->verb == WRITE_DELETE)
        return delete_job(context, write, error);
    return write->old ? edit_job(context, write, error) : add_job(context, write, error);
}

struct write_hook writes_hook(struct jobs *jobs)
{
    return (struct write_hook){jobs, prepare, admit, check, .stored = stored};
}
