#include "manager/store/waiters.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/memory.h"

struct waiter {
    TAILQ_ENTRY(waiter) link;
    int64_t commit;
    store_callback *callback;
    void *context;
    struct error *failure;
};

struct waiters {
    TAILQ_HEAD(waiter_line, waiter) line;
};

struct waiters *waiters_create(void)
{
    struct waiters *waiters = memory_allocate(sizeof *waiters);
    TAILQ_INIT(&waiters->line);
    return waiters;
}

static void free_waiter(struct waiter *waiter)
{
    free(waiter->failure);
    free(waiter);
}

void waiters_destroy(struct waiters *waiters)
{
    if (!waiters)
        return;
    for (struct waiter *waiter = TAILQ_FIRST(&waiters->line), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        free_waiter(waiter);
    }
    free(waiters);
}

void waiters_add(struct waiters *waiters, int64_t commit, store_callback *callback, void *context)
{
    struct waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct waiter){.commit = commit, .callback = callback, .context = context};
    TAILQ_INSERT_TAIL(&waiters->line, waiter, link);
}

void waiters_fail(struct waiters *waiters, int64_t commit, const struct error *failure)
{
    for (struct waiter *waiter = TAILQ_LAST(&waiters->line, waiter_line);
         waiter && waiter->commit == commit; waiter = TAILQ_PREV(waiter, waiter_line, link)) {
        waiter->commit--;
        waiter->failure = memory_allocate(sizeof *failure);
        *waiter->failure = *failure;
    }
}

void waiters_release(struct waiters *waiters, int64_t durable)
{
    struct waiter *waiter;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that a removal moves the head */
    while ((waiter = TAILQ_FIRST(&waiters->line)) && waiter->commit <= durable) {
        TAILQ_REMOVE(&waiters->line, waiter, link);
        waiter->callback(waiter->context, waiter->failure);
        free_waiter(waiter);
    }
}
