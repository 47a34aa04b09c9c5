#include "manager/dispatch/writes.h"

#include "adapters/comparison.h"
#include "adapters/submit.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/dispatch/carry_over.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/job_kinds.h"
#include "manager/dispatch/needs.h"
#include "manager/dispatch/shapes.h"
#include "manager/dispatch/transition.h"
#include "manager/store/log_tail_table.h"

static bool is_worker_cluster(const struct resource *resource)
{
    return text_equal(resource->key, "workerclusters.ferry.dev");
}

static bool is_configuration(const struct resource *resource)
{
    return !resource->adapter && (*resource->group || text_equal(resource->key, "namespaces"));
}

static bool is_held(const json_t *job)
{
    return text_equal(tree_string(job, "metadata", "annotations", ANNOTATION_HOLD), "true");
}

static bool changes_spec(const struct write *write)
{
    return !comparison_same_spec(write->object.resource->adapter, write->object.body, write->old);
}

/* Defaults that have changed since must not turn a hold, say, into an edit of the spec. */
static int prepare(void *context, struct write *write, struct error *error)
{
    struct dispatch *dispatch = context;
    const struct adapter *adapter = write->object.resource->adapter;
    json_t *job = write->object.body;
    if (!adapter || (!changes_spec(write) &&
                     tree_equal(tree_get(job, "metadata", "labels", LABEL_QUEUE),
                                tree_get(write->old, "metadata", "labels", LABEL_QUEUE))))
        return 0;
    json_auto_t *defaults = objects_list(dispatch->objects, resource_by_kind(NULL, "JobDefaults"),
                                         object_namespace(job), error);
    return defaults ? submit_apply_defaults(adapter, job, defaults, error) : -1;
}

/* Leaves the job's shape in the note. */
static int check_job(struct dispatch *dispatch, struct write *write, struct error *error)
{
    const json_t *job = write->object.body;
    enum job_state state = job_state_of(job);
    if (job_state_is_finished(state)) {
        if (is_held(job) && !is_held(write->old))
            findings_warn(write->findings, "the job has finished, so holding it has no effect");
        return 0;
    }
    write->note = shape_describe(dispatch, job, error);
    if (!write->note)
        return -1;
    /* What the job refers to may be on its way, but a job at odds with it is refused. An edit that
     * leaves the spec alone, such as a hold, is always let through. */
    if (write->request->imported)
        return 0;
    if (changes_spec(write) &&
        ((*error->message && error->kind != ERROR_NOT_FOUND) ||
         adapter_check_runnable(write->object.resource->adapter, job, error) < 0 ||
         carry_over_check_edit(dispatch, write, error) < 0))
        return -1;
    if (!write->old)
        shape_warn_if_hopeless(dispatch, write->note, write->findings);
    return 0;
}

static int check(void *context, struct write *write, struct error *error)
{
    struct dispatch *dispatch = context;
    const struct resource *resource = write->object.resource;
    if (dispatch_check_loaded(dispatch, error) < 0)
        return -1;
    /* A review has no namespace, and like a dry run it stores nothing. */
    if (resource->adapter && write->request->namespace && !write->request->dry_run)
        dispatch_foretell(dispatch, resource, write->request->namespace,
                          object_name(write->object.body));
    if (job_kinds_cover(resource))
        return job_kinds_check(dispatch, write, error);
    if (write->request->verb == WRITE_DELETE)
        return is_worker_cluster(resource) ? cluster_check_removal(dispatch, write->old, error) : 0;
    return resource->adapter ? check_job(dispatch, write, error) : 0;
}

static int add_job(struct dispatch *dispatch, const struct write *write, struct error *error)
{
    struct job_row job = {.id = write->object.id,
                          .life = {.state = job_state_of(write->object.body),
                                   .hold = is_held(write->object.body),
                                   .since = clock_steady()}};
    if (job_state_is_finished(job.life.state))
        return 0;
    dispatch->adoption_due |= write->request->imported != NULL;
    return record_set_shape(dispatch, &job, write->note, error);
}

