/* The order of writes, syncs and replies. The store's threads are replaced by tasks that run when a
 * test says, and the disk by a model in which a write is safe only once it has been synced. */
#include "tests/unit/support.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/disk_thread.h"
#include "manager/store/sql.h"

enum {
    MIB = 1024 * 1024,
    BLOCK = 4096,
    LONGEST_FILE = 128 * MIB,
    SLOTS = 40,
    RECORD_SIZE = 40000,
    FAILED_SYNC_STATUS = 1
};

struct disk_thread {
    void (*work)(void *context);
    void (*done)(void *context);
    void *context;
};

struct disk_file {
    char *path;
    char *synced; /* what a power cut is sure to leave */
    off_t synced_size;
    bool is_dirty[LONGEST_FILE / BLOCK];
    int descriptor; /* one of SQLite's, since closing another would drop its locks */
};

static struct {
    struct event_base *loop;
    char *folder;
    struct store *store;
    struct error error;
    struct disk_thread sync;
    struct disk_thread checkpoint;
    bool is_on_thread;

    struct disk_file database;
    struct disk_file wal;
    bool is_full;
    int syncs_until_failure;
    int syncs_on_loop;
    int wal_writes;
    int resets;

    int written;
    int acknowledged;
    struct buffer heard;
} world;

struct disk_thread *disk_thread_create(struct event_base *loop, const char *name,
                                       struct error *error)
{
    (void)loop, (void)error;
    return text_equal(name, DISK_THREAD_SYNC) ? &world.sync : &world.checkpoint;
}

void disk_thread_destroy(struct disk_thread *thread)
{
    assert_true(!thread || !thread->done);
}

void disk_thread_start(struct disk_thread *thread, void (*work)(void *context),
                       void (*done)(void *context), void *context)
{
    assert_null(thread->done);
    *thread = (struct disk_thread){work, done, context};
}

static void run_work(struct disk_thread *thread)
{
    world.is_on_thread = true;
    if (thread->work)
        thread->work(thread->context);
    thread->work = NULL;
    world.is_on_thread = false;
}

void disk_thread_wait(struct disk_thread *thread)
{
    run_work(thread);
    struct disk_thread task = *thread;
    thread->done = NULL;
    if (task.done)
        task.done(task.context);
}

static struct disk_file *file_of(int descriptor)
{
    if (world.database.path && file_is_at(descriptor, world.database.path))
        return &world.database;
    return world.wal.path && file_is_at(descriptor, world.wal.path) ? &world.wal : NULL;
}

static ssize_t write_to_model(int descriptor, const void *bytes, size_t length, off_t offset)
{
    struct disk_file *file = file_of(descriptor);
    if (file && world.is_full) {
        errno = ENOSPC;
        return -1;
    }
    if (file) {
        assert_in_range(offset + (off_t)length, 1, LONGEST_FILE);
        for (off_t block = offset / BLOCK; block * BLOCK < offset + (off_t)length; block++)
            file->is_dirty[block] = true;
        file->descriptor = descriptor;
    }
    world.wal_writes += file == &world.wal;
    world.resets += file == &world.wal && offset == 0 && *(const char *)bytes == 0;
    return pwrite(descriptor, bytes, length, offset);
}

static off_t size_of(const struct disk_file *file)
{
    struct stat found;
    assert_int_equal(stat(file->path, &found), 0);
    return found.st_size;
}

/* These two take the place of the C library's, for SQLite as well. */
int fdatasync(int descriptor) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    struct disk_file *file = file_of(descriptor);
    if (!file)
        return 0;
    if (world.syncs_until_failure > 0 && --world.syncs_until_failure == 0) {
        errno = EIO;
        return -1;
    }
    world.syncs_on_loop += !world.is_on_thread;
    file->synced_size = size_of(file);
    for (off_t block = 0; block * BLOCK < file->synced_size; block++)
        if (file->is_dirty[block])
            assert_true(pread(descriptor, file->synced + block * BLOCK, BLOCK, block * BLOCK) > 0);
    memset(file->is_dirty, 0, sizeof file->is_dirty);
    return 0;
}

