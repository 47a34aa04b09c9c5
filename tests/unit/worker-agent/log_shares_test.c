#include <sys/resource.h>

#include "common/base/text.h"
#include "tests/unit/support.h"
#include "worker-agent/log_shares.h"

enum {
    FILES = 500,
    LOGS = FILES / 4
};

static struct log_share *shares[LOGS + 1];
static size_t share_count;
static struct error refusal;

/* How many more the namespace gets. */
static size_t take_all(const char *namespace, bool follows)
{
    size_t before = share_count;
    while ((shares[share_count] = log_share_take(namespace, follows, &refusal)))
        assert_true(++share_count <= LOGS);
    assert_int_equal(refusal.kind, ERROR_THROTTLED);
    return share_count - before;
}

static int give_all_back(void **state)
{
    (void)state;
    while (share_count > 0)
        log_share_give_back(shares[--share_count]);
    return 0;
}

static void a_namespace_leaves_room_for_others_and_for_logs_that_end(void **state)
{
    assert_int_equal(take_all("greedy", true), 80);
    assert_contains(refusal.message, "80 logs for the namespace greedy");
    assert_int_equal(take_all("greedy", false), 20);
    assert_int_equal(take_all("second", true), 16);
    assert_int_equal(take_all("third", false), 8);
    give_all_back(state);
    assert_int_equal(take_all("second", true), 80);
}

static void all_namespaces_together_leave_half_of_the_files(void **state)
{
    (void)state;
    for (int index = 0; index < 10; index++) {
        SCOPED_FREE char *namespace = text_format("team-%d", index);
        take_all(namespace, false);
    }
    assert_int_equal(share_count, LOGS);
    assert_string_equal(refusal.message, "the worker is already sending 125 logs");
}

int main(void)
{
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILES, FILES}) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_namespace_leaves_room_for_others_and_for_logs_that_end,
                                  give_all_back),
        cmocka_unit_test_teardown(all_namespaces_together_leave_half_of_the_files, give_all_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
