#include "manager/replication/follower.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/replication/batch.h"
#include "manager/replication/errands.h"
#include "manager/replication/frames.h"
#include "manager/store/leading.h"

/* Commits that are applied together share their writes of pages. */
#define BATCH_INTERVAL INT64_C(250)
/* A new leader is soon ready. A failure that may cost it a snapshot each time waits longer. */
#define FIRST_DELAY INT64_C(50)
#define LONGEST_DELAY CLOCK_SECOND
#define LONGEST_COSTLY_DELAY (30 * CLOCK_SECOND)

enum {
    LARGE_BATCH = 4 * 1024 * 1024
};

/* What one answer of the leader's has said so far. */
struct stream {
    char id[FRAMES_STREAM_ID_SIZE]; /* "" before the hello */
    int64_t epoch;
    int64_t format;
    bool is_in_snapshot;
    bool has_copy;  /* the copy is an earlier state of this leader's database */
    int64_t commit; /* the last that has arrived */
    struct heard_clock clock;

    struct buffer received;
    size_t checked; /* the length of its whole frames */
    bool has_changes;
    bool is_urgent;
    bool is_paused;
    bool is_unsettled; /* it has ended, and the copy has yet to be told */
};

struct follower {
    const struct introduction *introduction;
    struct errands *errands;
    struct timer *timer;
    struct copy_state state; /* as of the last batch */
    struct heard_clock clock;
    struct batch batch; /* belongs to the thread while it is being applied */
    bool is_applying;
    int64_t next_batch_at;
    bool needs_snapshot;
    char *problem; /* since the copy last moved on */

    char *leader_url; /* NULL if it follows none */
    int64_t least_epoch;
    struct peer *peer;
    struct http_call *call;
    struct stream stream;
    int64_t next_call_at;
    int64_t delay;
    char *complaint; /* what was last logged about this leader */
    /* Set while `leader_url` is only a standby, which is called once for its copy. */
    void (*fetched)(void *context);
    void *fetched_context;

    struct http_call *report;
    int64_t next_report_at;
};

static void advance(void *context);

/* What has arrived of the commits is still applied. */
static void hang_up(struct follower *follower)
{
    struct stream *stream = &follower->stream;
    http_call_cancel(TAKE(follower->call));
    http_call_cancel(TAKE(follower->report));
    stream->is_unsettled |= *stream->id != '\0';
    if (stream->is_in_snapshot)
        stream->checked = 0;
    if (stream->received.length > stream->checked)
        buffer_truncate(&stream->received, stream->checked);
}

static void try_later(struct follower *follower, bool is_costly, const char *cause)
{
    hang_up(follower);
    int64_t least = is_costly ? LONGEST_DELAY : FIRST_DELAY;
    int64_t most = is_costly ? LONGEST_COSTLY_DELAY : LONGEST_DELAY;
    int64_t delay = 2 * follower->delay;
    follower->delay = delay < least ? least : delay > most ? most : delay;
    if (!follower->fetched)
        follower->next_call_at = clock_monotonic() + follower->delay;
    /* Every change of leader starts with a few failures. */
    if (follower->delay < LONGEST_DELAY || text_equal(cause, follower->complaint))
        return;
    text_replace(&follower->complaint, cause);
    log_warning("cannot keep a copy of the leader's database: %s", cause);
}

static void apply(void *context)
{
    batch_apply(&((struct follower *)context)->batch);
}

static void log_set_aside(char *path)
{
    if (path)
        log_warning("this folder's database had history that the leader's lacks; it is kept as %s",
                    path);
    free(path);
}

static void note_failed_batch(struct follower *follower)
{
    const struct error *failure = &follower->batch.failure;
    follower->needs_snapshot |= failure->kind == ERROR_CONFLICT;
    text_replace(&follower->problem, failure->message);
    try_later(follower, true, failure->message);
    buffer_release(&follower->stream.received);
    follower->stream = (struct stream){0};
}

