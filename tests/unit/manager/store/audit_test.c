#include "tests/unit/manager/store_fixture.h"

#include "common/base/clock.h"
#include "manager/store/audit_table.h"

enum {
    MANY = 21000 /* more than one read looks at, or one pruning deletes */
};

static void add(struct fixture *fixture, const char *user, int count)
{
    const struct audit_row row = {.user = user};
    while (count-- > 0)
        assert_succeeds(audit_table_add(fixture->store, &row, &fixture->error), &fixture->error);
}

static size_t read_page(struct fixture *fixture, struct audit_query *query)
{
    json_auto_t *page = audit_table_read(fixture->store, query, &fixture->error);
    assert_non_null(page);
    return json_array_size(page);
}

static void a_long_record_is_searched_and_pruned_in_steps(void **state)
{
    struct fixture *fixture = *state;
    int64_t start = clock_now();
    add(fixture, "rare", 1);
    add(fixture, "busy", MANY);
    struct audit_query query = {.match.user = "rare", .limit = 10};
    assert_int_equal(read_page(fixture, &query), 0);
    assert_int_not_equal(query.cursor, 0);
    assert_int_equal(read_page(fixture, &query), 1);
    assert_int_equal(query.cursor, 0);

    assert_int_equal(audit_table_prune(fixture->store, start, &fixture->error), 0);
    int steps = 0;
    while (audit_table_prune(fixture->store, clock_now() + 1, &fixture->error) > 0)
        steps++;
    assert_true(steps > 1);
    assert_int_equal(read_page(fixture, &(struct audit_query){.limit = 10}), 0);
}

static void a_record_falls_with_its_transaction(void **state)
{
    struct fixture *fixture = *state;
    add(fixture, "kept", 1);
    assert_succeeds(store_commit(fixture->store, &fixture->error), &fixture->error);
    add(fixture, "lost", 1);
    struct error cause;
    error_record(&cause, ERROR_INTERNAL, "the change failed");
    store_abandon(fixture->store, &cause);
    assert_int_equal(store_commit(fixture->store, &fixture->error), -1);
    assert_int_equal(read_page(fixture, &(struct audit_query){.limit = 10}), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_long_record_is_searched_and_pruned_in_steps, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_record_falls_with_its_transaction, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
