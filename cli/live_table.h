/* The table of "get -w" on a terminal, where each object has one row that changes in place. If the
 * rows do not all fit, it shows those that changed last. */
#pragma once

#include "cli/listing.h"

struct live_table;

/* `form` must outlive it. It is drawn from the loop, shortly after each change. */
struct live_table *live_table_create(struct event_base *loop, const struct listing_form *form);
/* Accepts NULL. */
void live_table_destroy(struct live_table *table);

/* Each takes a Table from the manager. `group` names where the rows came from, and groups are shown
 * in ascending order. */
void live_table_put(struct live_table *table, size_t group, const struct kind *kind,
                    const json_t *reply);
void live_table_remove(struct live_table *table, const json_t *reply);
/* Drops the rows of a group that is about to be sent afresh. */
void live_table_clear(struct live_table *table, size_t group);

/* A line to show below the rows, or NULL for none. */
void live_table_set_remark(struct live_table *table, const char *remark);
