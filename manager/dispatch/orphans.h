/* Stamped mirrors that no charged attempt accounts for: another manager's, or those that this one
 * lost track of when it was restored from a backup. They take room, and are never stopped unasked.
 */
#pragma once

#include "manager/dispatch/clusters.h"

/* Takes in a report on such a mirror. `stored` says that the attempt has a row, in which case it
 * matters only while its pods live. */
void orphans_note(struct dispatch *dispatch, struct cluster *cluster, json_t *report, bool stored);
/* Drops those that a new session did not report. */
void orphans_sweep(struct dispatch *dispatch, struct cluster *cluster);

/* Makes each orphan whose job is waiting that job's attempt, so that it is not run a second time.
 */
int orphans_adopt(struct dispatch *dispatch, struct error *error);

/* At most `limit` of them; see dispatch_list_orphans(). New reference. */
json_t *orphans_describe(const struct dispatch *dispatch, const struct cluster *cluster,
                         size_t limit);
