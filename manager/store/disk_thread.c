#include "manager/store/disk_thread.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "common/base/file.h"
#include "common/base/memory.h"

struct disk_thread {
    pthread_t id;
    sem_t started;
    atomic_bool has_ended;
    int bell; /* an eventfd, which wakes the loop once `has_ended` is set */
    struct event *event;
    void (*work)(void *context); /* NULL while there is no task */
    void (*done)(void *context);
    void *context;
};

static void *run_tasks(void *argument)
{
    struct disk_thread *thread = argument;
    for (;;) {
        if (sem_wait(&thread->started) < 0)
            continue;
        if (!thread->work)
            return NULL;
        thread->work(thread->context);
        atomic_store(&thread->has_ended, true);
        eventfd_write(thread->bell, 1);
    }
}

static bool finish_if_ended(struct disk_thread *thread)
{
    eventfd_t rings;
    if (eventfd_read(thread->bell, &rings) < 0 || !atomic_exchange(&thread->has_ended, false))
        return false;
    thread->work = NULL;
    event_del(thread->event);
    thread->done(thread->context);
    return true;
}

static void hear_bell(evutil_socket_t socket, short what, void *thread)
{
    (void)socket, (void)what;
    finish_if_ended(thread);
}

/* Signals are for the loop's thread, so the new one inherits a mask that blocks them all. */
static int spawn(struct disk_thread *thread)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int number = pthread_create(&thread->id, NULL, run_tasks, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = number;
    return number == 0 ? 0 : -1;
}

struct disk_thread *disk_thread_create(struct event_base *loop, const char *name,
                                       struct error *error)
{
    struct disk_thread *thread = memory_allocate(sizeof *thread);
    sem_init(&thread->started, 0, 0);
    thread->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (thread->bell < 0 || spawn(thread) < 0) {
        error_system(error, "starting the %s thread", name);
        file_close(&thread->bell);
        free(thread);
        return NULL;
    }
    pthread_setname_np(thread->id, name);
    thread->event =
        memory_require(event_new(loop, thread->bell, EV_READ | EV_PERSIST, hear_bell, thread));
    return thread;
}

void disk_thread_destroy(struct disk_thread *thread)
{
    if (!thread)
        return;
    sem_post(&thread->started);
    pthread_join(thread->id, NULL);
    sem_destroy(&thread->started);
    event_free(thread->event);
    file_close(&thread->bell);
    free(thread);
}

void disk_thread_start(struct disk_thread *thread, void (*work)(void *context),
                       void (*done)(void *context), void *context)
{
    thread->work = work;
    thread->done = done;
    thread->context = context;
    event_add(thread->event, NULL);
    sem_post(&thread->started);
}

void disk_thread_wait(struct disk_thread *thread)
{
    while (thread->work && !finish_if_ended(thread))
        poll(&(struct pollfd){.fd = thread->bell, .events = POLLIN}, 1, -1);
}
