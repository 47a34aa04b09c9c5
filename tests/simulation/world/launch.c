#include "tests/simulation/world/launch.h"

#include <pthread.h>
#include <semaphore.h>

#include "tests/unit/support.h"

enum {
    MOST_AT_ONCE = 4
};

/* Its thread serves one start after another, since the product keeps buffers for each thread. */
static struct launch {
    bool has_thread;
    sem_t may_run;
    sem_t has_paused;
    struct event_base *process; /* NULL while it is free */
    void (*start)(void *context);
    void *context;
} launches[MOST_AT_ONCE];

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *serve(void *context)
{
    struct launch *launch = context;
    for (;;) {
        await(&launch->may_run);
        launch->start(launch->context);
        launch->process->launch = NULL;
        launch->process = NULL;
        sem_post(&launch->has_paused);
    }
    return NULL;
}

void launch_resume(struct event_base *process)
{
    struct launch *launch = process->launch;
    struct event_base *earlier = world_enter(process);
    sem_post(&launch->may_run);
    await(&launch->has_paused);
    world_enter(earlier);
}

void launch_begin(struct event_base *process, void (*start)(void *context), void *context)
{
    struct launch *launch = launches;
    while (launch->process)
        assert_true(++launch < launches + MOST_AT_ONCE);
    if (!launch->has_thread) {
        pthread_t thread;
        sem_init(&launch->may_run, 0, 0);
        sem_init(&launch->has_paused, 0, 0);
        assert_int_equal(pthread_create(&thread, NULL, serve, launch), 0);
        launch->has_thread = true;
    }
    launch->process = process;
    launch->start = start;
    launch->context = context;
    process->launch = launch;
    launch_resume(process);
}

int turn_loop(struct event_base *loop, int flags) REPLACES(event_base_loop);
int turn_loop(struct event_base *loop, int flags)
{
    (void)flags;
    if (!loop->launch) {
        fail_msg("%s ran its loop after it had started", loop->name);
    } else if (!loop->crashed) {
        sem_post(&loop->launch->has_paused);
        await(&loop->launch->may_run);
    }
    return loop->crashed ? -1 : 0;
}

int is_interrupted(struct event_base *loop) REPLACES(event_base_got_break);
int is_interrupted(struct event_base *loop)
{
    return loop->crashed;
}
