#include "manager/replication/supply.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "manager/replication/errands.h"
#include "manager/replication/frames.h"
#include "manager/replication/heard_clock.h"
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

struct supply {
    struct supply_source *source;
    struct http_request *stream; /* NULL once the supply only waits for its errands */
    supply_ended *ended;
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
    struct supply *supply = context;
    snapshot_destroy(TAKE(supply->snapshot));
    buffer_release(&supply->part);
}

void supply_destroy(struct supply *supply)
{
    if (!supply)
        return;
    /* An end would wait behind the backlog of a standby that may never read it. */
    if (supply->stream && http_stream_backlog(supply->stream) >= MOST_BACKLOG)
        http_stream_abort(TAKE(supply->stream));
    else if (supply->stream)
        http_stream_end(TAKE(supply->stream));
    errands_add(supply->source->errands, drop_snapshot, free, supply);
}

static void end(struct supply *supply, const struct error *failure)
{
    /* It is freed only after its last errand. */
    supply_destroy(supply);
    supply->ended(supply->context, failure);
}

static void make_some(void *context)
{
    struct supply *supply = context;
    supply->result = snapshot_step(supply->snapshot, &supply->failure);
}

static void read_some(void *context)
{
    struct supply *supply = context;
    supply->result = snapshot_read(supply->snapshot, PART_SIZE, &supply->part, &supply->failure);
    if (supply->result == 0)
        snapshot_destroy(TAKE(supply->snapshot));
}

static void end_errand(void *context)
{
    struct supply *supply = context;
    supply->has_errand = false;
    if (!supply->stream)
        return;
    if (supply->result < 0) {
        error_wrap(&supply->failure, "cannot make a snapshot for it");
        end(supply, &supply->failure);
        return;
    }
    if (supply->stage == STAGE_SENDING_SNAPSHOT) {
        frame_send(supply->stream, FRAME_SNAPSHOT, -1, supply->part.bytes, supply->part.length);
        buffer_release(&supply->part);
        if (supply->result == 0)
            supply->stage = STAGE_ENDING_SNAPSHOT;
    } else if (supply->result == 0) {
        supply->position = snapshot_commit(supply->snapshot);
        supply->stage = STAGE_SENDING_SNAPSHOT;
    }
    supply_advance(supply);
}

static void start_errand(struct supply *supply, void (*work)(void *context))
{
    supply->has_errand = true;
    errands_add(supply->source->errands, work, end_errand, supply);
}

static bool has_room(const struct supply *supply)
{
    return http_stream_backlog(supply->stream) < MOST_BACKLOG;
}

static void send_clock(struct supply *supply)
{
    const struct heard_clock *heard = supply->source->clock;
    if (!heard || heard->is_known)
        frame_send(supply->stream, FRAME_BEAT, heard ? heard_clock_read(heard) : clock_steady(),
                   NULL, 0);
}

void supply_beat(struct supply *supply)
{
    if (has_room(supply))
        send_clock(supply);
}

static void send_commits(struct supply *supply)
{
    int64_t durable = store_durable_commit(supply->source->store);
    if (supply->position >= durable || !has_room(supply))
        return;
    send_clock(supply);
    do {
        const struct journal_entry *entry =
            journal_get(supply->source->journal, supply->position + 1);
        if (!entry) {
            struct error error;
            error_set(&error, ERROR_EXPIRED, "it fell more than %d MiB of changes behind",
                      JOURNAL_MOST_BYTES / 1024 / 1024);
            end(supply, &error);
            return;
        }
        frame_send(supply->stream, FRAME_COMMIT, ++supply->position, entry->bytes, entry->length);
    } while (supply->position < durable && has_room(supply));
    if (supply->is_hurried)
        frame_send(supply->stream, FRAME_HURRY, -1, NULL, 0);
}

void supply_advance(struct supply *supply)
{
    struct supply_source *source = supply->source;
    if (supply->has_errand)
        return;
    if (supply->stage == STAGE_AWAITING_JOURNAL &&
        (!source->store || store_is_recording(source->store))) {
        supply->position = source->ancestry->commit;
        supply->snapshot = snapshot_create(source->folder, ++source->snapshot_count);
        supply->stage = STAGE_MAKING_SNAPSHOT;
    }
    if (supply->stage == STAGE_MAKING_SNAPSHOT)
        start_errand(supply, make_some);
    if (supply->stage == STAGE_SENDING_SNAPSHOT && has_room(supply))
        start_errand(supply, read_some);
    if (supply->stage == STAGE_ENDING_SNAPSHOT &&
        (!source->store || supply->position <= store_durable_commit(source->store))) {
        send_clock(supply);
        frame_send(supply->stream, FRAME_SNAPSHOT_END, supply->position, NULL, 0);
        supply->stage = STAGE_SENDING_COMMITS;
    }
    if (supply->stage == STAGE_SENDING_COMMITS && source->store)
        send_commits(supply);
    else if (supply->stage == STAGE_SENDING_COMMITS && has_room(supply))
        end(supply, NULL);
}

static void note_drained(void *supply)
{
    supply_advance(supply);
}

static void note_closed(void *context)
{
    struct supply *supply = context;
    supply->stream = NULL;
    end(supply, NULL);
}

struct supply *supply_start(struct supply_source *source, struct http_request *request,
                            int64_t after, supply_ended *ended, void *context)
{
    const struct ancestry *ancestry = source->ancestry;
    bool needs_snapshot = after == SUPPLY_NO_COMMIT;
    struct supply *supply = memory_allocate(sizeof *supply);
    *supply =
        (struct supply){.source = source,
                        .stream = request,
                        .ended = ended,
                        .context = context,
                        .stage = needs_snapshot ? STAGE_AWAITING_JOURNAL : STAGE_SENDING_COMMITS,
                        .position = needs_snapshot ? ancestry->commit : after};
    crypto_random_hex(supply->id, sizeof supply->id);
    http_stream_start(request, "application/octet-stream",
                      (struct http_stream_listener){supply, note_drained, note_closed});
    json_auto_t *hello = json_pack("{ss sI sI sb}", "stream", supply->id, "epoch",
                                   (json_int_t)ancestry_last_term(ancestry).epoch, "format",
                                   (json_int_t)ancestry->format, "snapshot", needs_snapshot);
    SCOPED_FREE char *text = tree_dump(hello);
    frame_send(request, FRAME_HELLO, -1, text, strlen(text));
    send_clock(supply);
    return supply;
}

void supply_hurry(struct supply *supply)
{
    supply->is_hurried = true;
    frame_send(supply->stream, FRAME_HURRY, -1, NULL, 0);
}

const char *supply_id(const struct supply *supply)
{
    return supply->id;
}

int64_t supply_position(const struct supply *supply)
{
    return supply->position;
}
