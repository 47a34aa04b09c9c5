#include "manager/api/filter.h"

#include <string.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/api/task.h"
#include "manager/metrics/metrics.h"

enum {
    STEP_ROWS = 1000,
    STEP_BYTES = 256 * 1024,
    DERIVED_BYTES = 2048 /* what a derived object counts as, since it has no text yet */
};

/* A misspelt path would match nothing, or with != everything, so only these are accepted. */
static const struct {
    const char *resource_key; /* NULL for every kind */
    const char *path;
} selectable[] = {
    {NULL, "metadata.name"},
    {NULL, "metadata.namespace"},
    {"namespaces", "status.phase"},
    {"pods", "spec.nodeName"},
    {"pods", "status.phase"},
    {"pods", "status.podIP"},
    {"events", "involvedObject.apiVersion"},
    {"events", "involvedObject.fieldPath"},
    {"events", "involvedObject.kind"},
    {"events", "involvedObject.name"},
    {"events", "involvedObject.namespace"},
    {"events", "involvedObject.resourceVersion"},
    {"events", "involvedObject.uid"},
    {"events", "reason"},
    {"events", "reportingComponent"},
    {"events", "type"},
};

struct walk {
    struct filter *filter;
    filter_visitor *visit;
    void *context;
    int64_t wanted;
    size_t rows;
    size_t bytes;
    double deadline; /* counted from the first row, so that slow set-up cannot stop all progress */
    struct buffer namespace;
    struct buffer name;
    bool stopped;
    bool failed;
};

static int check_field(const struct resource *resource, const char *path, struct error *error)
{
    SCOPED(buffer_release) struct buffer known = {0};
    for (size_t index = 0; index < COUNT_OF(selectable); index++) {
        const char *key = selectable[index].resource_key;
        if (key && !text_equal(key, resource->key))
            continue;
        if (text_equal(selectable[index].path, path))
            return 0;
        buffer_format(&known, "%s%s", known.length ? ", " : "", selectable[index].path);
    }
    return error_set(error, ERROR_BAD_REQUEST, "field label not supported: %s (%s have %s)", path,
                     resource->plural, buffer_text(&known));
}

static int read_fields(struct filter *filter, const char *text, struct error *error)
{
    filter->fields = selector_parse_fields(text, error);
    if (!filter->fields)
        return -1;
    TREE_EACH_ITEM (term, filter->fields) {
        const char *path = tree_string(term, "path");
        if (check_field(filter->resource, path, error) < 0)
            return -1;
        json_t **part =
            text_starts_with(path, "metadata.") ? &filter->key_fields : &filter->content_fields;
        *part = *part ? *part : json_array();
        json_array_append(*part, term);
    }
    /* The store can narrow by these. */
    if (!filter->name)
        filter->name = filter_field(filter, "metadata.name");
    if (!filter->namespace)
        filter->namespace = filter_field(filter, "metadata.namespace");
    return 0;
}

int filter_parse(struct filter *filter, const char *labels, const char *fields, struct error *error)
{
    if (!text_is_empty(labels) && !(filter->labels = selector_parse(labels, error)))
        return -1;
    return text_is_empty(fields) ? 0 : read_fields(filter, fields, error);
}

int filter_read(struct filter *filter, const struct call *call, struct error *error)
{
    filter->resource = call->resource;
    filter->namespace = call->namespace;
    filter->name = call->name;
    if (call->resource->derived)
        filter->interest =
            derived_interest_hold(call->api->derived, call->resource, call->namespace);
    return filter_parse(filter, http_query(call->request, "labelSelector"),
                        http_query(call->request, "fieldSelector"), error);
}

void filter_release(struct filter *filter)
{
    derived_interest_drop(filter->interest);
    json_decref(filter->labels);
    json_decref(filter->fields);
    json_decref(filter->key_fields);
    json_decref(filter->content_fields);
    free(filter->after_namespace);
    free(filter->after_name);
    *filter = (struct filter){0};
}

const char *filter_field(const struct filter *filter, const char *path)
{
    TREE_EACH_ITEM (term, filter->fields)
        if (text_equal(tree_string(term, "path"), path) &&
            text_equal(tree_string(term, "operator"), "="))
            return tree_string(term, "value");
    return NULL;
}

const char *filter_content_path(const struct resource *resource, size_t place)
{
    for (size_t index = 0; index < COUNT_OF(selectable); index++)
        if (text_equal(selectable[index].resource_key, resource->key) && place-- == 0)
            return selectable[index].path;
    return NULL;
}

const char *filter_content_value(const json_t *object, const char *path)
{
    SCOPED_FREE char *keys = text_copy(path);
    for (char *rest = keys; rest && object;)
        object = json_object_get(object, strsep(&rest, "."));
    return tree_as_string(object);
}

static bool matches_key(const struct filter *filter, const char *namespace, const char *name)
{
    if ((filter->namespace && !text_equal(filter->namespace, namespace)) ||
        (filter->name && !text_equal(filter->name, name)))
        return false;
    TREE_EACH_ITEM (term, filter->key_fields) {
        const char *value =
            text_equal(tree_string(term, "path"), "metadata.name") ? name : namespace;
        if (text_equal(value, tree_string(term, "value")) !=
            text_equal(tree_string(term, "operator"), "="))
            return false;
    }
    return true;
}

static bool matches_content(const struct filter *filter, const json_t *object)
{
    return selector_matches_fields(filter->content_fields, object) &&
           (!filter->labels ||
            selector_matches(filter->labels, tree_get(object, "metadata", "labels")));
}

bool filter_matches(const struct filter *filter, const json_t *object)
{
    return matches_key(filter, tree_string(object, "metadata", "namespace"),
                       tree_string(object, "metadata", "name")) &&
           matches_content(filter, object);
}

