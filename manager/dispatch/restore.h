/* Starting from a backup, whose rows tell of a past that the clusters have since left behind.
 *
 * Nothing that the backup remembers may stop or repeat a run. So its drains are lifted, its
 * attempts are never created again and are doubted until their clusters have spoken, and its jobs
 * are not placed until every cluster has been heard from or forgotten, however long that takes. */
#pragma once

#include "manager/dispatch/clusters.h"

/* Sets `restoring`, and on the first start from a backup corrects its rows. Call it before they are
 * loaded, and commit. */
int restore_begin(struct dispatch *dispatch, struct error *error);
/* Call it before adopting an attempt. A folder that was copied back by hand bears no mark, and this
 * is then the first sign that its drains are old. */
int restore_note_adoption(struct dispatch *dispatch, struct error *error);
/* True while a cluster that has connected has yet to say which of the backup's attempts it still
 * has. Until then, one that has gone would seem to take room and quota. */
bool restore_awaits(const struct dispatch *dispatch, const struct cluster *cluster);
/* Once every cluster has been heard from. */
int restore_end(struct dispatch *dispatch, struct error *error);
