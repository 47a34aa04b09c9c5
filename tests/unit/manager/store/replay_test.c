#include "manager/store/replay.h"

#include <string.h>

#include "tests/unit/support.h"

static struct replay *record_two_rows(void)
{
    static const double third = 1.0 / 3;
    struct replay *replay = replay_create();
    for (int64_t id = 1; id <= 3; id++) {
        const struct sql_value values[] = {sql_integer(-id), sql_real(&third), sql_text("é"),
                                           sql_text(NULL)};
        replay_begin_statement(replay, "INSERT INTO t VALUES (?, ?, ?, ?)");
        for (size_t index = 0; index < COUNT_OF(values); index++)
            replay_add_value(replay, &values[index]);
        if (id != 2)
            replay_end_statement(replay, 1);
    }
    return replay;
}

static int run_on_new_table(const char *bytes, size_t length, struct error *error)
{
    sqlite3 *database = NULL;
    sqlite3_open(":memory:", &database);
    sqlite3_exec(database, "CREATE TABLE t (a, b, c, d)", NULL, NULL, NULL);
    struct replayer *replayer = replayer_create(database);
    int result = replayer_run(replayer, bytes, length, error);
    replayer_destroy(replayer);
    sqlite3_exec(database,
                 "DELETE FROM t WHERE a IN (-1, -3) AND b = 1.0 / 3 AND c = 'é' AND d IS NULL",
                 NULL, NULL, NULL);
    int rows = sqlite3_changes(database);
    assert_int_equal(sqlite3_close(database), SQLITE_OK);
    return result < 0 ? -1 : rows;
}

static void only_ended_statements_are_run(void **state)
{
    (void)state;
    struct error error;
    struct replay *replay = record_two_rows();
    size_t length = 0;
    const char *bytes = replay_bytes(replay, &length);
    assert_int_equal(run_on_new_table(bytes, length, &error), 2);
    replay_destroy(replay);
}

static void a_record_that_is_cut_or_garbled_is_read_within_its_bounds(void **state)
{
    (void)state;
    struct error error;
    struct replay *replay = record_two_rows();
    size_t length = 0;
    const char *bytes = replay_bytes(replay, &length);
    size_t accepted = 0;
    for (size_t cut = 1; cut < length; cut++) {
        SCOPED_FREE char *part = memcpy(memory_allocate(cut), bytes, cut);
        accepted += run_on_new_table(part, cut, &error) >= 0;
        SCOPED_FREE char *garbled = memcpy(memory_allocate(length), bytes, length);
        garbled[cut] = (char)~garbled[cut];
        assert_true(run_on_new_table(garbled, length, &error) < 2);
    }
    /* After the definition, and after the first statement. */
    assert_int_equal(accepted, 2);
    replay_destroy(replay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_ended_statements_are_run),
        cmocka_unit_test(a_record_that_is_cut_or_garbled_is_read_within_its_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
