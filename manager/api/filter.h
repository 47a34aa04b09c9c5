/* Which objects of a collection a request is about, and a walk over them in bounded steps. */
#pragma once

#include "manager/api/call.h"

/* Start from `struct filter filter = {0};`. Strings are borrowed from the request or `fields`. */
struct filter {
    const struct resource *resource;
    const char *namespace; /* each of these is NULL if the request does not narrow by it */
    const char *name;
    json_t *labels;
    json_t *fields;
    bool needs_content;                /* matching takes more than the namespace and name */
    struct derived_interest *interest; /* held for a derived kind */

    /* Where the walk has got to: the last object seen, matching or not. For a derived kind,
     * `after_name` is the key of its row. */
    char *after_namespace;
    char *after_name;
    bool exhausted;
};

/* Reads the path, labelSelector and fieldSelector. Release the filter even if this fails. */
int filter_read(struct filter *filter, const struct call *call, struct error *error);
void filter_release(struct filter *filter);

/* The value that the field selector demands at `path`, or NULL. */
const char *filter_field(const struct filter *filter, const char *path);

bool filter_matches_key(const struct filter *filter, const char *namespace, const char *name);
bool filter_matches(const struct filter *filter, const json_t *object);

/* `object` is the parsed row if matching needed it, or else NULL; the visitor may edit it. A
 * derived row has only that, and no text. The visitor must not write to the store. */
typedef void filter_visitor(void *context, const struct objects_row *row, json_t *object);

/* Visits the next matching objects: at most `most`, and fewer if that would hold the loop up. */
int filter_walk(struct filter *filter, struct api *api, int64_t most, filter_visitor *visit,
                void *context, struct error *error);

/* The revision that a walk now sees, and the feed of changes to the filter's kind. */
int64_t filter_revision(const struct filter *filter, struct api *api);
const struct feed *filter_feed(const struct filter *filter, struct api *api);