static int edit_job(struct dispatch *dispatch, const struct write *write, struct error *error)
{
    SCOPED(record_release) struct record record = {.origin = write->object};
    json_incref(record.origin.body);
    if (record_load_job(dispatch, write->object.id, &record, error) < 0)
        return -1;
    if (!record.has_job)
        return 0;
    /* What clusters said of the old spec does not hold for the new, and a resume asks afresh. */
    if (changes_spec(write) || (record.job.life.hold && !is_held(write->object.body)))
        json_decref(TAKE(record.job.avoided));
    struct transition hold = {.event = {.type = EVENT_HOLD, .hold = is_held(write->object.body)}};
    if (record_set_shape(dispatch, &record.job, write->note, error) < 0)
        return -1;
    return hold.event.hold == record.job.life.hold
               ? 0
               : transition_apply(dispatch, &record, &hold, error);
}

/* An attempt that has been removed needs no more orders, unless the job's claims are to go. */
static int delete_attempt(struct dispatch *dispatch, const char *id, struct error *error)
{
    SCOPED(record_release) struct record record = {0};
    if (record_load_attempt(dispatch, id, &record, error) < 0)
        return -1;
    struct transition transition = {
        .event = {.type = EVENT_DELETE, .leaves_claims = carry_over_has_claims(&record.attempt)}};
    if (record.attempt.life.order == ORDER_NONE && !transition.event.leaves_claims)
        return 0;
    return transition_apply(dispatch, &record, &transition, error);
}

static int delete_job(struct dispatch *dispatch, int64_t id, struct error *error)
{
    struct job_row job = {0};
    int found = job_table_find(dispatch->store, id, &job, error);
    json_decref(TAKE(job.avoided));
    if (found < 0 || (found && record_retire(dispatch, &job, error) < 0) ||
        log_tail_table_delete(dispatch->store, id, error) < 0)
        return -1;
    json_auto_t *attempts = attempt_table_of_job(dispatch->store, id, error);
    if (!attempts)
        return -1;
    TREE_EACH_ITEM (attempt, attempts)
        if (delete_attempt(dispatch, tree_as_string(attempt), error) < 0)
            return -1;
    return attempt_table_delete_removed(dispatch->store, id, error);
}

static int set_configuration(struct dispatch *dispatch, const struct resource *resource,
                             const json_t *object, struct error *error)
{
    scheduler_set_object(dispatch->scheduler, object);
    return is_worker_cluster(resource) ? cluster_declare(dispatch, object, error) : 0;
}

static int stored(void *context, struct write *write, struct error *error)
{
    struct dispatch *dispatch = context;
    const struct object *object = &write->object;
    enum write_verb verb = write->request->verb;
    dispatch_wake(dispatch);
    if (object->resource->adapter && verb == WRITE_DELETE)
        return delete_job(dispatch, object->id, error);
    if (object->resource->adapter)
        return write->old ? edit_job(dispatch, write, error) : add_job(dispatch, write, error);
    if (job_kinds_cover(object->resource))
        return job_kinds_load(dispatch, error);
    if (needs_cover(object->resource))
        return needs_follow_write(dispatch, write, error);
    if (shape_depends_on(object->body))
        return record_reshape(dispatch, "namespace", object_namespace(object->body), error);
    if (!is_configuration(object->resource))
        return 0;
    if (verb != WRITE_DELETE)
        return set_configuration(dispatch, object->resource, object->body, error);
    scheduler_remove_object(dispatch->scheduler, object->body);
    return is_worker_cluster(object->resource)
               ? cluster_remove(dispatch, object_name(object->body), error)
               : 0;
}

struct write_hook writes_hook(struct dispatch *dispatch)
{
    return (struct write_hook){dispatch, prepare, check, stored};
}

int writes_load_configuration(struct dispatch *dispatch, struct error *error)
{
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (!is_configuration(resource))
            continue;
        json_auto_t *objects = objects_list(dispatch->objects, resource, NULL, error);
        if (!objects)
            return -1;
        TREE_EACH_ITEM (object, objects)
            if (set_configuration(dispatch, resource, object, error) < 0)
                return -1;
    }
    return 0;
}