static void end_batch(void *context)
{
    struct follower *follower = context;
    struct batch *batch = &follower->batch;
    int64_t commit_before = follower->state.ancestry.commit;
    follower->is_applying = false;
    follower->state = *copy_state(batch->copy);
    log_set_aside(TAKE(batch->set_aside));
    if (batch->has_installed) {
        log_info("took a snapshot as this folder's database");
        follower->needs_snapshot = false;
        follower->stream.has_copy = true;
        follower->clock = follower->stream.clock;
    }
    if (batch->has_failed) {
        note_failed_batch(follower);
    } else if (batch->has_installed || follower->state.ancestry.commit != commit_before) {
        follower->next_report_at = 0;
        /* A snapshot alone does not show that the commits after it can be applied. */
        follower->delay = batch->has_installed ? follower->delay : 0;
        free(TAKE(follower->problem));
        free(TAKE(follower->complaint));
    }
    advance(follower);
}

static void start_batch(struct follower *follower)
{
    struct stream *stream = &follower->stream;
    struct batch *batch = &follower->batch;
    batch->frames = stream->received;
    stream->received = (struct buffer){0};
    if (batch->frames.length > stream->checked) {
        buffer_append(&stream->received, batch->frames.bytes + stream->checked,
                      batch->frames.length - stream->checked);
        buffer_truncate(&batch->frames, stream->checked);
    }
    batch->is_last = !follower->call;
    batch->format = stream->format;
    batch->clock = stream->clock;
    batch->date = clock_now();
    stream->checked = 0;
    stream->has_changes = stream->is_urgent = stream->is_unsettled = false;
    follower->is_applying = true;
    follower->next_batch_at = clock_monotonic() + BATCH_INTERVAL;
    errands_add(follower->errands, apply, end_batch, follower);
    if (stream->is_paused && follower->call)
        http_call_resume(follower->call);
    stream->is_paused = false;
}

static int take_hello(struct follower *follower, struct unpacking body, struct error *error)
{
    struct stream *stream = &follower->stream;
    json_auto_t *hello = tree_parse(body.bytes, body.length, error);
    if (!hello)
        return -1;
    stream->epoch = tree_integer(hello, 0, "epoch");
    if (stream->epoch < follower->least_epoch)
        return error_set(error, ERROR_CONFLICT, "%s still leads in epoch %lld, which is over",
                         follower->leader_url, (long long)stream->epoch);
    text_store(stream->id, sizeof stream->id, tree_string(hello, "stream"));
    stream->format = tree_integer(hello, 0, "format");
    stream->is_in_snapshot = json_is_true(tree_get(hello, "snapshot"));
    stream->has_copy = !stream->is_in_snapshot;
    stream->commit = follower->state.ancestry.commit;
    return 0;
}

static int check_frame(struct follower *follower, struct frame frame, struct error *error)
{
    struct stream *stream = &follower->stream;
    bool is_in_order = (frame.type == FRAME_HELLO) == (*stream->id == '\0');
    if (is_in_order && frame.type == FRAME_HELLO)
        return take_hello(follower, frame.body, error);
    int64_t number = (int64_t)unpacking_number(&frame.body, 8);
    bool has_number = !frame.body.is_overrun && number >= 0;
    if (frame.type == FRAME_BEAT)
        is_in_order &= has_number;
    else if (frame.type == FRAME_SNAPSHOT)
        is_in_order &= stream->is_in_snapshot;
    else if (frame.type == FRAME_SNAPSHOT_END)
        is_in_order &= has_number && stream->is_in_snapshot;
    else if (frame.type == FRAME_COMMIT)
        is_in_order &= has_number && !stream->is_in_snapshot && number - 1 == stream->commit;
    if (!is_in_order)
        return error_set(error, ERROR_BAD_REQUEST, "the leader's stream is out of order");

    if (frame.type == FRAME_BEAT) {
        heard_clock_note(&stream->clock, number);
        if (stream->has_copy)
            follower->clock = stream->clock;
    } else if (frame.type == FRAME_SNAPSHOT_END || frame.type == FRAME_COMMIT) {
        stream->commit = number;
        stream->is_in_snapshot = false;
        stream->has_changes = true;
    }
    stream->is_urgent |= frame.type == FRAME_SNAPSHOT || frame.type == FRAME_SNAPSHOT_END ||
                         frame.type == FRAME_HURRY;
    return 0;
}

static int check_frames(struct follower *follower, struct error *error)
{
    struct stream *stream = &follower->stream;
    struct unpacking rest = {.bytes = stream->received.bytes + stream->checked,
                             .length = stream->received.length - stream->checked};
    for (struct frame frame; frame_take(&rest, &frame);) {
        if (check_frame(follower, frame, error) < 0)
            return -1;
        stream->checked = stream->received.length - rest.length;
    }
    /* Beats alone are not worth a batch. */
    if (!stream->has_changes && !stream->is_urgent && stream->checked > 0) {
        buffer_consume(&stream->received, stream->checked);
        stream->checked = 0;
    }
    return 0;
}

