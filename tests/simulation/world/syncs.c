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
    INDEX_CHECKPOINTED_AT = 96,
    LOG_HEADER_SIZE = 32,
    FRAME_HEADER_SIZE = 24
};

struct disk_thread {
    struct disk *disk;
    enum {
        FOR_SYNCS,
        FOR_CHECKPOINTS,
        FOR_COPIES
    } purpose;
    struct timer *timer;
    void (*done)(void *context);
    void *context;
};

struct disk {
    const char *database, *log, *index;
    int64_t slow_until;
    int64_t frames_syncing;
    int64_t frames_on_disk;
    struct buffer database_remains, log_remains;
};

struct disk *syncs_add_disk(const char *folder)
{
    struct disk *disk = world_allocate(sizeof *disk);
    *disk = (struct disk){.database = world_format("%s/" STORE_FILE, folder),
                          .log = world_format("%s/" STORE_FILE "-wal", folder),
                          .index = world_format("%s/" STORE_FILE "-shm", folder)};
    return disk;
}

void syncs_slow_down(struct disk *disk, int64_t duration)
{
    disk->slow_until = world_elapsed() + duration;
}

static void read_index(const struct disk *disk, void *value, size_t size, off_t offset)
{
    SCOPED(file_close) int descriptor = open(disk->index, O_RDONLY | O_CLOEXEC);
    assert_int_equal(pread(descriptor, value, size, offset), size);
}

static int64_t frames_written(const struct disk *disk)
{
    uint32_t frames = 0;
    read_index(disk, &frames, sizeof frames, INDEX_FRAME_COUNT_AT);
    return frames;
}

static void finish_task(void *context)
{
    struct disk_thread *thread = context;
    struct disk *disk = thread->disk;
    timer_stop(thread->timer);
    if (thread->purpose == FOR_SYNCS)
        disk->frames_on_disk = disk->frames_syncing;
    thread->done(thread->context);
}

struct disk_thread *disk_thread_create(struct event_base *loop, const char *name,
                                       struct error *error)
{
    (void)error;
    struct disk_thread *thread = memory_allocate(sizeof *thread);
    thread->purpose = text_equal(name, DISK_THREAD_SYNC)         ? FOR_SYNCS
                      : text_equal(name, DISK_THREAD_CHECKPOINT) ? FOR_CHECKPOINTS
                                                                 : FOR_COPIES;
    thread->timer = timer_new(loop, finish_task, thread);
    thread->disk = loop->disk;
    thread->disk->frames_on_disk = 0; /* a store begins its log afresh */
    return thread;
}

void disk_thread_destroy(struct disk_thread *thread)
{
    if (!thread)
        return;
    if (thread->purpose == FOR_SYNCS)
        thread->disk->frames_on_disk = 0; /* a standby syncs its log only for a checkpoint */
    timer_destroy(thread->timer);
    free(thread);
}

void disk_thread_start(struct disk_thread *thread, void (*work)(void *context),
                       void (*done)(void *context), void *context)
{
    struct disk *disk = thread->disk;
    thread->done = done;
    thread->context = context;
    work(context);
    if (thread->purpose != FOR_COPIES)
        disk->frames_syncing = frames_written(disk);
    if (thread->purpose == FOR_CHECKPOINTS)
        disk->frames_on_disk = disk->frames_syncing; /* it has synced the log itself */
    timer_start(thread->timer,
                world_between(2, world_elapsed() < disk->slow_until ? SYNCS_SLOWEST : 12));
}

void disk_thread_wait(struct disk_thread *thread)
{
    if (timer_is_running(thread->timer))
        finish_task(thread);
}

int64_t syncs_frames_on_disk(const struct disk *disk)
{
    return disk->frames_on_disk;
}

void syncs_save_remains(struct disk *disk, int64_t frames)
{
    if (!file_exists(disk->index))
        return; /* no store is open */
    uint16_t page_size = 0;
    read_index(disk, &page_size, sizeof page_size, INDEX_PAGE_SIZE_AT);
    uint32_t checkpointed = 0;
    read_index(disk, &checkpointed, sizeof checkpointed, INDEX_CHECKPOINTED_AT);
    frames = frames > checkpointed ? frames : checkpointed;
    int64_t written = frames_written(disk);
    int64_t kept = world_chance(70) ? frames : world_between(frames, written);
    if (kept < written)
        account_count("power cuts that lost commits");
    struct error error;
    assert_succeeds(file_read(disk->database, INT32_MAX, &disk->database_remains, &error), &error);
    assert_succeeds(file_read(disk->log, INT32_MAX, &disk->log_remains, &error), &error);
    size_t length = LOG_HEADER_SIZE + (size_t)kept * (FRAME_HEADER_SIZE + page_size);
    if (length < disk->log_remains.length)
        buffer_truncate(&disk->log_remains, length);
}

static void put_back(const char *path, struct buffer *remains)
{
    struct error error;
    assert_succeeds(file_write(path, buffer_text(remains), remains->length, 0600, &error), &error);
    buffer_release(remains);
}

void syncs_put_back_remains(struct disk *disk)
{
    if (disk->database_remains.length == 0)
        return;
    put_back(disk->database, &disk->database_remains);
    put_back(disk->log, &disk->log_remains);
    unlink(disk->index);
}
