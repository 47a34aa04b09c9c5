/* Which objects of a collection a request is about, and a walk over them in bounded steps. */
#pragma once

#include "manager/api/call.h"
#include "manager/api/series.h"

/* Start from `struct filter filter = {0};`. Strings are borrowed from the request or `fields`. */
struct filter {
    const struct resource *resource;
    const char *namespace; /* each of these is NULL if the request does not narrow by it */
    const char *name;
    json_t *labels;
    json_t *fields;
    json_t *key_fields; /* these two divide the terms of `fields`; each is NULL if it has none */
    json_t *content_fields;
    struct derived_interest *interest; /* held for a derived kind */

    /* Where the walk has got to: the last object seen, matching or not. For a derived kind,
     * `after_name` is the key of its row. */
    char *after_namespace;
    char *after_name;
    bool exhausted;
};

/* Reads the path, labelSelector and fieldSelector. Release the filter even if this fails. */
int filter_read(struct filter *filter, const struct call *call, struct error *error);
/* The selectors alone, for a filter that has its resource. Either may be NULL. */
int filter_parse(struct filter *filter, const char *labels, const char *fields,
                 struct error *error);
void filter_release(struct filter *filter);

/* The value that the field selector demands at `path`, or NULL. */
const char *filter_field(const struct filter *filter, const char *path);

/* The paths that a kind can be selected by, apart from its name and namespace; NULL past the last.
 */
const char *filter_content_path(const struct resource *resource, size_t place);
/* "" if the object has no text there. */
const char *filter_content_value(const json_t *object, const char *path);

bool filter_matches(const struct filter *filter, const json_t *object);
/* The type of the watch event that tells of this change, or NULL if there is none. An object that
 * comes to match is added, and one that ceases to is deleted. */
const char *filter_event_type(const struct filter *filter, struct series_change *change);

/* `object` is the parsed row if matching needed it, or else NULL; the visitor may edit it. A
 * derived row has only that, and no text. The visitor must not write to the store. */
typedef void filter_visitor(void *context, const struct objects_row *row, json_t *object);

/* Visits the next matching objects: at most `most`, and fewer if that would hold the loop up. */
int filter_walk(struct filter *filter, struct api *api, int64_t most, filter_visitor *visit,
                void *context, struct error *error);

/* The changes to the filter's kind. */
struct series filter_series(const struct filter *filter, struct api *api);
/* A walk that goes on now has seen the changes whose `mark` is at most this, and no others. */
int64_t filter_mark(const struct filter *filter, struct api *api);
/* Gives a revision up to which all changes are ones that a walk would see, and after which none was
 * made before the first call. If that must wait, returns false, and calls back when to ask again.
 */
bool filter_catch_up(struct filter *filter, struct api *api, int64_t *revision,
                     void (*callback)(void *context), void *context);