int fsync(int descriptor) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    return fdatasync(descriptor);
}

static void open_store(void)
{
    world.store = store_open(world.loop, world.folder, &world.error);
    assert_succeeds(world.store ? 0 : -1, &world.error);
    world.syncs_on_loop = world.wal_writes = 0;
}

static int set_up(void **state)
{
    (void)state;
    memset(&world, 0, sizeof world);
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)write_to_model);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_to_model);
    world.loop = event_base_new();
    world.folder = test_folder_create();
    open_store();
    store_close(world.store);

    SCOPED(buffer_release) struct buffer made = {0};
    world.database.path = text_format("%s/" STORE_FILE, world.folder);
    world.wal.path = text_format("%s-wal", world.database.path);
    world.database.synced = memory_allocate(LONGEST_FILE);
    world.wal.synced = memory_allocate(LONGEST_FILE);
    assert_succeeds(file_read(world.database.path, MIB, &made, &world.error), &world.error);
    memcpy(world.database.synced, made.bytes, made.length);
    world.database.synced_size = (off_t)made.length;
    open_store();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    store_close(world.store);
    event_base_free(world.loop);
    test_folder_remove(world.folder);
    free(TAKE(world.database.path));
    free(TAKE(world.wal.path));
    free(world.database.synced);
    free(world.wal.synced);
    buffer_release(&world.heard);
    return 0;
}

static void turn(void)
{
    event_base_loop(world.loop, EVLOOP_NONBLOCK);
}

static void acknowledge(void *context, const struct error *failure)
{
    (void)context;
    assert_null(failure);
    world.acknowledged++;
}

/* Records are numbered from 1 and go round a few rows, so that an old page can be told from a new.
 * Each also adds to a sum, which a statement that was lost or run twice would spoil. */
static void write_record(void)
{
    static char text[RECORD_SIZE];
    int number = ++world.written;
    memset(text, 'a' + number % 26, sizeof text - 1);
    text[snprintf(text, sizeof text, "%d", number)] = ' ';
    assert_succeeds(sql_write(world.store, "REPLACE INTO settings VALUES ('slot' || ?, ?)",
                              SQL_VALUES(sql_integer(number % SLOTS), sql_text(text)),
                              &world.error),
                    &world.error);
    json_auto_t *first = json_array();
    double one = 1;
    assert_succeeds(sql_write(world.store,
                              "INSERT INTO settings VALUES ('sum', length(?) - 1) "
                              "ON CONFLICT DO UPDATE SET value = value + ?",
                              SQL_VALUES(sql_json(first), sql_real(&one)), &world.error),
                    &world.error);
    store_when_durable(world.store, acknowledge, NULL);
}

enum survivors {
    SURVIVORS_NONE,
    SURVIVORS_ALL,
    SURVIVORS_ALL_BUT_THE_START, /* the worst for a log that has just been reset */
    SURVIVORS_COUNT
};

static void save_remains(const struct disk_file *file, enum survivors survivors, const char *path)
{
    SCOPED(file_close) int copy = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(copy, file->synced, (size_t)file->synced_size), file->synced_size);
    if (survivors == SURVIVORS_NONE)
        return;
    char bytes[BLOCK];
    for (off_t block = survivors == SURVIVORS_ALL ? 0 : 40; block < LONGEST_FILE / BLOCK; block++) {
        if (!file->is_dirty[block])
            continue;
        ssize_t length = pread(file->descriptor, bytes, BLOCK, block * BLOCK);
        assert_int_equal(pwrite(copy, bytes, (size_t)length, block * BLOCK), length);
    }
}

