#include "manager/http/shares.h"

#include "common/base/text.h"
#include "tests/unit/support.h"

enum {
    USERS = 16
};

struct holding {
    struct share *share;
    size_t count;
};

static struct holding take_all(struct shares *shares, const char *user)
{
    struct holding holding = {0};
    for (struct share *share; (share = shares_take(shares, user, 1)); holding.count++)
        holding.share = share;
    return holding;
}

static void many_greedy_users_in_a_row_leave_room_for_the_next(void **state)
{
    (void)state;
    struct shares *shares = shares_create((struct share_limits){640, 320, 64});
    struct holding holdings[USERS];
    size_t total = 0;
    for (size_t index = 0; index < USERS; index++) {
        SCOPED_FREE char *user = text_format("user-%zu", index);
        holdings[index] = take_all(shares, user);
        assert_true(holdings[index].count >= 3);
        total += holdings[index].count;
    }
    assert_int_equal(holdings[0].count, 640);
    assert_int_equal(holdings[1].count, 64);
    assert_true(total < 960);
    for (size_t index = 0; index < USERS; index++)
        share_give_back(holdings[index].share, holdings[index].count);
    struct holding again = take_all(shares, "user-3");
    assert_int_equal(again.count, 640);
    share_give_back(again.share, again.count);
    shares_destroy(shares);
}

static void who_insists_is_never_refused_and_counts_against_the_rest(void **state)
{
    (void)state;
    struct shares *shares = shares_create((struct share_limits){4, 2, 1});
    struct share *agents = shares_insist(shares, "", 7);
    assert_null(shares_take(shares, "ann", 1));
    share_give_back(agents, 2);
    assert_null(shares_take(shares, "ann", 2));
    struct share *ann = shares_take(shares, "ann", 1);
    assert_non_null(ann);
    shares_destroy(shares);
    share_give_back(ann, 1);
    share_give_back(agents, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_greedy_users_in_a_row_leave_room_for_the_next),
        cmocka_unit_test(who_insists_is_never_refused_and_counts_against_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
