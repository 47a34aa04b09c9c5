/* A thread that waits for the disk, so that the event loop need not. It runs one task at a time.
 *
 * These functions are the store's only use of threads and of the event loop's sockets, so a
 * simulation can replace them and decide when each task runs and ends. */
#pragma once

#include "common/base/error.h"

struct event_base;
struct disk_thread;

/* The store's two threads. The first only syncs commits, so none waits behind a checkpoint. */
#define DISK_THREAD_SYNC "sync"
#define DISK_THREAD_CHECKPOINT "checkpoint"
/* A replica's third, which makes snapshots or keeps a copy, and is there with or without a store.
 */
#define DISK_THREAD_COPY "copy"

struct disk_thread *disk_thread_create(struct event_base *loop, const char *name,
                                       struct error *error);
/* It must have no task. Accepts NULL. */
void disk_thread_destroy(struct disk_thread *thread);

/* Runs `work` on the thread, and afterwards `done` on the loop, never from within this call. The
 * thread must have no task; it has none again when `done` is called. */
void disk_thread_start(struct disk_thread *thread, void (*work)(void *context),
                       void (*done)(void *context), void *context);
/* Blocks until the task's `work` has run, and calls its `done`. Does nothing if there is none. */
void disk_thread_wait(struct disk_thread *thread);
