#include "manager/dispatch/job_kinds.h"

#include "common/base/text.h"
#include "manager/dispatch/shapes.h"
#include "manager/store/attempt_table.h"

#define JOB_KINDS "jobkinds.ferry.dev"

bool job_kinds_cover(const struct resource *resource)
{
    return text_equal(resource->key, JOB_KINDS);
}

/* The definitions that are registered now. New reference. */
static json_t *list_definitions(void)
{
    json_t *definitions = json_array();
    for (size_t index = 0; index < adapter_count(); index++)
        if (adapter_definition(adapter_at(index)))
            json_array_append_new(definitions,
                                  json_deep_copy(adapter_definition(adapter_at(index))));
    return definitions;
}

int job_kinds_load(struct dispatch *dispatch, struct error *error)
{
    json_auto_t *stored = objects_list(dispatch->objects, resource_by_key(JOB_KINDS), NULL, error);
    if (!stored)
        return -1;
    json_auto_t *former = list_definitions();
    TREE_EACH_ITEM (definition, former)
        adapter_unregister(object_name(definition));
    int result = 0;
    TREE_EACH_ITEM (definition, stored)
        if (!adapter_register(definition, error))
            result = -1;
    resource_follow_adapters();
    fleet_set_kinds(dispatch->fleet, list_definitions());
    return result;
}

static bool note_found(void *found, const struct objects_row *row)
{
    *(char **)found = text_format("%s/%s", row->namespace, row->name);
    return false;
}

/* An agent that restarts can stop or remove only the mirrors whose kind it is told of. */
static int check_no_attempts(struct dispatch *dispatch, const struct adapter *adapter,
                             struct error *error)
{
    json_auto_t *ids = attempt_table_owed(dispatch->store, NULL, error);
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    TREE_EACH_ITEM (id, ids) {
        if (attempt_table_find(dispatch->store, tree_as_string(id), &attempt, error) < 0)
            return -1;
        if (adapter_find(attempt.api_version, attempt.kind) == adapter)
            return error_set(error, ERROR_CONFLICT,
                             "cluster %s is still removing the %s %s/%s; try again when it has",
                             attempt.cluster, attempt.kind, attempt.namespace, attempt.name);
    }
    return ids ? 0 : -1;
}

static int check_removal(struct dispatch *dispatch, const struct resource *jobs,
                         struct error *error)
{
    SCOPED_FREE char *found = NULL;
    if (objects_scan(dispatch->objects, &(struct objects_query){.resource = jobs}, note_found,
                     (void *)&found, error) < 0)
        return -1;
    if (found)
        return error_set(error, ERROR_CONFLICT, "there are still %s, such as %s; delete them first",
                         jobs->key, found);
    return check_no_attempts(dispatch, jobs->adapter, error);
}

static bool has_unfinished(const struct dispatch *dispatch, const struct adapter_kind *kind)
{
    SCOPED_FREE char *name = text_format("%s/%s", kind->api_version, kind->kind);
    MAP_EACH (struct shape, shape, dispatch->shapes)
        if (text_equal(tree_string(shape->body, "kind"), name))
            return true;
    return false;
}

int job_kinds_check(struct dispatch *dispatch, const struct write *write, struct error *error)
{
    /* The signs of an end are not among these, so that a job which a wrong one holds can end. */
    static const char *const fixed[] = {"podSets", "suspend", "managedBy", "activeDeadlineSeconds"};
    const struct resource *jobs = write->old ? resource_by_key(object_name(write->old)) : NULL;
    if (!jobs || !jobs->adapter)
        return 0;
    if (write->request->verb == WRITE_DELETE)
        return check_removal(dispatch, jobs, error);
    for (size_t index = 0; index < COUNT_OF(fixed); index++) {
        SCOPED_FREE char *path = text_format("spec.%s", fixed[index]);
        if (!tree_equal(tree_get(write->old, "spec", fixed[index]),
                        tree_get(write->object.body, "spec", fixed[index])) &&
            has_unfinished(dispatch, adapter_kind(jobs->adapter)))
            return error_field(error, path, "cannot change while there are unfinished %s",
                               jobs->key);
    }
    return 0;
}
