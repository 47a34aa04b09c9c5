#include "manager/dispatch/carry_over.h"

#include "adapters/finished_work.h"
#include "adapters/storage.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/attempt_pods.h"
#include "manager/dispatch/clusters.h"
#include "manager/store/work_table.h"

/* New reference. */
static json_t *read_mirror(struct store *store, const struct attempt_row *attempt,
                           struct error *error)
{
    SCOPED(buffer_release) struct buffer text = {0};
    if (attempt_table_read_payload(store, attempt->id, &text, error) < 0)
        return NULL;
    json_auto_t *payload = tree_parse_stored(buffer_text(&text), text.length);
    if (!tree_get(payload, "mirror"))
        error_record(error, ERROR_INTERNAL, "the database is damaged: attempt %s has no mirror",
                     attempt->id);
    return json_incref(tree_get(payload, "mirror"));
}

static const json_t *work_on(const json_t *by_cluster, const char *cluster)
{
    const json_t *work = tree_get(by_cluster, cluster);
    return work ? work : tree_get(by_cluster, WORK_ANYWHERE);
}

/* A later stage reads what an earlier one wrote. On a plain machine, it may have written anywhere.
 */
static bool is_work_local(struct dispatch *dispatch, const struct record *record,
                          const json_t *mirror)
{
    const struct adapter *adapter = record->origin.resource->adapter;
    const json_t *description = cluster_get(dispatch, record->attempt.cluster)->description;
    return finished_work_has_stages(adapter) &&
           (text_equal(tree_string(description, "backend"), "process") ||
            storage_is_used(adapter, mirror));
}

static void set_home(struct record *record)
{
    text_store(record->job.home, sizeof record->job.home, record->attempt.cluster);
}

static int note_work(struct dispatch *dispatch, struct record *record, const json_t *report,
                     struct error *error)
{
    const struct adapter *adapter = record->origin.resource->adapter;
    const json_t *status = tree_get(report, "status");
    const json_t *pods = attempt_pods_listed(report);
    bool may_show = finished_work_may_show(adapter, status, pods);
    if (!may_show && !finished_work_has_stages(adapter))
        return 0;
    json_auto_t *by_cluster = work_table_read(dispatch->store, record->job.id, error);
    if (!by_cluster)
        return -1;
    const json_t *known = work_on(by_cluster, record->attempt.cluster);
    if (!may_show && json_object_size(known) == 0)
        return 0;
    json_auto_t *mirror = read_mirror(dispatch->store, &record->attempt, error);
    if (!mirror)
        return -1;
    json_auto_t *work = finished_work_was_undone(adapter, record->attempt.status, status)
                            ? json_object()
                            : finished_work_gather(adapter, mirror, known, status, pods);
    if (tree_equal(work, known))
        return 0;
    bool is_local = is_work_local(dispatch, record, mirror);
    if (is_local)
        set_home(record);
    return work_table_save(dispatch->store, record->job.id,
                           is_local ? record->attempt.cluster : WORK_ANYWHERE, work, error);
}

int carry_over_note(struct dispatch *dispatch, struct record *record, const json_t *report,
                    struct error *error)
{
    enum job_state state = JOB_PLACED;
    job_state_parse(tree_string(report, "state"), &state);
    if (!record->has_job || job_state_is_finished(state))
        return 0;
    if (tree_is_true(report, "outputLost")) {
        json_auto_t *nothing = json_object();
        return work_table_save(dispatch->store, record->job.id, record->attempt.cluster, nothing,
                               error);
    }
    if (note_work(dispatch, record, report, error) < 0)
        return -1;
    if (!tree_is_true(report, "quiet") || record->attempt.life.started_at == CLOCK_NEVER)
        return 0;
    json_auto_t *mirror = read_mirror(dispatch->store, &record->attempt, error);
    if (mirror && storage_is_used(record->origin.resource->adapter, mirror))
        set_home(record);
    return mirror ? 0 : -1;
}

int carry_over_apply(struct dispatch *dispatch, const struct record *record, json_t *mirror,
                     json_t *placement, struct error *error)
{
    const struct adapter *adapter = record->origin.resource->adapter;
    const json_t *metadata = tree_get(record->origin.body, "metadata");
    const char *cluster = tree_string(placement, "cluster");
    json_auto_t *names = storage_name_passing_claims(adapter, mirror);
    if (names)
        tree_set_string(placement, tree_string(metadata, "uid"), "claims", "uid");
    if (record->job.life.attempts == 0 ||
        !tree_is_true(cluster_get(dispatch, cluster)->description, "skipsFinishedWork") ||
        text_equal(tree_string(metadata, "annotations", ANNOTATION_RERUN_FINISHED), "true"))
        return 0;
    json_auto_t *by_cluster = work_table_read(dispatch->store, record->job.id, error);
    if (!by_cluster)
        return -1;
    const json_t *work = work_on(by_cluster, cluster);
    int64_t skipped = work ? finished_work_skip(adapter, mirror, work) : 0;
    tree_set(placement, skipped > 0 ? json_integer(skipped) : NULL, "skipped");
    return 0;
}

int carry_over_check_edit(struct dispatch *dispatch, const struct write *write, struct error *error)
{
    const struct adapter *adapter = write->object.resource->adapter;
    json_auto_t *before = storage_name_passing_claims(adapter, write->old);
    json_auto_t *after = storage_name_passing_claims(adapter, write->object.body);
    TREE_EACH_ITEM (name, before) {
        if (tree_contains_string(after, tree_as_string(name)))
            continue;
        json_auto_t *attempts = attempt_table_of_job(dispatch->store, write->object.id, error);
        if (json_array_size(attempts) == 0)
            return attempts ? 0 : -1;
        return error_field(error, "spec",
                           "the claim %s was made to go with the job, and that cannot be changed; "
                           "to keep it, remove its ownerReferences on the worker",
                           tree_as_string(name));
    }
    return 0;
}

bool carry_over_has_claims(const struct attempt_row *attempt)
{
    return tree_get(attempt->placement, "claims") != NULL;
}

int carry_over_add_claims(struct dispatch *dispatch, const struct attempt_row *attempt,
                          json_t *order, struct error *error)
{
    if (!carry_over_has_claims(attempt))
        return 0;
    SCOPED(object_release) struct object origin = {0};
    int found = objects_find_id(dispatch->objects, attempt->job_id, &origin, error);
    if (found == 0)
        tree_set(order, json_incref(tree_get(attempt->placement, "claims")), "claims");
    return found < 0 ? -1 : 0;
}
