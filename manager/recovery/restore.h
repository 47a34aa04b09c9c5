/* Starting from stored rows, which may tell of a past that the clusters have since left behind.
 *
 * After a stand-alone manager's start, older jobs are not placed until the clusters have been
 * heard, or for 30 s.
 *
 * Nothing that a backup remembers may stop or repeat a run. So its drains are lifted, its attempts
 * are never created again and are doubted until their clusters have spoken, and its jobs are not
 * placed until every cluster has been heard from or forgotten, however long that takes. An
 * attached manager that writes records has no need of that wait. */
#pragma once

#include "manager/clusters/clusters.h"

struct restore;

/* Returns 1 if the data is from a backup that calls for the wait. On the first start from any
 * backup it corrects the rows. Call it before the jobs are read. */
int restore_prepare(struct store *store, struct objects *objects, struct error *error);

struct restore *restore_create(struct jobs *jobs, struct clusters *clusters, bool is_from_backup);
/* Accepts NULL. */
void restore_destroy(struct restore *restore);

/* True until every cluster of a backup has been heard from. */
bool restore_is_under_way(const struct restore *restore);
/* Call it before adopting an attempt. A folder that was copied back by hand bears no mark, and this
 * is then the first sign that its drains are old. */
int restore_note_adoption(struct restore *restore, struct error *error);
