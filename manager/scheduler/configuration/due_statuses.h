/* The objects whose status may have changed since it was last collected. */
#pragma once

#include "manager/scheduler/configuration/settings.h"

struct due_statuses;

struct due_statuses *due_statuses_create(const struct settings *settings);
void due_statuses_destroy(struct due_statuses *due);

/* Ignores a key that no object has. */
void due_statuses_add(struct due_statuses *due, enum object_kind kind, const char *key);
void due_statuses_add_all(struct due_statuses *due);
/* Adds every object that reports on the cluster. */
void due_statuses_add_cluster(struct due_statuses *due, const char *cluster);

bool due_statuses_is_empty(const struct due_statuses *due);
/* A key for the caller to free, or NULL. Its object may since have been removed. The kinds take
 * turns, and each goes oldest first, so none waits for ever. */
char *due_statuses_take(struct due_statuses *due, enum object_kind *kind);
