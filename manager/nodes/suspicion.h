/* The rule by which a node becomes suspect. It does no I/O and reads no clock. docs/nodes.md gives
 * it in full.
 *
 * A failure that began on a node is worth points, and the fewer the likelier it is that the job is
 * to blame. Best-fit packing sends a user's buggy jobs to the same node again and again, so a
 * namespace is believed once, and after that only while its jobs succeed on other nodes. */
#pragma once

#include "common/base/clock.h"
#include "common/model/pod_failure.h"
#include "manager/nodes/track_records.h"
#include "manager/store/standing_table.h"

#define SUSPICION_LIFETIME CLOCK_DAY /* of a piece of evidence */

enum {
    SUSPICION_THRESHOLD = 6,    /* in points */
    SUSPICION_MOST_EVIDENCE = 8 /* against one node */
};

/* False if the failure says nothing about its node. */
bool suspicion_classify(const struct pod_failure *failure, enum evidence_kind *kind);

/* Adds the failure to the evidence against the run's node if it is worth any points, and returns
 * whether it was. Its own `at` and `points` are not read. */
bool suspicion_hear_failure(struct track_records *records, struct evidence_list *list,
                            const struct evidence *failure, const struct track_run *run);
/* Call the first once for an attempt that succeeded, and the second for each of its nodes, with
 * what it used of them. That returns whether it took any evidence away. */
void suspicion_note_success(struct track_records *records, const char *namespace, const char *shape,
                            const struct track_run *run);
bool suspicion_hear_success(struct evidence_list *list, unsigned uses);

/* Returns whether any evidence had expired. */
bool suspicion_expire(struct evidence_list *list, int64_t now);
int64_t suspicion_points(const struct evidence_list *list);
/* When its points fall below the threshold if no more is heard. They must have reached it. */
int64_t suspicion_lapses_at(const struct evidence_list *list);

/* How many of a cluster's nodes may be suspect at once. */
size_t suspicion_cap(size_t node_count);
/* Negative if the first of two nodes is the one to suspect, where the cap allows only one. */
int suspicion_compare(const struct standing_row *left, const struct standing_row *right);
