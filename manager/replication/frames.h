/* What a leader and a standby say to each other. Private to this folder. Replicas of different
 * versions meet in an upgrade, so it only grows, and what is not known is skipped.
 *
 * The standby posts to FRAMES_STREAM_PATH who it is and what it has:
 *
 *   {"name", "url", "version", "problem", "term", "commit", "format"}
 *
 * The answer is a stream of frames, each a letter, a length of 4 bytes, and that much more. While
 * it lasts, the standby posts to FRAMES_PROGRESS_PATH, with "commit" once it needs no snapshot:
 *
 *   {"name", "stream", "commit"}
 *
 * A replica that is about to lead posts {"term", "commit"} to a standby's FRAMES_OFFER_PATH, and is
 * told {"epoch", "commit", "format", "descends"}. FRAMES_SNAPSHOT_PATH then gives it a stream that
 * ends after the snapshot. */
#pragma once

#include "common/base/clock.h"
#include "manager/relay/peers.h"
#include "manager/replication/replication.h"
#include "manager/store/packing.h"

#define FRAMES_STREAM_PATH PEERS_PREFIX REPLICATION_SEGMENT
#define FRAMES_PROGRESS_PATH FRAMES_STREAM_PATH "/progress"
#define FRAMES_OFFER_PATH FRAMES_STREAM_PATH "/offer"
#define FRAMES_SNAPSHOT_PATH FRAMES_STREAM_PATH "/snapshot"

/* Each side speaks at least this often, and gives the other up after the second. */
#define FRAMES_BEAT_INTERVAL CLOCK_SECOND
#define FRAMES_LONGEST_SILENCE (10 * CLOCK_SECOND)

enum {
    FRAMES_STREAM_ID_SIZE = 17
};

enum frame_type {
    FRAME_HELLO = 'H',        /* first: {"stream", "epoch", "format", "snapshot": true or false} */
    FRAME_BEAT = 'B',         /* the steady clock (8); one comes before each run of commits */
    FRAME_SNAPSHOT = 'S',     /* the snapshot's next bytes */
    FRAME_SNAPSHOT_END = 'E', /* the commit that it holds (8) */
    FRAME_COMMIT = 'C',       /* the next commit's number (8), and its record */
    FRAME_HURRY = 'U'         /* the leader is waiting to hear that all this has been applied */
};

struct frame {
    enum frame_type type;
    struct unpacking body;
};

/* The body is the number, which is left out if negative, and then the bytes. */
void frame_send(struct http_request *stream, enum frame_type type, int64_t number,
                const char *bytes, size_t length);
/* False, with nothing taken, unless `rest` starts with a whole frame. */
bool frame_take(struct unpacking *rest, struct frame *frame);

/* peer_call(), with the method and the body filled in. */
struct http_call *frames_post(struct peer *peer, const json_t *body,
                              struct http_call_options options);
