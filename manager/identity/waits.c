#include "manager/identity/waits.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/clock.h"

struct wait {
    TAILQ_ENTRY(wait) link;
    struct keeper_wait callbacks;
    int64_t changes;
    int64_t since;
};

struct waits {
    TAILQ_HEAD(wait_line, wait) line;
    size_t undoable;
};

struct waits *waits_create(void)
{
    struct waits *waits = memory_allocate(sizeof *waits);
    TAILQ_INIT(&waits->line);
    return waits;
}

void waits_destroy(struct waits *waits)
{
    free(waits);
}

void waits_add(struct waits *waits, int64_t changes, const struct keeper_wait *wait)
{
    struct wait *added = memory_allocate(sizeof *added);
    *added = (struct wait){.callbacks = {wait->context, wait->done, .undo = wait->undo},
                           .changes = changes,
                           .since = clock_monotonic()};
    TAILQ_INSERT_TAIL(&waits->line, added, link);
    waits->undoable += wait->undo != NULL;
}

int64_t waits_oldest(const struct waits *waits)
{
    const struct wait *wait = TAILQ_FIRST(&waits->line);
    return wait ? wait->since : CLOCK_NEVER;
}

bool waits_can_undo(const struct waits *waits)
{
    return waits->undoable > 0;
}

static void answer(struct waits *waits, struct wait *wait, const struct error *failure)
{
    struct keeper_wait callbacks = wait->callbacks;
    TAILQ_REMOVE(&waits->line, wait, link);
    waits->undoable -= callbacks.undo != NULL;
    free(wait);
    if (failure && callbacks.undo)
        callbacks.undo(callbacks.context);
    callbacks.done(callbacks.context, failure);
}

void waits_release(struct waits *waits, int64_t changes)
{
    struct wait *wait;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that a removal moves the head */
    while ((wait = TAILQ_FIRST(&waits->line)) && wait->changes <= changes)
        answer(waits, wait, NULL);
}

void waits_fail(struct waits *waits, const struct error *failure)
{
    struct wait *wait;
    while ((wait = TAILQ_LAST(&waits->line, wait_line)))
        answer(waits, wait, failure); /* NOLINT(clang-analyzer-unix.Malloc): as above */
}
