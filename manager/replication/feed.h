/* The leader's stream to one standby: perhaps a snapshot, and then each commit once it is on disk.
 * It writes only as fast as the standby reads. Private to this folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

/* In place of a commit, for a standby that must start from a snapshot. */
#define FEED_NO_COMMIT INT64_C(-1)

struct feed;
struct http_request;

/* What a term's feeds share. It outlives them. */
struct feed_source {
    const char *folder;
    struct store *store;
    struct journal *journal;
    struct errands *errands;
    int64_t snapshot_count;
};

/* `failure` is NULL if the standby left. The feed has been destroyed. */
typedef void feed_ended(void *context, const struct error *failure);

/* Answers the request, for a standby that has the commit `after`. */
struct feed *feed_start(struct feed_source *source, struct http_request *request, int64_t after,
                        feed_ended *ended, void *context);
/* Ends the stream, with no callback. Accepts NULL. */
void feed_destroy(struct feed *feed);

/* Sends what can be sent. Call it after the start, and when more is on disk. It may call `ended`.
 */
void feed_advance(struct feed *feed);
void feed_beat(struct feed *feed);
/* From now on, asks the standby to apply at once whatever it is sent. */
void feed_hurry(struct feed *feed);

const char *feed_id(const struct feed *feed);
/* The last commit that the standby has been sent, or that its snapshot is sure to hold. */
int64_t feed_position(const struct feed *feed);
