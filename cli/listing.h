/* Prints lists and watch events for "get": as the manager's tables, as names, or as data. */
#pragma once

#include "cli/client.h"
#include "cli/table.h"

/* Set the first group of members, and leave the rest zero. */
struct listing {
    const char *output; /* the value of -o, or NULL */
    bool shows_namespace;
    bool shows_labels;
    bool omits_headers;
    bool mixes_kinds;
    bool is_live; /* print each object by itself rather than all in one List */

    size_t count;
    struct table table;
    json_t *columns; /* the definitions behind the header that was last printed */
    json_t *objects;
};

/* The Accept header for what listing_add() needs; NULL for the default. */
const char *listing_accept(const struct listing *listing);

/* Takes a Table, a list or one object. */
void listing_add(struct listing *listing, const struct kind *kind, json_t *reply);
/* Takes the object of a watch's DELETED event. */
void listing_add_deleted(struct listing *listing, const struct kind *kind, json_t *reply);

/* Prints what has been added. With `is_single`, one object is not wrapped in a List. */
void listing_flush(struct listing *listing, bool is_single);
void listing_release(struct listing *listing);
