#include "tests/unit/support.h"

#include <event2/event.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/store/sql.h"
#include "schema/files.h"

static int writes_until_kill;

/* The fatal write is cut in half. */
static ssize_t write_or_die(int descriptor, const void *bytes, size_t length, off_t offset)
{
    bool is_fatal = --writes_until_kill == 0;
    ssize_t written = pwrite(descriptor, bytes, is_fatal ? length / 2 : length, offset);
    if (is_fatal)
        raise(SIGKILL);
    return written;
}

static void make_first_format(const char *folder)
{
    const struct schema_file *first = schema_files;
    while (!text_starts_with(first->path, "migrations/"))
        first++;
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, folder);
    SCOPED_FREE char *script = text_format(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN; %s;"
        "PRAGMA application_id = 0x46455259; PRAGMA user_version = 1;"
        "WITH numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < 500)"
        "INSERT INTO objects SELECT n, 'events', 'default', 'e' || n, 'job', NULL, n, '{}' "
        "FROM numbers; COMMIT",
        first->text);
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static bool survives_opening(const char *folder, int writes)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        writes_until_kill = writes;
        sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
        vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)write_or_die);
        vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_or_die);
        struct error error;
        _exit(store_open(event_base_new(), folder, &error) ? 0 : 1);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status == 0;
}

/* The format, the schema and the rows, once a store has opened the folder. */
static char *describe(const char *folder)
{
    struct error error;
    struct event_base *loop = event_base_new();
    struct store *store = store_open(loop, folder, &error);
    assert_succeeds(store ? 0 : -1, &error);
    struct buffer text = {0};
    assert_succeeds(sql_read_text(store,
                                  "SELECT (SELECT * FROM pragma_integrity_check) || ' ' || "
                                  "(SELECT count(*) FROM objects) || ' ' || "
                                  "(SELECT count(*) FROM expiries) || ' ' || "
                                  "(SELECT * FROM pragma_user_version) || "
                                  "(SELECT group_concat(sql) FROM sqlite_master)",
                                  NULL, &text, &error),
                    &error);
    store_close(store);
    event_base_free(loop);
    return text.bytes;
}

static void a_kill_at_any_write_of_a_migration_loses_nothing(void **state)
{
    (void)state;
    SCOPED_FREE char *undisturbed = NULL;
    int writes = 0;
    for (bool is_past_the_end = false; !is_past_the_end; writes++) {
        char *folder = test_folder_create();
        make_first_format(folder);
        is_past_the_end = writes > 0 && survives_opening(folder, writes);
        SCOPED_FREE char *found = describe(folder);
        if (writes == 0)
            undisturbed = TAKE(found);
        else
            assert_string_equal(found, undisturbed);
        test_folder_remove(folder);
    }
    assert_true(text_starts_with(undisturbed, "ok 500 500 "));
    assert_true(writes > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_at_any_write_of_a_migration_loses_nothing),
    };
    log_configure("warning", NULL, &(struct error){0});
    return cmocka_run_group_tests(tests, NULL, NULL);
}