static bool matches_change(const struct filter *filter, struct series_change *change, bool before)
{
    return (!filter->labels ||
            selector_matches(filter->labels, series_change_labels(change, before))) &&
           (!filter->content_fields ||
            selector_matches_fields(filter->content_fields, series_change_fields(change, before)));
}

const char *filter_event_type(const struct filter *filter, struct series_change *change)
{
    static const char *const types[] = {
        [CHANGE_ADDED] = "ADDED", [CHANGE_MODIFIED] = "MODIFIED", [CHANGE_DELETED] = "DELETED"};
    if (change->resource != filter->resource ||
        !matches_key(filter, change->namespace, change->name))
        return NULL;
    bool matches = matches_change(filter, change, false);
    if (!change->may_differ || matches == matches_change(filter, change, true))
        return matches ? types[change->type] : NULL;
    return matches ? "ADDED" : "DELETED";
}

/* False if the walk is to stop before this row. */
static bool reach(struct walk *walk, const char *namespace, const char *name, size_t bytes)
{
    /* Stopping only on seeing one more row is how the walk knows that there is more. */
    double now = metrics_clock();
    if (walk->rows == 0)
        walk->deadline = now + TASK_STEP_SECONDS;
    walk->stopped = walk->wanted == 0 || walk->rows >= STEP_ROWS || walk->bytes >= STEP_BYTES ||
                    now > walk->deadline;
    if (walk->stopped)
        return false;
    walk->rows++;
    walk->bytes += bytes;
    buffer_truncate(&walk->namespace, 0);
    buffer_append_text(&walk->namespace, namespace);
    buffer_truncate(&walk->name, 0);
    buffer_append_text(&walk->name, name);
    return true;
}

static bool visit_derived(void *context, const struct derived_row *row)
{
    struct walk *walk = context;
    if (!reach(walk, row->namespace, row->key, row->object ? DERIVED_BYTES : 0))
        return false;
    if (row->object && filter_matches(walk->filter, row->object)) {
        walk->wanted--;
        walk->visit(walk->context, &(struct objects_row){row->namespace, row->key, NULL, 0},
                    row->object);
    }
    return true;
}

static bool visit_row(void *context, const struct objects_row *row)
{
    struct walk *walk = context;
    if (!reach(walk, row->namespace, row->name, row->length))
        return false;
    if (walk->filter->key_fields && !matches_key(walk->filter, row->namespace, row->name))
        return true;
    json_auto_t *object = NULL;
    if (walk->filter->labels || walk->filter->content_fields) {
        object = tree_parse_stored(row->text, row->length);
        walk->failed = !object;
        if (!object || !matches_content(walk->filter, object))
            return !walk->failed;
    }
    walk->wanted--;
    walk->visit(walk->context, row, object);
    return true;
}

/* The labels of which the selector demands one value. New reference. */
static json_t *demanded_labels(const json_t *selector)
{
    json_t *labels = json_object();
    json_object_update(labels, tree_get(selector, "matchLabels"));
    TREE_EACH_ITEM (term, tree_get(selector, "matchExpressions"))
        if (text_equal(tree_string(term, "operator"), "In") &&
            json_array_size(tree_get(term, "values")) == 1)
            json_object_set(labels, tree_string(term, "key"),
                            json_array_get(tree_get(term, "values"), 0));
    return labels;
}

static int scan_derived(struct walk *walk, struct derived *derived, struct error *error)
{
    const struct filter *filter = walk->filter;
    json_auto_t *labels = demanded_labels(filter->labels);
    struct derived_query query = {
        .resource = filter->resource,
        .namespace = filter->namespace,
        .name = filter->name,
        .labels = labels,
        .after_namespace = filter->after_namespace,
        .after_key = filter->after_name,
    };
    return derived_scan(derived, &query, visit_derived, walk, error);
}

static int scan_stored(struct walk *walk, struct objects *objects, struct error *error)
{
    const struct filter *filter = walk->filter;
    struct objects_query query = {
        .resource = filter->resource,
        .namespace = filter->namespace,
        .name = filter->name,
        .subject = filter_field(filter, "involvedObject.name"),
        .after_namespace = filter->after_namespace,
        .after_name = filter->after_name,
    };
    return objects_scan(objects, &query, visit_row, walk, error);
}

int filter_walk(struct filter *filter, struct api *api, int64_t most, filter_visitor *visit,
                void *context, struct error *error)
{
    struct walk walk = {.filter = filter, .visit = visit, .context = context, .wanted = most};
    int result = filter->resource->derived ? scan_derived(&walk, api->derived, error)
                                           : scan_stored(&walk, api->objects, error);
    if (walk.rows) {
        text_replace(&filter->after_namespace, buffer_text(&walk.namespace));
        text_replace(&filter->after_name, buffer_text(&walk.name));
    }
    buffer_release(&walk.namespace);
    buffer_release(&walk.name);
    filter->exhausted = !walk.stopped;
    if (walk.failed)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read %s %s",
                         filter->resource->kind, filter->after_name);
    return result;
}

struct series filter_series(const struct filter *filter, struct api *api)
{
    return filter->resource->derived ? (struct series){.derived = api->derived}
                                     : (struct series){.stored = objects_feed(api->objects)};
}

int64_t filter_mark(const struct filter *filter, struct api *api)
{
    return filter->resource->derived ? derived_mark_edits(api->derived)
                                     : objects_revision(api->objects);
}

bool filter_catch_up(struct filter *filter, struct api *api, int64_t *revision,
                     void (*callback)(void *context), void *context)
{
    if (filter->interest && !derived_interest_catch_up(filter->interest, callback, context))
        return false;
    *revision = filter->interest ? derived_revision(api->derived) : objects_revision(api->objects);
    return true;
}
