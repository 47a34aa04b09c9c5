#include "manager/jobs/job_kinds.h"

#include "common/base/text.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/shapes.h"

#define JOB_KINDS "jobkinds.ferry.dev"

bool job_kinds_cover(const struct resource *resource)
{
    return text_equal(resource->key, JOB_KINDS);
}

json_t *job_kinds_list(void)
{
    json_t *definitions = json_array();
    for (size_t index = 0; index < adapter_count(); index++)
        if (adapter_definition(adapter_at(index)))
            json_array_append_new(definitions,
                                  json_deep_copy(adapter_definition(adapter_at(index))));
    return definitions;
}

int job_kinds_load(struct objects *objects, struct error *error)
{
    json_auto_t *stored = objects_list(objects, resource_by_key(JOB_KINDS), NULL, error);
    if (!stored)
        return -1;
    json_auto_t *former = job_kinds_list();
    TREE_EACH_ITEM (definition, former)
        adapter_unregister(object_name(definition));
    int result = 0;
    TREE_EACH_ITEM (definition, stored)
        if (!adapter_register(definition, error))
            result = -1;
    resource_follow_adapters();
    return result;
}

static bool note_found(void *found, const struct objects_row *row)
{
    *(char **)found = text_format("%s/%s", row->namespace, row->name);
    return false;
}

/* An agent that restarts can stop or remove only the mirrors whose kind it is told of. */
static int check_no_attempts(struct jobs *jobs, const struct adapter_kind *kind,
                             struct error *error)
{
    for (const struct attempt *attempt = attempt_index_next_owed(jobs->attempts, NULL, ""); attempt;
         attempt = attempt_index_next_owed(jobs->attempts, NULL, attempt->row.id)) {
        const struct attempt_row *row = &attempt->row;
        if (text_equal(row->kind, kind->kind) && text_equal(row->api_version, kind->api_version))
            return error_set(error, ERROR_CONFLICT,
                             "cluster %s is still removing the %s %s/%s; try again when it has",
                             row->cluster, row->kind, row->namespace, row->name);
    }
    return 0;
}

static int check_removal(struct jobs *jobs, const struct resource *defined, struct error *error)
{
    SCOPED_FREE char *found = NULL;
    if (objects_scan(jobs->objects, &(struct objects_query){.resource = defined}, note_found,
                     (void *)&found, error) < 0)
        return -1;
    if (found)
        return error_set(error, ERROR_CONFLICT, "there are still %s, such as %s; delete them first",
                         defined->key, found);
    return check_no_attempts(jobs, adapter_kind(defined->adapter), error);
}

static bool has_unfinished(const struct jobs *jobs, const struct adapter_kind *kind)
{
    SCOPED_FREE char *name = text_format("%s/%s", kind->api_version, kind->kind);
    return shapes_have_kind(jobs->shapes, name);
}

int job_kinds_check(struct jobs *jobs, const struct write *write, struct error *error)
{
    /* The signs of an end are not among these, so that a job which a wrong one holds can end. */
    static const char *const fixed[] = {"podSets", "suspend", "managedBy", "activeDeadlineSeconds"};
    const struct resource *defined = write->old ? resource_by_key(object_name(write->old)) : NULL;
    if (!defined || !defined->adapter)
        return 0;
    if (write->request->verb == WRITE_DELETE)
        return check_removal(jobs, defined, error);
    for (size_t index = 0; index < COUNT_OF(fixed); index++) {
        SCOPED_FREE char *path = text_format("spec.%s", fixed[index]);
        if (!tree_equal(tree_get(write->old, "spec", fixed[index]),
                        tree_get(write->object.body, "spec", fixed[index])) &&
            has_unfinished(jobs, adapter_kind(defined->adapter)))
            return error_field(error, path, "cannot change while there are unfinished %s",
                               defined->key);
    }
    return 0;
}
