/* The leader's stream to one standby: perhaps a snapshot, and then each commit once it is on disk.
 * It writes only as fast as the standby reads. Private to this folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

/* In place of a commit, for a standby that must start from a snapshot. */
#define SUPPLY_NO_COMMIT INT64_C(-1)

struct supply;
struct http_request;

/* What a folder's supplies share. It outlives them. */
struct supply_source {
    const char *folder;
    struct errands *errands;
    const struct ancestry *ancestry;
    int64_t snapshot_count;

    /* A leader has the first two. A standby has the third, and its supplies end after the snapshot.
     */
    struct store *store;
    struct journal *journal;
    const struct heard_clock *clock;
};

/* `failure` is NULL if the standby left. The supply has been destroyed. */
typedef void supply_ended(void *context, const struct error *failure);

/* Answers the request, for a standby that has the commit `after`. */
struct supply *supply_start(struct supply_source *source, struct http_request *request,
                            int64_t after, supply_ended *ended, void *context);
/* Ends the stream, with no callback. Accepts NULL. */
void supply_destroy(struct supply *supply);

/* Sends what can be sent. Call it after the start, and when more is on disk. It may call `ended`.
 */
void supply_advance(struct supply *supply);
void supply_beat(struct supply *supply);
/* From now on, asks the standby to apply at once whatever it is sent. */
void supply_hurry(struct supply *supply);

const char *supply_id(const struct supply *supply);
/* The last commit that the standby has been sent, or that its snapshot is sure to hold. */
int64_t supply_position(const struct supply *supply);
