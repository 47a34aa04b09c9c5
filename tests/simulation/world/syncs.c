#include "tests/simulation/world/syncs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/store/disk_thread.h"
#include "manager/store/store.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

/* From SQLite's "WAL-mode File Format". */
enum {
    INDEX_PAGE_SIZE_AT = 14,
    INDEX_FRAME_COUNT_AT = 16,
    LOG_HEADER_SIZE = 32,
    FRAME_HEADER_SIZE = 24
};

struct disk_thread {
    bool is_for_checkpoints;
    struct timer *timer;
    void (*done)(void *context);
    void *context;
};

static struct {
    const char *database, *log, *index;
    int64_t slow_until;
    int64_t frames_syncing;
    int64_t frames_on_disk;
    struct buffer database_remains, log_remains;
} syncs;

void syncs_begin(const char *folder)
{
    syncs = (__typeof__(syncs)){.database = world_format("%s/" STORE_FILE, folder),
                                .log = world_format("%s/" STORE_FILE "-wal", folder),
                                .index = world_format("%s/" STORE_FILE "-shm", folder)};
}

void syncs_slow_down(int64_t duration)
{
    syncs.slow_until = world_elapsed() + duration;
}

static void read_index(void *value, size_t size, off_t offset)
{
    SCOPED(file_close) int descriptor = open(syncs.index, O_RDONLY | O_CLOEXEC);
    assert_int_equal(pread(descriptor, value, size, offset), size);
}

static int64_t frames_written(void)
{
    uint32_t frames = 0;
    read_index(&frames, sizeof frames, INDEX_FRAME_COUNT_AT);
    return frames;
}

static void finish_task(void *context)
{
    struct disk_thread *thread = context;
    timer_stop(thread->timer);
    if (!thread->is_for_checkpoints)
        syncs.frames_on_disk = syncs.frames_syncing;
    thread->done(thread->context);
}

struct disk_thread *disk_thread_create(struct event_base *loop, const char *name,
                                       struct error *error)
{
    (void)error;
    struct disk_thread *thread = memory_allocate(sizeof *thread);
    thread->is_for_checkpoints = text_equal(name, DISK_THREAD_CHECKPOINT);
    thread->timer = timer_new(loop, finish_task, thread);
    syncs.frames_on_disk = 0; /* a store begins its log afresh */
    return thread;
}

void disk_thread_destroy(struct disk_thread *thread)
{
    if (thread)
        timer_destroy(thread->timer);
    free(thread);
}

void disk_thread_start(struct disk_thread *thread, void (*work)(void *context),
                       void (*done)(void *context), void *context)
{
    thread->done = done;
    thread->context = context;
    work(context);
    syncs.frames_syncing = frames_written();
    if (thread->is_for_checkpoints)
        syncs.frames_on_disk = syncs.frames_syncing; /* it has synced the log itself */
    timer_start(thread->timer,
                world_between(2, world_elapsed() < syncs.slow_until ? SYNCS_SLOWEST : 12));
}

void disk_thread_wait(struct disk_thread *thread)
{
    if (timer_is_running(thread->timer))
        finish_task(thread);
}

int64_t syncs_frames_on_disk(void)
{
    return syncs.frames_on_disk;
}

void syncs_save_remains(int64_t frames)
{
    uint16_t page_size = 0;
    read_index(&page_size, sizeof page_size, INDEX_PAGE_SIZE_AT);
    int64_t written = frames_written();
    int64_t kept = world_chance(70) ? frames : world_between(frames, written);
    if (kept < written)
        account_count("power cuts that lost commits");
    struct error error;
    assert_succeeds(file_read(syncs.database, INT32_MAX, &syncs.database_remains, &error), &error);
    assert_succeeds(file_read(syncs.log, INT32_MAX, &syncs.log_remains, &error), &error);
    size_t length = LOG_HEADER_SIZE + (size_t)kept * (FRAME_HEADER_SIZE + page_size);
    if (length < syncs.log_remains.length)
        buffer_truncate(&syncs.log_remains, length);
}

static void put_back(const char *path, struct buffer *remains)
{
    struct error error;
    assert_succeeds(file_write(path, buffer_text(remains), remains->length, 0600, &error), &error);
    buffer_release(remains);
}

void syncs_put_back_remains(void)
{
    put_back(syncs.database, &syncs.database_remains);
    put_back(syncs.log, &syncs.log_remains);
    unlink(syncs.index);
}
