/* Prints lists and watch events for "get": as the manager's tables, as names, or as data. */
#pragma once

#include "cli/client.h"
#include "cli/table.h"

struct listing_form {
    const char *output; /* the value of -o, or NULL */
    bool shows_namespace;
    bool shows_labels;
    bool shows_bars; /* for kinds that have a capacity, whose rows must hold the whole object */
    bool omits_headers;
    bool mixes_kinds;
    bool is_live; /* print each object by itself rather than all in one List */
};

/* Start from `SCOPED(listing_release) struct listing listing = {.form = &form};`. */
struct listing {
    const struct listing_form *form;
    size_t count;
    struct buffer earlier_tables;
    struct table table;
    json_t *columns; /* the definitions behind the last titles */
    json_t *objects;
};

/* The Accept header for what listing_add() needs: that of a Table, or else NULL. */
const char *listing_accept(const struct listing_form *form);

/* Takes a Table, a list or one object. */
void listing_add(struct listing *listing, const struct kind *kind, json_t *reply);
/* Takes the object of a watch's DELETED event. */
void listing_add_deleted(struct listing *listing, const struct kind *kind, json_t *reply);
/* Takes one row of a Table, and that Table's column definitions. */
void listing_add_row(struct listing *listing, const struct kind *kind, json_t *columns,
                     const json_t *row);

/* Appends the tables that have been added, and drops them. */
void listing_render(struct listing *listing, struct buffer *out);
/* Prints what has been added. With `is_single`, one object is not wrapped in a List. */
void listing_flush(struct listing *listing, bool is_single);
void listing_release(struct listing *listing);
