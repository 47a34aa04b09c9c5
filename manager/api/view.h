/* The form in which a client wants objects: their version, and whole, as table rows or as metadata.
 */
#pragma once

#include "manager/api/call.h"

enum view_form {
    VIEW_OBJECT,
    VIEW_METADATA,
    VIEW_TABLE,
    VIEW_NOTHING, /* only for what a table's rows embed */
};

struct view {
    const struct resource *resource;
    const char *version;
    enum view_form form;
    enum view_form embedded;
    struct jobs *jobs; /* for a table of jobs, which has their estimated starts; otherwise NULL */
};

/* A stored object, as text or parsed or both. Writing it may edit the parsed tree. */
struct view_source {
    const char *text;
    size_t length;
    json_t *object;
};

/* Reads the Accept header and includeObject. */
int view_read(struct view *view, const struct call *call, struct error *error);

/* Does a slice of the work that a table of jobs needs first. True when there is none left. */
bool view_prepare(const struct view *view);

/* One object as a reply or a watch event carries it. For a table, that is a table of one row. */
void view_write_object(const struct view *view, struct view_source source, struct buffer *output);

/* A list is its start, its items with commas between, and its end. `next_page` may be NULL. */
void view_write_list_start(const struct view *view, struct buffer *output);
void view_write_item(const struct view *view, struct view_source source, struct buffer *output);
void view_write_list_end(int64_t revision, const char *next_page, struct buffer *output);

/* An object with nothing but a resourceVersion. New reference. */
json_t *view_bookmark(const struct view *view, int64_t revision);
