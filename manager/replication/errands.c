#include "manager/replication/errands.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "manager/store/disk_thread.h"

struct errand {
    STAILQ_ENTRY(errand) link;
    void (*work)(void *context);
    void (*done)(void *context);
    void *context;
};

struct errands {
    struct disk_thread *thread;
    struct errand *running;
    STAILQ_HEAD(, errand) waiting;
};

struct errands *errands_create(struct event_base *loop, struct error *error)
{
    struct disk_thread *thread = disk_thread_create(loop, DISK_THREAD_COPY, error);
    if (!thread)
        return NULL;
    struct errands *errands = memory_allocate(sizeof *errands);
    errands->thread = thread;
    STAILQ_INIT(&errands->waiting);
    return errands;
}

void errands_destroy(struct errands *errands)
{
    if (!errands)
        return;
    errands_finish(errands);
    disk_thread_destroy(errands->thread);
    free(errands);
}

static void run(void *context)
{
    const struct errand *errand = ((struct errands *)context)->running;
    errand->work(errand->context);
}

static void start_next(struct errands *errands);

static void end(void *context)
{
    struct errands *errands = context;
    SCOPED_FREE struct errand *errand = TAKE(errands->running);
    errand->done(errand->context);
    start_next(errands);
}

static void start_next(struct errands *errands)
{
    if (errands->running || STAILQ_EMPTY(&errands->waiting))
        return;
    errands->running = STAILQ_FIRST(&errands->waiting);
    STAILQ_REMOVE_HEAD(&errands->waiting, link);
    disk_thread_start(errands->thread, run, end, errands);
}

void errands_add(struct errands *errands, void (*work)(void *context), void (*done)(void *context),
                 void *context)
{
    struct errand *errand = memory_allocate(sizeof *errand);
    *errand = (struct errand){.work = work, .done = done, .context = context};
    STAILQ_INSERT_TAIL(&errands->waiting, errand, link);
    start_next(errands);
}

void errands_finish(struct errands *errands)
{
    while (errands->running)
        disk_thread_wait(errands->thread);
}
