#include "manager/jobs/carry_over.h"

#include "adapters/finished_work.h"
#include "adapters/storage.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/parts.h"
#include "manager/store/work_table.h"

/* New reference. */
static json_t *read_mirror(struct store *store, const struct attempt_row *attempt,
                           struct error *error)
{
    SCOPED(buffer_release) struct buffer payload = {0};
    if (payload_table_read(store, attempt->job_id, &payload, error) < 0)
        return NULL;
    json_t *mirror = run_payload_mirror(payload.bytes, payload.length);
    if (!mirror)
        error_record(error, ERROR_INTERNAL, "the database is damaged: attempt %s has no mirror",
                     attempt->id);
    return mirror;
}

static const json_t *work_on(const json_t *by_cluster, const char *cluster)
{
    const json_t *work = tree_get(by_cluster, cluster);
    return work ? work : tree_get(by_cluster, WORK_ANYWHERE);
}

/* A later stage reads what an earlier one wrote. On a plain machine, it may have written anywhere.
 */
static bool is_work_local(const struct cluster_facts *cluster, const struct adapter *adapter,
                          const json_t *mirror)
{
    return finished_work_has_stages(adapter) &&
           (text_equal(cluster->description.backend, "process") ||
            storage_is_used(adapter, mirror));
}

/* This and the next return 1 if the attempt's cluster has what the job stored. */
static int note_work(struct jobs *jobs, const struct adapter *adapter,
                     const struct attempt_row *attempt, const struct attempt_report *report,
                     struct error *error)
{
    bool may_show = finished_work_may_show(adapter, report->status, &report->pods);
    if (!may_show && !finished_work_has_stages(adapter))
        return 0;
    json_auto_t *by_cluster = work_table_read(jobs->store, attempt->job_id, error);
    if (!by_cluster)
        return -1;
    const json_t *known = work_on(by_cluster, attempt->cluster);
    if (!may_show && json_object_size(known) == 0)
        return 0;
    json_auto_t *mirror = read_mirror(jobs->store, attempt, error);
    if (!mirror)
        return -1;
    json_auto_t *status_before = tree_parse_stored_text(attempt->status);
    json_auto_t *work =
        finished_work_was_undone(adapter, status_before, report->status)
            ? json_object()
            : finished_work_gather(adapter, mirror, known, report->status, &report->pods);
    if (tree_equal(work, known))
        return 0;
    bool is_local = is_work_local(jobs_cluster(jobs, attempt->cluster), adapter, mirror);
    const char *where = is_local ? attempt->cluster : WORK_ANYWHERE;
    return work_table_save(jobs->store, attempt->job_id, where, work, error) < 0 ? -1 : is_local;
}

static int note_volumes(struct jobs *jobs, const struct adapter *adapter,
                        const struct attempt_row *attempt, const struct attempt_report *report,
                        struct error *error)
{
    if (!report->quiet || attempt->life.started_at == CLOCK_NEVER)
        return 0;
    json_auto_t *mirror = read_mirror(jobs->store, attempt, error);
    return mirror ? storage_is_used(adapter, mirror) : -1;
}

int carry_over_note(struct jobs *jobs, struct attempt *attempt, const struct attempt_report *report,
                    struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    const struct adapter *adapter = adapter_find(row->api_version, row->kind);
    /* A failure that turns out to be a node's is followed by another attempt. */
    if (report->state == JOB_SUCCEEDED)
        return 0;
    if (report->output_lost) {
        json_auto_t *nothing = json_object();
        return work_table_save(jobs->store, row->job_id, row->cluster, nothing, error);
    }
    int is_home = note_work(jobs, adapter, row, report, error);
    if (is_home == 0)
        is_home = note_volumes(jobs, adapter, row, report, error);
    struct job_row *job = &attempt->job->row;
    if (is_home <= 0 || text_equal(job->home, row->cluster))
        return is_home < 0 ? -1 : 0;
    text_store(job->home, sizeof job->home, row->cluster);
    return 1;
}

int carry_over_apply(struct jobs *jobs, const struct job *job, const struct object *origin,
                     json_t *mirror, struct placement *placement, struct error *error)
{
    const struct adapter *adapter = origin->resource->adapter;
    const json_t *metadata = tree_get(origin->body, "metadata");
    json_auto_t *names = storage_name_passing_claims(adapter, mirror);
    if (names)
        text_replace(&placement->claims_owner, tree_string(metadata, "uid"));
    if (job->row.life.attempts == 0 ||
        !jobs_cluster(jobs, placement->cluster)->description.skips_finished_work ||
        text_equal(tree_string(metadata, "annotations", ANNOTATION_RERUN_FINISHED), "true"))
        return 0;
    json_auto_t *by_cluster = work_table_read(jobs->store, job->row.id, error);
    if (!by_cluster)
        return -1;
    const json_t *work = work_on(by_cluster, placement->cluster);
    placement->skipped_pods = work ? finished_work_skip(adapter, mirror, work) : 0;
    return 0;
}

int carry_over_check_edit(struct jobs *jobs, const struct write *write, struct error *error)
{
    const struct adapter *adapter = write->object.resource->adapter;
    if (!write->old)
        return 0;
    json_auto_t *before = storage_name_passing_claims(adapter, write->old);
    json_auto_t *after = storage_name_passing_claims(adapter, write->object.body);
    TREE_EACH_ITEM (name, before) {
        if (tree_contains_string(after, tree_as_string(name)))
            continue;
        SCOPED(attempt_row_release) struct attempt_row last = {0};
        int was_placed = attempt_table_find_number(jobs->store, write->object.id, -1, &last, error);
        if (was_placed <= 0)
            return was_placed;
        return error_field(error, "spec",
                           "the claim %s was made to go with the job, and that cannot be changed; "
                           "to keep it, remove its ownerReferences on the worker",
                           tree_as_string(name));
    }
    return 0;
}
