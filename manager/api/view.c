#include "manager/api/view.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/jobs/expectations.h"
#include "manager/views/start_view.h"

#define META_VERSION "meta.k8s.io/v1"

/* The first acceptable type decides. Clients that prefer protobuf all accept JSON too. */
static enum view_form accepted_form(const char *accept)
{
    SCOPED_FREE char *copy = text_copy(accept ? accept : "");
    char *rest = NULL;
    for (char *type = strtok_r(copy, ",", &rest); type; type = strtok_r(NULL, ",", &rest)) {
        if (!strstr(type, "application/json") || strstr(type, "v=v1beta1"))
            continue;
        if (strstr(type, "as=Table"))
            return VIEW_TABLE;
        return strstr(type, "as=PartialObjectMetadata") ? VIEW_METADATA : VIEW_OBJECT;
    }
    return VIEW_OBJECT;
}

int view_read(struct view *view, const struct call *call, struct error *error)
{
    *view = (struct view){call->resource, call->version,
                          accepted_form(http_header(call->request, "Accept")),
                          .embedded = VIEW_METADATA};
    if (view->form == VIEW_TABLE && call->resource->adapter)
        view->jobs = call->api->core->jobs;
    const char *include = http_query(call->request, "includeObject");
    if (text_equal(include, "Object"))
        view->embedded = VIEW_OBJECT;
    else if (text_equal(include, "None"))
        view->embedded = VIEW_NOTHING;
    else if (!text_is_empty(include) && !text_equal(include, "Metadata"))
        return error_set(error, ERROR_BAD_REQUEST,
                         "includeObject: \"%s\" is not Metadata, Object or None", include);
    return 0;
}

bool view_prepare(const struct view *view)
{
    return !view->jobs || expectations_prepare(view->jobs);
}

/* The store's own JSON is always readable; a null stands in if the database was damaged. */
static json_t *parse(struct view_source source)
{
    if (source.object)
        return json_incref(source.object);
    json_t *object = tree_parse_stored(source.text, source.length);
    return object ? object : json_null();
}

static json_t *present(const struct view *view, enum view_form form, json_t *object)
{
    if (form == VIEW_NOTHING)
        return json_null();
    if (form == VIEW_METADATA)
        return json_pack("{ss ss sO*}", "kind", "PartialObjectMetadata", "apiVersion", META_VERSION,
                         "metadata", tree_get(object, "metadata"));
    if (json_is_object(object))
        resource_convert(view->resource, object, view->version);
    return json_incref(object);
}

static json_t *table_row(const struct view *view, json_t *object)
{
    json_t *cells = resource_cells(view->resource, object, clock_now());
    json_t *start = view->jobs ? start_view_cell(view->jobs, view->resource, object) : NULL;
    if (start)
        json_array_set_new(cells, json_array_size(cells) - 1, start);
    return json_pack("{so so}", "cells", cells, "object", present(view, view->embedded, object));
}

void view_write_item(const struct view *view, struct view_source source, struct buffer *output)
{
    if (view->form == VIEW_OBJECT && source.text &&
        text_equal(view->version, view->resource->versions[0])) {
        buffer_append(output, source.text, source.length);
        return;
    }
    json_auto_t *object = parse(source);
    json_auto_t *item =
        view->form == VIEW_TABLE ? table_row(view, object) : present(view, view->form, object);
    tree_append(output, item);
}

void view_write_object(const struct view *view, struct view_source source, struct buffer *output)
{
    if (view->form != VIEW_TABLE) {
        view_write_item(view, source, output);
        return;
    }
    json_auto_t *object = parse(source);
    /* One slice does for all but a long queue, whose last estimates then serve. */
    if (job_state_of(object) == JOB_PENDING)
        view_prepare(view);
    int64_t revision = 0;
    text_to_integer(tree_string(object, "metadata", "resourceVersion"), &revision);
    view_write_list_start(view, output);
    view_write_item(view, (struct view_source){.object = object}, output);
    view_write_list_end(revision, NULL, output);
}

void view_write_list_start(const struct view *view, struct buffer *output)
{
    if (view->form == VIEW_TABLE) {
        json_auto_t *columns = resource_columns(view->resource);
        buffer_append_text(output, "{\"kind\":\"Table\",\"apiVersion\":\"" META_VERSION
                                   "\",\"columnDefinitions\":");
        tree_append(output, columns);
        buffer_append_text(output, ",\"rows\":[");
        return;
    }
    bool whole = view->form == VIEW_OBJECT;
    SCOPED_FREE char *api_version = call_api_version(view->resource->group, view->version);
    buffer_format(output, "{\"kind\":\"%sList\",\"apiVersion\":\"%s\",\"items\":[",
                  whole ? view->resource->kind : "PartialObjectMetadata",
                  whole ? api_version : META_VERSION);
}

/* The metadata comes last because only then is it known whether another page follows. */
void view_write_list_end(int64_t revision, const char *next_page, struct buffer *output)
{
    buffer_format(output, "],\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"", revision);
    if (next_page)
        buffer_format(output, ",\"continue\":\"%s\"", next_page);
    buffer_append_text(output, "}}");
}

json_t *view_bookmark(const struct view *view, int64_t revision)
{
    bool whole = view->form != VIEW_METADATA;
    SCOPED_FREE char *api_version = call_api_version(view->resource->group, view->version);
    return json_pack("{ss ss s{so}}", "kind",
                     whole ? view->resource->kind : "PartialObjectMetadata", "apiVersion",
                     whole ? api_version : META_VERSION, "metadata", "resourceVersion",
                     json_sprintf("%" PRId64, revision));
}
