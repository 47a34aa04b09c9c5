/* Lets watches sleep until a change concerns them.
 *
 * Each watch is filed under one thing that its filter demands, such as a name or a label's value. A
 * change is looked at once, and put only to the watches that are filed under something that it has.
 * So watches that match nothing cost nothing. */
#pragma once

#include "common/base/chores.h"
#include "manager/api/filter.h"

struct watch_index;
struct watch_entry;

/* It listens to the series, which must outlive it. */
struct watch_index *watch_index_create(struct chores *chores, struct series series);
/* Every entry must have been removed. */
void watch_index_destroy(struct watch_index *index);

/* The entry starts awake. `wake` is told the revision after which the watch must read on, and may
 * not call anything here. The filter must outlive the entry. */
struct watch_entry *watch_index_add(struct watch_index *index, const struct filter *filter,
                                    void (*wake)(void *context, int64_t revision), void *context);
/* Accepts NULL. */
void watch_entry_remove(struct watch_entry *entry);

/* For a watch that has read the whole series. */
void watch_entry_sleep(struct watch_entry *entry);
/* If it sleeps, wakes it with no callback, and gives the revision that the callback would. */
void watch_entry_rouse(struct watch_entry *entry, int64_t *revision);

/* How often a change has been put to a watch's filter. */
int64_t watch_index_tests(const struct watch_index *index);
