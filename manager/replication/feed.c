#include "manager/replication/feed.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "manager/replication/errands.h"
#include "manager/replication/frames.h"
#include "manager/replication/journal.h"
#include "manager/store/leading.h"
#include "manager/store/snapshot.h"

enum {
    MOST_BACKLOG = 1024 * 1024,
    PART_SIZE = 512 * 1024
};

enum stage {
    STAGE_AWAITING_JOURNAL, /* a commit that is not being recorded must get into the snapshot */
    STAGE_MAKING_SNAPSHOT,
    STAGE_SENDING_SNAPSHOT,
    STAGE_ENDING_SNAPSHOT, /* once its commit is on disk */
    STAGE_SENDING_COMMITS
};

struct feed {
    struct feed_source *source;
    struct http_request *stream; /* NULL once the feed only waits for its errands */
    feed_ended *ended;
    void *context;
    char id[FRAMES_STREAM_ID_SIZE];
    enum stage stage;
    int64_t position;
    bool is_hurried;
    bool has_errand;

    /* These belong to the thread during an errand. */
    struct snapshot *snapshot;
    struct buffer part;
    int result;
    struct error failure;
};

static void drop_snapshot(void *context)
{
    struct feed *feed = context;
    snapshot_destroy(TAKE(feed->snapshot));
    buffer_release(&feed->part);
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    /* An end would wait behind the backlog of a standby that may never read it. */
    if (feed->stream && http_stream_backlog(feed->stream) >= MOST_BACKLOG)
        http_stream_abort(TAKE(feed->stream));
    else if (feed->stream)
        http_stream_end(TAKE(feed->stream));
    errands_add(feed->source->errands, drop_snapshot, free, feed);
}

static void end(struct feed *feed, const struct error *failure)
{
    /* It is freed only after its last errand. */
    feed_destroy(feed);
    feed->ended(feed->context, failure);
}

static void make_some(void *context)
{
    struct feed *feed = context;
    feed->result = snapshot_step(feed->snapshot, &feed->failure);
}

static void read_some(void *context)
{
    struct feed *feed = context;
    feed->result = snapshot_read(feed->snapshot, PART_SIZE, &feed->part, &feed->failure);
    if (feed->result == 0)
        snapshot_destroy(TAKE(feed->snapshot));
}

static void end_errand(void *context)
{
    struct feed *feed = context;
    feed->has_errand = false;
    if (!feed->stream)
        return;
    if (feed->result < 0) {
        error_wrap(&feed->failure, "the leader cannot make a snapshot");
        end(feed, &feed->failure);
        return;
    }
    if (feed->stage == STAGE_SENDING_SNAPSHOT) {
        frame_send(feed->stream, FRAME_SNAPSHOT, -1, feed->part.bytes, feed->part.length);
        buffer_release(&feed->part);
        if (feed->result == 0)
            feed->stage = STAGE_ENDING_SNAPSHOT;
    } else if (feed->result == 0) {
        feed->position = snapshot_commit(feed->snapshot);
        feed->stage = STAGE_SENDING_SNAPSHOT;
    }
    feed_advance(feed);
}

static void start_errand(struct feed *feed, void (*work)(void *context))
{
    feed->has_errand = true;
    errands_add(feed->source->errands, work, end_errand, feed);
}

static bool has_room(const struct feed *feed)
{
    return http_stream_backlog(feed->stream) < MOST_BACKLOG;
}

static void send_clock(struct feed *feed)
{
    frame_send(feed->stream, FRAME_BEAT, clock_steady(), NULL, 0);
}

void feed_beat(struct feed *feed)
{
    if (has_room(feed))
        send_clock(feed);
}

static void send_commits(struct feed *feed)
{
    int64_t durable = store_durable_commit(feed->source->store);
    if (feed->position >= durable || !has_room(feed))
        return;
    send_clock(feed);
    do {
        const struct journal_entry *entry = journal_get(feed->source->journal, feed->position + 1);
        if (!entry) {
            struct error error;
            error_set(&error, ERROR_EXPIRED, "it fell more than %d MiB of changes behind",
                      JOURNAL_MOST_BYTES / 1024 / 1024);
            end(feed, &error);
            return;
        }
        frame_send(feed->stream, FRAME_COMMIT, ++feed->position, entry->bytes, entry->length);
    } while (feed->position < durable && has_room(feed));
    if (feed->is_hurried)
        frame_send(feed->stream, FRAME_HURRY, -1, NULL, 0);
}

void feed_advance(struct feed *feed)
{
    struct feed_source *source = feed->source;
    if (feed->has_errand)
        return;
    if (feed->stage == STAGE_AWAITING_JOURNAL && store_is_recording(source->store)) {
        feed->position = store_lineage(source->store)->commit;
        feed->snapshot = snapshot_create(source->folder, ++source->snapshot_count);
        feed->stage = STAGE_MAKING_SNAPSHOT;
    }
    if (feed->stage == STAGE_MAKING_SNAPSHOT)
        start_errand(feed, make_some);
    if (feed->stage == STAGE_SENDING_SNAPSHOT && has_room(feed))
        start_errand(feed, read_some);
    if (feed->stage == STAGE_ENDING_SNAPSHOT &&
        feed->position <= store_durable_commit(source->store)) {
        send_clock(feed);
        frame_send(feed->stream, FRAME_SNAPSHOT_END, feed->position, NULL, 0);
        feed->stage = STAGE_SENDING_COMMITS;
    }
    if (feed->stage == STAGE_SENDING_COMMITS)
        send_commits(feed);
}

static void note_drained(void *feed)
{
    feed_advance(feed);
}

static void note_closed(void *context)
{
    struct feed *feed = context;
    feed->stream = NULL;
    end(feed, NULL);
}

struct feed *feed_start(struct feed_source *source, struct http_request *request, int64_t after,
                        feed_ended *ended, void *context)
{
    const struct lineage *lineage = store_lineage(source->store);
    bool needs_snapshot = after == FEED_NO_COMMIT;
    struct feed *feed = memory_allocate(sizeof *feed);
    *feed = (struct feed){.source = source,
                          .stream = request,
                          .ended = ended,
                          .context = context,
                          .stage = needs_snapshot ? STAGE_AWAITING_JOURNAL : STAGE_SENDING_COMMITS,
                          .position = needs_snapshot ? lineage->commit : after};
    crypto_random_hex(feed->id, sizeof feed->id);
    http_stream_start(request, "application/octet-stream",
                      (struct http_stream_listener){feed, note_drained, note_closed});
    json_auto_t *hello = json_pack("{ss sI sI sb}", "stream", feed->id, "epoch",
                                   (json_int_t)lineage_last_term(lineage).epoch, "format",
                                   (json_int_t)lineage->format, "snapshot", needs_snapshot);
    SCOPED_FREE char *text = tree_dump(hello);
    frame_send(request, FRAME_HELLO, -1, text, strlen(text));
    send_clock(feed);
    return feed;
}

void feed_hurry(struct feed *feed)
{
    feed->is_hurried = true;
    frame_send(feed->stream, FRAME_HURRY, -1, NULL, 0);
}

const char *feed_id(const struct feed *feed)
{
    return feed->id;
}

int64_t feed_position(const struct feed *feed)
{
    return feed->position;
}
