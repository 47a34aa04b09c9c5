/* The stored standings, in memory. It keeps the database and the scheduler in step with them, after
 * a failed transaction too. Private to this folder. */
#pragma once

#include "common/base/map.h"
#include "manager/nodes/nodes.h"

struct standings;

/* Reads them all. */
struct standings *standings_create(struct store *store, struct scheduler *scheduler,
                                   struct error *error);
/* Accepts NULL. */
void standings_destroy(struct standings *standings);

/* A row lasts until it is saved with nothing in it, its cluster is deleted or a commit fails. */
struct standing_row *standings_find(const struct standings *standings, const char *cluster,
                                    const char *node);
/* The one whose name comes next, from "". NULL after the last. */
const struct standing_row *standings_next(const struct standings *standings, const char *cluster,
                                          const char *node);
/* Makes an empty row if there is none. It must then be saved. */
struct standing_row *standings_use(struct standings *standings, const char *cluster,
                                   const char *node);
/* Call it after each change to a row. */
int standings_save(struct standings *standings, struct standing_row *row, struct error *error);
int standings_delete_cluster(struct standings *standings, const char *cluster, struct error *error);

/* The rows of the cluster's accused nodes, which are those with evidence, by name. May be NULL. */
const struct map *standings_accused(const struct standings *standings, const char *cluster);
struct node_counts standings_count(const struct standings *standings, const char *cluster);

/* Clusters that have accused nodes take turns at being judged. This gives the one whose turn is
 * next, or NULL, and when that is due on the steady clock. */
const char *standings_next_turn(const struct standings *standings, int64_t *due_at);
/* The first puts the cluster ahead of the others, and the second behind them, noting how many of
 * its nodes the cap has spared. */
void standings_hasten_turn(struct standings *standings, const char *cluster);
void standings_end_turn(struct standings *standings, const char *cluster, size_t spared,
                        int64_t due_at);
