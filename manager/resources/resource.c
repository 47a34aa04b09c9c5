/* The table of rows, and looking things up in it. */
#include <string.h>

#include "common/marks.h"
#include "common/text.h"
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
    &job_defaults_resource,
};

static void write_job_state(struct buffer *text, const json_t *job)
{
    bool stale = tree_get(job, "metadata", "annotations", ANNOTATION_STALE_SINCE) != NULL;
    buffer_format(text, "%s%s", job_state_name(job_state_of(job)), stale ? ",Stale" : "");
}

static void write_job_queue(struct buffer *text, const json_t *label)
{
    buffer_append_text(text, *tree_as_string(label) ? tree_as_string(label) : DEFAULT_QUEUE);
}

static const struct column job_columns[] = {
    NAME_COLUMN,
    {"State", "Where the job is in its life", .write = write_job_state},
    {"Queue", "Its LocalQueue", TREE_PATH("metadata", "labels", LABEL_QUEUE),
     .write = write_job_queue},
    {"Cluster", "Where it was placed",
     .path = TREE_PATH("metadata", "annotations", ANNOTATION_CLUSTER)},
    AGE_COLUMN,
    {"Message", "Why it is in that state", TREE_PATH("metadata", "annotations", ANNOTATION_MESSAGE),
     .flags = COLUMN_WIDE},
    {0},
};

static const struct field job_fields[] = {{"spec", .type = FIELD_ANY}, {0}};
static const struct resource_behavior job_behavior = {.fields = job_fields, .columns = job_columns};

struct adapter_row {
    struct resource resource;
    const char *versions[2];
};

static struct {
    const struct resource **rows;
    size_t count;
    size_t capacity;
} table;

static void append_row(const struct resource *row)
{
    table.rows = memory_reserve(table.rows, &table.capacity, table.count + 1, sizeof(void *));
    table.rows[table.count++] = row;
}

static const struct resource *make_job_row(const struct adapter *adapter)
{
    const struct adapter_kind *kind = adapter_kind(adapter);
    struct adapter_row *row = memory_allocate(sizeof *row);
    row->versions[0] = kind->version;
    row->resource = (struct resource){
        .key = text_format("%s%s%s", kind->plural, *kind->group ? "." : "", kind->group),
        .group = kind->group,
        .versions = row->versions,
        .kind = kind->kind,
        .plural = kind->plural,
        .singular = kind->singular,
        .namespaced = true,
        .built_in = kind->built_in,
        .has_status = true,
        .adapter = adapter,
        .behavior = &job_behavior,
    };
    return &row->resource;
}

size_t resource_count(void)
{
    if (table.count > 0)
        return table.count;
    for (size_t i = 0; i < adapter_count(); i++)
        append_row(make_job_row(adapter_at(i)));
    for (size_t i = 0; i < COUNT_OF(fixed_rows); i++)
        append_row(fixed_rows[i]);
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

const struct resource *resource_find(const char *group, const char *version, const char *plural)
{
    const struct resource *row;
    for (size_t i = 0; (row = resource_at(i)); i++)
        if (text_equal(row->plural, plural) && text_equal(row->group, group) &&
            serves(row, version))
            break;
    return row;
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
