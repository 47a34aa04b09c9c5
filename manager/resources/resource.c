/* The table of rows, and looking things up in it. */
#include <string.h>

#include "common/base/text.h"
#include "manager/resources/adapter_rows.h"
#include "manager/resources/behavior.h"

static const struct resource *const fixed_rows[] = {
    &namespace_resource,
    &event_resource,
    &limit_range_resource,
    &config_map_resource,
    &secret_resource,
    &priority_class_resource,
    &resource_flavor_resource,
    &cluster_queue_resource,
    &cohort_resource,
    &local_queue_resource,
    &workload_priority_class_resource,
    &admission_check_resource,
    &multikueue_config_resource,
    &multikueue_cluster_resource,
    &topology_resource,
    &worker_cluster_resource,
    &cluster_set_resource,
    &reservation_resource,
};

static struct {
    const struct resource **rows;
    size_t count;
    size_t capacity;
    size_t permanent_count; /* the kinds that JobKinds define come after these */
} table;

static void append_row(const struct resource *row)
{
    table.rows = memory_reserve(table.rows, &table.capacity, table.count + 1, sizeof(void *));
    table.rows[table.count++] = row;
}

static void append_job_rows(bool defined_at_run_time)
{
    const struct adapter *adapter;
    for (size_t i = 0; (adapter = adapter_at(i)); i++)
        if ((adapter_definition(adapter) != NULL) == defined_at_run_time)
            append_row(adapter_rows_for_job(adapter));
}

void resource_follow_adapters(void)
{
    if (table.count == 0) {
        append_job_rows(false);
        for (size_t i = 0; i < COUNT_OF(fixed_rows); i++)
            append_row(fixed_rows[i]);
        for (size_t i = 0; auxiliary_kind_at(i); i++)
            append_row(adapter_rows_make_auxiliary(auxiliary_kind_at(i)));
        table.permanent_count = table.count;
    }
    table.count = table.permanent_count;
    append_job_rows(true);
}

size_t resource_count(void)
{
    if (table.count == 0)
        resource_follow_adapters();
    return table.count;
}

const struct resource *resource_at(size_t index)
{
    return index < resource_count() ? table.rows[index] : NULL;
}

static bool serves(const struct resource *row, const char *version)
{
    for (const char *const *served = row->versions; *served; served++)
        if (!version || text_equal(*served, version))
            return true;
    return false;
}

static bool serves_api_version(const struct resource *row, const char *api_version)
{
    size_t length = strlen(row->group);
    if (!api_version || length == 0)
        return serves(row, api_version);
    return text_starts_with(api_version, row->group) && api_version[length] == '/' &&
           serves(row, api_version + length + 1);
}

const struct resource *resource_derived_at(size_t index)
{
    static const struct resource *const rows[] = {&pod_resource, &workload_resource};
    return index < COUNT_OF(rows) ? rows[index] : NULL;
}

static const struct resource *find_among(const struct resource *(*row_at)(size_t index),
                                         const char *group, const char *version, const char *plural)
{
    const struct resource *row;
    for (size_t i = 0; (row = row_at(i)); i++)
        if (text_equal(row->plural, plural) && text_equal(row->group, group) &&
            serves(row, version))
            break;
    return row;
}

const struct resource *resource_find(const char *group, const char *version, const char *plural)
{
    const struct resource *stored = find_among(resource_at, group, version, plural);
    return stored ? stored : find_among(resource_derived_at, group, version, plural);
}

const struct resource *resource_by_key(const char *key)
{
    const struct resource *row;
    for (size_t i = 0; (row = resource_at(i)); i++)
        if (text_equal(row->key, key))
            break;
    return row;
}

const struct resource *resource_by_kind(const char *api_version, const char *kind)
{
    const struct resource *row;
    for (size_t i = 0; (row = resource_at(i)); i++)
        if (text_equal(row->kind, kind) && serves_api_version(row, api_version))
            break;
    return row;
}

json_t *resource_columns(const struct resource *resource)
{
    return columns_define(resource->behavior->columns);
}

json_t *resource_cells(const struct resource *resource, const json_t *object, int64_t now)
{
    return columns_fill(resource->behavior->columns, object, now);
}
