#include "tests/unit/support.h"

#include <event2/event.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/object_table.h"

#define COUNT_OBJECTS "SELECT count(*) FROM objects"

struct fixture {
    struct event_base *loop;
    char *folder;
    char *path;
    struct store *store;
    struct error error;
    int calls;
    int failures;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_allocate(sizeof *fixture);
    fixture->loop = event_base_new();
    fixture->folder = test_folder_create();
    fixture->path = text_format("%s/ferry.db", fixture->folder);
    fixture->store = store_open(fixture->loop, fixture->folder, &fixture->error);
    return fixture->store ? 0 : -1;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    store_close(fixture->store);
    event_base_free(fixture->loop);
    test_folder_remove(fixture->folder);
    free(fixture->path);
    free(fixture);
    return 0;
}

/* Through a connection of its own, which sees only what has been committed. */
static int query_outside(const struct fixture *fixture, const char *text)
{
    sqlite3 *database = NULL;
    sqlite3_stmt *statement = NULL;
    assert_int_equal(sqlite3_open(fixture->path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(database, text, -1, &statement, NULL), SQLITE_OK);
    int value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int(statement, 0) : -1;
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return value;
}

static int insert(struct fixture *fixture, const char *name)
{
    struct object_row row = {.id = store_next_revision(fixture->store),
                             .resource = "things",
                             .namespace = "",
                             .name = name,
                             .text = "{}"};
    return object_table_insert(fixture->store, &row, &fixture->error);
}

static void count_call(void *context, const struct error *failure)
{
    struct fixture *fixture = context;
    fixture->calls++;
    fixture->failures += failure != NULL;
}

static void a_pace_delays_a_long_run_of_commits_and_no_short_one(void **state)
{
    struct fixture *fixture = *state;
    store_set_pace(fixture->store, CLOCK_HOUR);
    for (int index = 0; index < 15; index++) {
        assert_succeeds(insert(fixture, (char[]){(char)('a' + index), '\0'}), &fixture->error);
        event_base_loop(fixture->loop, EVLOOP_NONBLOCK);
        while (store_durable_number(fixture->store) < query_outside(fixture, COUNT_OBJECTS))
            event_base_loop(fixture->loop, EVLOOP_ONCE);
    }
    store_when_durable(fixture->store, count_call, fixture);
    assert_int_equal(query_outside(fixture, COUNT_OBJECTS), 10);
    assert_int_equal(fixture->calls, 0);
    assert_succeeds(store_commit(fixture->store, &fixture->error), &fixture->error);
    assert_int_equal(query_outside(fixture, COUNT_OBJECTS), 15);
    assert_int_equal(fixture->calls, 1);
}

static void waiters_hear_only_after_one_shared_commit(void **state)
{
    struct fixture *fixture = *state;
    store_on_commit(fixture->store, count_call, fixture);
    assert_succeeds(insert(fixture, "a'); DROP TABLE objects; --"), &fixture->error);
    store_when_durable(fixture->store, count_call, fixture);
    assert_succeeds(insert(fixture, "b"), &fixture->error);
    assert_int_equal(fixture->calls, 0);
    assert_int_equal(query_outside(fixture, COUNT_OBJECTS), 0);

    event_base_dispatch(fixture->loop);
    assert_int_equal(store_durable_number(fixture->store), 1);
    assert_int_equal(fixture->calls, 2);
    assert_int_equal(query_outside(fixture, COUNT_OBJECTS), 2);
}

static void one_failed_write_undoes_the_transaction(void **state)
{
    struct fixture *fixture = *state;
    assert_succeeds(insert(fixture, "a"), &fixture->error);
    store_when_durable(fixture->store, count_call, fixture);
    assert_int_equal(insert(fixture, "a"), -1);
    assert_int_equal(insert(fixture, "b"), -1);
    assert_int_equal(store_commit(fixture->store, &fixture->error), -1);
    assert_int_equal(fixture->failures, 1);
    assert_int_equal(store_revision(fixture->store), 0);

    assert_succeeds(insert(fixture, "c"), &fixture->error);
    assert_succeeds(store_commit(fixture->store, &fixture->error), &fixture->error);
    assert_int_equal(query_outside(fixture, COUNT_OBJECTS), 1);
}

static void the_revision_survives_a_restart(void **state)
{
    struct fixture *fixture = *state;
    assert_succeeds(insert(fixture, "a"), &fixture->error);
    store_next_revision(fixture->store);
    store_close(fixture->store);
    fixture->store = store_open(fixture->loop, fixture->folder, &fixture->error);
    assert_int_equal(store_revision(fixture->store), 2);
}

/* The log's header counts its resets. */
static int count_resets(const struct fixture *fixture)
{
    SCOPED_FREE char *path = text_format("%s-wal", fixture->path);
    SCOPED(file_close) int descriptor = open(path, O_RDONLY);
    unsigned char header[16] = {0};
    assert_true(read(descriptor, header, sizeof header) >= 0);
    return header[15];
}

static void the_threads_reset_the_log_though_writes_never_pause(void **state)
{
    struct fixture *fixture = *state;
    static char name[12000];
    memset(name, 'x', sizeof name - 1);
    int written = 0;
    for (int wanted = count_resets(fixture) + 3; count_resets(fixture) < wanted;) {
        assert_in_range(written, 0, 50000);
        name[snprintf(name, sizeof name, "%06d", written)] = 'x';
        assert_succeeds(insert(fixture, name), &fixture->error);
        store_when_durable(fixture->store, count_call, fixture);
        written++;
        do
            event_base_loop(fixture->loop, EVLOOP_ONCE);
        while (written - fixture->calls > 50);
    }
    assert_succeeds(store_commit(fixture->store, &fixture->error), &fixture->error);
    assert_int_equal(fixture->calls, written);
    assert_int_equal(fixture->failures, 0);
    assert_int_equal(query_outside(fixture, COUNT_OBJECTS), written);
}

static void assert_refused(struct fixture *fixture, const char *words)
{
    assert_null(store_open(fixture->loop, fixture->folder, &fixture->error));
    assert_contains(fixture->error.message, fixture->folder);
    assert_contains(fixture->error.message, words);
}

static void a_second_manager_is_refused(void **state)
{
    assert_refused(*state, "another manager");
}

static void newer_data_is_refused_and_left_alone(void **state)
{
    struct fixture *fixture = *state;
    store_close(TAKE(fixture->store));
    query_outside(fixture, "PRAGMA user_version = 999");
    assert_refused(fixture, "newer version");
    assert_int_equal(query_outside(fixture, "PRAGMA user_version"), 999);
}

static void a_damaged_or_foreign_file_is_refused(void **state)
{
    struct fixture *fixture = *state;
    store_close(TAKE(fixture->store));
    query_outside(fixture, "PRAGMA application_id = 7");
    assert_refused(fixture, "not a Ferry database");
    const char junk[4096] = "not a database";
    assert_succeeds(file_write(fixture->path, junk, sizeof junk, 0600, &fixture->error),
                    &fixture->error);
    assert_refused(fixture, "damaged");
    assert_succeeds(file_write(fixture->path, "", 0, 0600, &fixture->error), &fixture->error);
    assert_refused(fixture, "empty");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(waiters_hear_only_after_one_shared_commit),
        TEST(a_pace_delays_a_long_run_of_commits_and_no_short_one),
        TEST(one_failed_write_undoes_the_transaction),
        TEST(the_revision_survives_a_restart),
        TEST(the_threads_reset_the_log_though_writes_never_pause),
        TEST(a_second_manager_is_refused),
        TEST(newer_data_is_refused_and_left_alone),
        TEST(a_damaged_or_foreign_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