static bool receive(void *context, const char *bytes, size_t length)
{
    struct follower *follower = context;
    struct stream *stream = &follower->stream;
    if (http_call_code(follower->call) != 200 || length == 0)
        return true;
    buffer_append(&stream->received, bytes, length);
    struct error error;
    if (check_frames(follower, &error) < 0)
        try_later(follower, stream->is_in_snapshot, error.message);
    stream->is_urgent |= stream->checked >= LARGE_BATCH;
    advance(follower);
    stream->is_paused = follower->call && stream->checked >= LARGE_BATCH;
    return !stream->is_paused;
}

static void end_stream(void *context, struct http_call *call, const struct error *failure)
{
    struct follower *follower = context;
    follower->call = NULL;
    SCOPED_FREE char *cause =
        failure ? text_copy(failure->message)
        : http_call_code(call) == 200
            ? text_format("%s ended its stream", follower->leader_url)
            : text_format("%s answered %d", follower->leader_url, http_call_code(call));
    try_later(follower, follower->stream.is_in_snapshot, cause);
    advance(follower);
}

static void call_leader(struct follower *follower)
{
    const struct ancestry *ancestry = &follower->state.ancestry;
    struct ancestry_term term = ancestry_last_term(ancestry);
    json_auto_t *body =
        json_pack("{so so ss so so sI sI}", "name", tree_new_string(follower->introduction->name),
                  "url", tree_new_string(follower->introduction->url), "version", FERRY_VERSION,
                  "problem", tree_new_string(follower->problem ? follower->problem : ""), "term",
                  tree_new_string(follower->needs_snapshot ? "" : term.id), "commit",
                  (json_int_t)ancestry->commit, "format", (json_int_t)ancestry->format);
    buffer_release(&follower->stream.received);
    follower->stream = (struct stream){0};
    follower->next_report_at = clock_monotonic() + FRAMES_BEAT_INTERVAL;
    if (follower->fetched)
        follower->next_call_at = follower->next_report_at = CLOCK_NEVER;
    follower->call =
        frames_post(follower->peer, body,
                    (struct http_call_options){.path = follower->fetched ? FRAMES_SNAPSHOT_PATH
                                                                         : FRAMES_STREAM_PATH,
                                               .context = follower,
                                               .idle_timeout = FRAMES_LONGEST_SILENCE,
                                               .data = receive,
                                               .done = end_stream});
}

static bool ignore_body(void *context, const char *bytes, size_t length)
{
    (void)context, (void)bytes, (void)length;
    return true;
}

/* A leader that has given this standby up ends the stream, so the answer says nothing more. */
static void end_report(void *context, struct http_call *call, const struct error *failure)
{
    (void)call, (void)failure;
    struct follower *follower = context;
    follower->report = NULL;
    advance(follower);
}

static void report(struct follower *follower)
{
    json_auto_t *body = json_pack("{so so}", "name", tree_new_string(follower->introduction->name),
                                  "stream", tree_new_string(follower->stream.id));
    if (follower->stream.has_copy)
        json_object_set_new(body, "commit", json_integer(follower->state.ancestry.commit));
    follower->next_report_at = clock_monotonic() + FRAMES_BEAT_INTERVAL;
    follower->report = frames_post(follower->peer, body,
                                   (struct http_call_options){.path = FRAMES_PROGRESS_PATH,
                                                              .context = follower,
                                                              .timeout = FRAMES_LONGEST_SILENCE / 2,
                                                              .data = ignore_body,
                                                              .done = end_report});
}

/* Otherwise it sees to it that advance() is called then. */
static bool is_due(struct follower *follower, int64_t instant)
{
    int64_t now = clock_monotonic();
    if (instant > now && instant != CLOCK_NEVER)
        timer_start_within(follower->timer, instant - now);
    return instant <= now;
}