static int query(sqlite3 *database, const char *text)
{
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_prepare_v2(database, text, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int value = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    return value;
}

/* Checks that the database is whole, as of some commit, and gives the number of its last record. */
static int last_record_after_cut(enum survivors survivors)
{
    char *folder = test_folder_create();
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, folder);
    SCOPED_FREE char *wal = text_format("%s-wal", path);
    save_remains(&world.database, survivors, path);
    save_remains(&world.wal, survivors, wal);
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_true(query(database, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
    int last = query(database, "SELECT total(value) FROM settings WHERE name = 'sum'");
    SCOPED_FREE char *latest =
        text_format("SELECT count(*) FROM settings WHERE name LIKE 'slot%%' AND "
                    "value + 0 BETWEEN %d AND %d AND unicode(substr(value, -1)) = 97 + value %% 26",
                    last - SLOTS + 1, last);
    assert_int_equal(query(database, latest), last < SLOTS ? last : SLOTS);
    sqlite3_close(database);
    test_folder_remove(folder);
    return last;
}

static void assert_a_cut_loses_nothing_acknowledged(void)
{
    for (enum survivors survivors = 0; survivors < SURVIVORS_COUNT; survivors++)
        assert_in_range(last_record_after_cut(survivors), world.acknowledged, world.written);
}

/* Leaves a transaction open, as a busy manager always has. */
static void keep_busy(void)
{
    turn();
    write_record();
    run_work(&world.sync);
    turn();
    write_record();
    disk_thread_wait(&world.sync);
}

static void keep_busy_until_a_checkpoint(void)
{
    for (int rounds = 0; !world.checkpoint.done; rounds++) {
        assert_in_range(rounds, 0, 1000);
        keep_busy();
    }
}

static void note(void *word, const struct error *failure)
{
    buffer_format(&world.heard, "%s%s ", (const char *)word, failure ? "-failed" : "");
}

static void write_word(char *word)
{
    store_next_revision(world.store);
    store_set_setting(world.store, word, "", &world.error);
    store_when_durable(world.store, note, word);
}

static void replies_wait_for_the_sync_and_later_writes_share_the_next(void **state)
{
    (void)state;
    store_on_commit(world.store, note, "commit");
    store_on_durable(world.store, note, "durable");
    write_word("a");
    turn();
    store_when_durable(world.store, note, "read");
    run_work(&world.sync);
    write_word("b");
    turn();
    write_word("c");
    turn();
    assert_string_equal(buffer_text(&world.heard), "commit ");
    assert_int_equal(store_commit_number(world.store), 2);
    assert_int_equal(store_durable_number(world.store), 0);
    assert_int_equal(store_durable_revision(world.store), 0);

    disk_thread_wait(&world.sync);
    turn();
    assert_string_equal(buffer_text(&world.heard), "commit durable a read commit ");
    assert_int_equal(store_durable_revision(world.store), 1);
    disk_thread_wait(&world.sync);
    assert_string_equal(buffer_text(&world.heard), "commit durable a read commit durable b c ");
    assert_int_equal(store_durable_number(world.store), 2);
    assert_int_equal(store_durable_revision(world.store), 3);
    assert_int_equal(world.syncs_on_loop, 0);
    assert_int_equal(world.wal_writes, 3); /* the header, and one for each commit */
}

static void a_large_transaction_commits_during_a_sync_but_is_not_covered_by_it(void **state)
{
    (void)state;
    write_record();
    turn();
    run_work(&world.sync);
    while (store_commit_number(world.store) < 4) {
        assert_in_range(world.written, 0, 3 * MIB / RECORD_SIZE);
        write_record();
        turn();
    }
    disk_thread_wait(&world.sync);
    assert_int_equal(world.acknowledged, 1);
    assert_int_equal(last_record_after_cut(SURVIVORS_NONE), 1);
    assert_succeeds(store_commit(world.store, &world.error), &world.error);
    assert_int_equal(world.acknowledged, world.written);
    assert_int_equal(last_record_after_cut(SURVIVORS_NONE), world.written);
}

static void a_full_disk_fails_one_commit_and_its_waiters_keep_their_place(void **state)
{
    (void)state;
    static char large[2 * MIB];
    memset(large, 'x', sizeof large - 1);
    store_on_commit(world.store, note, "commit");
    write_record();
    write_word("a");
    turn();
    world.is_full = true;
    write_word("b");
    store_set_setting(world.store, "large", large, &world.error);
    turn();
    assert_string_equal(buffer_text(&world.heard), "commit commit-failed ");
    assert_int_equal(store_revision(world.store), 1);
    assert_int_equal(store_commit_number(world.store), 1);

    world.is_full = false;
    write_word("c");
    disk_thread_wait(&world.sync);
    assert_string_equal(buffer_text(&world.heard), "commit commit-failed a b-failed ");
    assert_int_equal(last_record_after_cut(SURVIVORS_NONE), 1);
    assert_succeeds(store_commit(world.store, &world.error), &world.error);
    assert_string_equal(buffer_text(&world.heard), "commit commit-failed a b-failed commit c ");
    SCOPED_FREE char *value = NULL;
    assert_succeeds(store_get_setting(world.store, "b", &value, &world.error), &world.error);
    assert_null(value);
}

static void a_busy_log_is_reset_safely_with_no_sync_on_the_loop(void **state)
{
    (void)state;
    while (world.resets < 2) {
        keep_busy_until_a_checkpoint();
        for (int steps = 0; world.checkpoint.done; steps++) {
            assert_in_range(steps, 0, 4);
            keep_busy();
            assert_a_cut_loses_nothing_acknowledged();
            run_work(&world.checkpoint);
            keep_busy();
            disk_thread_wait(&world.checkpoint);
            turn();
            assert_a_cut_loses_nothing_acknowledged();
        }
    }
    assert_succeeds(store_commit(world.store, &world.error), &world.error);
    assert_int_equal(last_record_after_cut(SURVIVORS_NONE), world.written);
    assert_int_equal(world.syncs_on_loop, 0);
    assert_in_range(size_of(&world.wal), 0, 20 * MIB);
}

/* This is when SQLite would reset the log by itself, and sync the new header. */
static void a_commit_just_after_a_whole_checkpoint_makes_no_sync(void **state)
{
    (void)state;
    keep_busy_until_a_checkpoint();
    assert_succeeds(store_commit(world.store, &world.error), &world.error);
    run_work(&world.checkpoint);
    write_record();
    assert_succeeds(store_commit(world.store, &world.error), &world.error);
    assert_int_equal(world.syncs_on_loop, 0);
    assert_a_cut_loses_nothing_acknowledged();
}

static void keep_busy_until_commits_are_held(void)
{
    keep_busy_until_a_checkpoint();
    disk_thread_wait(&world.checkpoint);
    keep_busy();
    int acknowledged = world.acknowledged;
    keep_busy();
    disk_thread_wait(&world.sync);
    assert_int_equal(world.acknowledged, acknowledged);
}

static void a_transaction_that_outgrows_memory_during_a_reset_syncs_for_itself(void **state)
{
    (void)state;
    keep_busy_until_commits_are_held();
    disk_thread_wait(&world.checkpoint);
    assert_int_equal(world.resets, 1);
    assert_succeeds(sql_write(world.store, "REPLACE INTO settings VALUES ('big', zeroblob(2e7))",
                              NULL, &world.error),
                    &world.error);
    assert_int_equal(world.syncs_on_loop, 1);
    assert_a_cut_loses_nothing_acknowledged();
}

static void writers_that_outrun_a_checkpoint_wait_for_it(void **state)
{
    (void)state;
    keep_busy_until_commits_are_held();
    for (int rounds = 0; world.resets == 0; rounds++) {
        assert_in_range(rounds, 0, 8 * MIB / RECORD_SIZE);
        keep_busy();
    }
    assert_a_cut_loses_nothing_acknowledged();
}

static void a_doomed_transaction_is_not_made_again_after_a_reset(void **state)
{
    (void)state;
    keep_busy_until_a_checkpoint();
    disk_thread_wait(&world.checkpoint);
    assert_succeeds(store_commit(world.store, &world.error), &world.error);
    write_word("a");
    assert_int_equal(
        sql_write(world.store, "INSERT INTO settings VALUES ('a', '')", NULL, &world.error), -1);
    disk_thread_wait(&world.checkpoint);
    turn();
    assert_int_equal(world.resets, 1);
    assert_string_equal(buffer_text(&world.heard), "a-failed ");
    SCOPED_FREE char *value = NULL;
    assert_succeeds(store_get_setting(world.store, "a", &value, &world.error), &world.error);
    assert_null(value);
}

static void a_reader_holds_back_no_commit_and_the_space_returns_after_it(void **state)
{
    (void)state;
    keep_busy();
    sqlite3 *reader = NULL;
    assert_int_equal(sqlite3_open(world.database.path, &reader), SQLITE_OK);
    assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM settings", NULL, NULL, NULL), 0);
    while (size_of(&world.wal) < 80 * MIB) {
        keep_busy();
        disk_thread_wait(&world.checkpoint);
        assert_in_range(world.written - world.acknowledged, 0, 4);
    }
    assert_int_equal(world.resets, 0);
    sqlite3_close(reader);
    for (off_t size, rounds = 0; (size = size_of(&world.wal)) > 64 * MIB; rounds++) {
        assert_in_range(rounds, 0, 200);
        keep_busy();
        disk_thread_wait(&world.checkpoint);
        assert_true(size_of(&world.wal) >= size - 8 * MIB);
    }
    assert_int_equal(world.syncs_on_loop, 0);
    assert_a_cut_loses_nothing_acknowledged();
}

static void a_checkpoint_that_finds_the_disk_full_is_tried_again(void **state)
{
    (void)state;
    keep_busy_until_a_checkpoint();
    world.is_full = true;
    disk_thread_wait(&world.checkpoint);
    world.is_full = false;
    while (world.resets == 0) {
        keep_busy_until_a_checkpoint();
        disk_thread_wait(&world.checkpoint);
    }
    assert_a_cut_loses_nothing_acknowledged();
}

/* Runs `live` in a process of its own, with the store opened anew, and gives its exit status. */
static int run_process(void (*live)(void))
{
    store_close(TAKE(world.store));
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        open_store();
        live();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void commit_without_a_sync(void)
{
    write_record();
    turn();
}

static void a_start_puts_inherited_commits_on_disk(void **state)
{
    (void)state;
    assert_int_equal(run_process(commit_without_a_sync), 0);
    open_store();
    world.written = 1;
    assert_int_equal(last_record_after_cut(SURVIVORS_NONE), 1);
}

static void exit_on_hearing(void *context, const struct error *failure)
{
    (void)context, (void)failure;
    _exit(FAILED_SYNC_STATUS + 1);
}

static void fail_the_sync_of_a_commit(void)
{
    write_record();
    store_when_durable(world.store, exit_on_hearing, NULL);
    world.syncs_until_failure = 1;
    store_commit(world.store, &world.error);
}

static void fail_the_sync_of_the_database(void)
{
    keep_busy_until_a_checkpoint();
    world.syncs_until_failure = 2;
    disk_thread_wait(&world.checkpoint);
}

static void a_failed_sync_ends_the_process_and_tells_nobody(void **state)
{
    (void)state;
    assert_int_equal(run_process(fail_the_sync_of_a_commit), FAILED_SYNC_STATUS);
    assert_int_equal(run_process(fail_the_sync_of_the_database), FAILED_SYNC_STATUS);
    open_store();
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(replies_wait_for_the_sync_and_later_writes_share_the_next),
        TEST(a_large_transaction_commits_during_a_sync_but_is_not_covered_by_it),
        TEST(a_full_disk_fails_one_commit_and_its_waiters_keep_their_place),
        TEST(a_busy_log_is_reset_safely_with_no_sync_on_the_loop),
        TEST(a_commit_just_after_a_whole_checkpoint_makes_no_sync),
        TEST(a_transaction_that_outgrows_memory_during_a_reset_syncs_for_itself),
        TEST(writers_that_outrun_a_checkpoint_wait_for_it),
        TEST(a_doomed_transaction_is_not_made_again_after_a_reset),
        TEST(a_reader_holds_back_no_commit_and_the_space_returns_after_it),
        TEST(a_checkpoint_that_finds_the_disk_full_is_tried_again),
        TEST(a_start_puts_inherited_commits_on_disk),
        TEST(a_failed_sync_ends_the_process_and_tells_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
