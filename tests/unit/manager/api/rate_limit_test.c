#include "manager/api/rate_limit.h"

#include "common/base/clock.h"
#include "manager/manager.h"
#include "tests/unit/support.h"

static int accepted(struct rate_limit *limit, const char *holder, int requests, int64_t now)
{
    int count = 0;
    struct error error;
    for (int index = 0; index < requests; index++) {
        if (rate_limit_take(limit, holder, now, &error) == 0)
            count++;
        else
            assert_int_equal(error.kind, ERROR_THROTTLED);
    }
    return count;
}

static void allows_a_burst_and_then_the_rate_to_each_holder(void **state)
{
    (void)state;
    struct rate_limit *limit = rate_limit_create(10);
    assert_int_equal(accepted(limit, "a", 50, 0), 20);
    assert_int_equal(accepted(limit, "b", 5, 0), 5);
    assert_int_equal(accepted(limit, "a", 50, 99), 0);
    assert_int_equal(accepted(limit, "a", 50, 100), 1);
    assert_int_equal(accepted(limit, "a", 50, 1100), 10);
    /* Waiting saves up no more than a burst, and tidying up forgives no debt. */
    assert_int_equal(accepted(limit, "a", 50, CLOCK_MINUTE - 1), 20);
    assert_int_equal(accepted(limit, "a", 50, CLOCK_MINUTE), 0);
    assert_int_equal(accepted(limit, "b", 50, CLOCK_MINUTE), 20);
    rate_limit_destroy(limit);
}

static void the_default_sustains_ten_thousand_a_second(void **state)
{
    (void)state;
    struct rate_limit *limit = rate_limit_create(MANAGER_DEFAULT_REQUEST_RATE);
    for (int64_t now = 0; now < 10 * CLOCK_SECOND; now += 100)
        assert_int_equal(accepted(limit, "a", 1000, now), 1000);
    rate_limit_destroy(limit);
}

static void zero_and_huge_rates_refuse_nothing(void **state)
{
    (void)state;
    const int64_t rates[] = {0, INT64_MAX};
    for (size_t index = 0; index < COUNT_OF(rates); index++) {
        struct rate_limit *limit = rate_limit_create(rates[index]);
        assert_int_equal(accepted(limit, "a", 1000, 0), 1000);
        assert_int_equal(accepted(limit, "a", 1000, 999 * CLOCK_DAY), 1000);
        rate_limit_destroy(limit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allows_a_burst_and_then_the_rate_to_each_holder),
        cmocka_unit_test(the_default_sustains_ten_thousand_a_second),
        cmocka_unit_test(zero_and_huge_rates_refuse_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