static void advance(void *context)
{
    struct follower *follower = context;
    const struct stream *stream = &follower->stream;
    if (!follower->is_applying &&
        (stream->is_urgent || stream->is_unsettled ||
         (stream->has_changes && is_due(follower, follower->next_batch_at))))
        start_batch(follower);
    if (!follower->is_applying && !follower->call && follower->peer &&
        is_due(follower, follower->next_call_at))
        call_leader(follower);
    if (follower->call && *stream->id && !follower->report &&
        is_due(follower, follower->next_report_at))
        report(follower);
    if (follower->fetched && !follower->call && !follower->is_applying)
        follower->fetched(follower->fetched_context);
}

static void turn_to(struct follower *follower, const char *url)
{
    hang_up(follower);
    peer_destroy(TAKE(follower->peer));
    text_replace(&follower->leader_url, url);
    follower->delay = follower->next_call_at = 0;
    struct error error;
    if (url && follower->introduction->peers &&
        !(follower->peer = peer_create(follower->introduction->peers, url, &error)))
        log_warning("cannot keep a copy of the leader's database: %s", error.message);
    advance(follower);
}

void follower_follow(struct follower *follower, const char *url, int64_t epoch)
{
    bool is_same = text_equal(url, follower->leader_url) && !follower->fetched;
    /* The stream may have brought the news of this term before the caller had it. */
    bool is_known =
        epoch == follower->least_epoch || (follower->call && follower->stream.epoch >= epoch);
    follower->least_epoch = epoch;
    follower->fetched = NULL;
    if (!is_same || !is_known)
        turn_to(follower, url);
}

void follower_fetch(struct follower *follower, const char *url, void (*fetched)(void *context),
                    void *context)
{
    follower->least_epoch = 0;
    follower->fetched = fetched;
    follower->fetched_context = context;
    turn_to(follower, url);
}

const struct ancestry *follower_ancestry(const struct follower *follower)
{
    return &follower->state.ancestry;
}

const struct heard_clock *follower_clock(const struct follower *follower)
{
    return &follower->clock;
}

struct replication_position follower_position(const struct follower *follower)
{
    const struct copy_state *state = &follower->state;
    const struct stream *stream = &follower->stream;
    if (stream->has_copy && stream->commit > state->ancestry.commit)
        return (struct replication_position){.is_unusable = stream->format > store_format(),
                                             .epoch = stream->epoch,
                                             .commit = stream->commit};
    return (struct replication_position){.is_empty = !state->exists,
                                         .is_unusable = state->is_damaged ||
                                                        state->ancestry.format > store_format(),
                                         .is_handed_over = state->ancestry.is_handed_over,
                                         .epoch = ancestry_last_term(&state->ancestry).epoch,
                                         .commit = state->ancestry.commit};
}

static void settle(struct follower *follower)
{
    follower_follow(follower, NULL, 0);
    errands_finish(follower->errands);
    buffer_release(&follower->stream.received);
    follower->stream = (struct stream){0};
}

int follower_set_aside(struct follower *follower, struct error *error)
{
    SCOPED_FREE char *url = text_copy(follower->leader_url);
    int64_t epoch = follower->least_epoch;
    SCOPED_FREE char *kept = NULL;
    settle(follower);
    int result = copy_set_aside(follower->batch.copy, clock_now(), &kept, error);
    follower->state = *copy_state(follower->batch.copy);
    if (kept) {
        log_warning("this folder's database has been set aside as %s", kept);
        heard_clock_erase(follower->batch.folder);
        follower->clock.is_known = follower->batch.saved_clock.is_known = false;
    }
    follower_follow(follower, url, epoch);
    return result;
}

struct follower *follower_create(struct event_base *loop, const char *folder,
                                 struct errands *errands, const struct introduction *introduction)
{
    struct follower *follower = memory_allocate(sizeof *follower);
    follower->introduction = introduction;
    follower->errands = errands;
    follower->timer = timer_new(loop, advance, follower);
    follower->batch.folder = folder;
    follower->batch.copy = copy_open(folder);
    follower->state = *copy_state(follower->batch.copy);
    if (follower->state.ancestry.count > 0)
        follower->clock = follower->batch.saved_clock = heard_clock_load(folder);
    return follower;
}

struct heard_clock follower_destroy(struct follower *follower)
{
    settle(follower);
    struct heard_clock clock = follower->clock;
    copy_close(follower->batch.copy);
    timer_destroy(follower->timer);
    free(follower->problem);
    free(follower->complaint);
    free(follower);
    return clock;
}
