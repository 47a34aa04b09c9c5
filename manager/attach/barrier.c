#include "manager/attach/barrier.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/timer.h"
#include "common/model/marks.h"

#define PATIENCE (3 * CLOCK_SECOND)

enum {
    MOST_TRIES = 8
};

struct barrier {
    struct barrier_options options;
    struct kube_call *call;
    struct timer *patience;
    size_t tries;
    int64_t reached; /* by the watch */
    int64_t awaited; /* 0 until the write has been answered */
};

static void give_up(void *context)
{
    const struct barrier *barrier = context;
    barrier->options.ended(barrier->options.context, false);
}

static bool write_mark(struct barrier *barrier);

static void wrote_mark(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct barrier *barrier = context;
    barrier->call = NULL;
    if (failure) {
        /* That job may have been deleted. */
        if (!write_mark(barrier))
            give_up(barrier);
        return;
    }
    barrier->awaited = upstream_revision_of(reply->object);
    /* The cluster's own data may have been restored, from before the position. */
    if (barrier->awaited <= barrier->options.position)
        give_up(barrier);
    else
        barrier_note_position(barrier, barrier->reached);
}

static bool write_mark(struct barrier *barrier)
{
    const struct barrier_options *options = &barrier->options;
    const struct write_back *chosen = importer_sample(options->importer, barrier->tries++);
    if (!chosen || barrier->tries > MOST_TRIES || !term_is_held(options->term))
        return false;
    json_auto_t *patch = json_object();
    tree_set(patch,
             json_sprintf("%lld/%lld", (long long)options->term->epoch, (long long)clock_now()),
             "metadata", "annotations", ANNOTATION_READ_AT);
    barrier->call = write_back_patch_aside(chosen, patch, wrote_mark, barrier);
    return true;
}

struct barrier *barrier_create(const struct barrier_options *options)
{
    struct barrier *barrier = memory_allocate(sizeof *barrier);
    *barrier = (struct barrier){
        *options, .patience = timer_new(upstream_loop(options->upstream), give_up, barrier)};
    timer_start(barrier->patience, write_mark(barrier) ? PATIENCE : 0);
    return barrier;
}

void barrier_destroy(struct barrier *barrier)
{
    if (!barrier)
        return;
    kube_call_cancel(barrier->call);
    timer_destroy(barrier->patience);
    free(barrier);
}

void barrier_note_position(struct barrier *barrier, int64_t position)
{
    if (!barrier)
        return;
    barrier->reached = position;
    if (barrier->awaited && position >= barrier->awaited)
        barrier->options.ended(barrier->options.context, true);
    else if (timer_is_running(barrier->patience) && barrier->tries <= MOST_TRIES)
        timer_start(barrier->patience, PATIENCE);
}
