#include "common/base/calendar.h"

#include "tests/unit/support.h"

#define START (20000 * CLOCK_DAY)
#define LEAP (400 * CLOCK_DAY)

/* The system's clock is off by `skew` for `length`, and is looked at twice a minute. */
static void pass(struct calendar *calendar, int64_t *now, int64_t length, int64_t skew)
{
    for (int64_t end = *now + length; *now < end; *now += CLOCK_MINUTE / 2)
        calendar_observe(calendar, *now, *now + skew);
}

static void ignores_a_brief_step_however_often_it_comes(void **state)
{
    (void)state;
    struct calendar calendar = {0};
    int64_t now = START;
    for (int round = 0; round < 5; round++) {
        pass(&calendar, &now, CALENDAR_SETTLING, round % 2 ? -LEAP : LEAP);
        assert_int_equal(calendar_date_of(&calendar, now), now);
        struct clock_range range = calendar_range(&calendar, now);
        assert_int_equal(range.earliest, round % 2 ? now - LEAP : now);
        assert_int_equal(range.latest, round % 2 ? now : now + LEAP);
        pass(&calendar, &now, CLOCK_MINUTE, 0);
        assert_int_equal(calendar_range(&calendar, now).latest, now);
    }
}

static void follows_a_lasting_step_and_leaves_earlier_dates_alone(void **state)
{
    (void)state;
    for (int64_t skew = -LEAP; skew <= LEAP; skew += 2 * LEAP) {
        struct calendar calendar = {0};
        int64_t now = START;
        pass(&calendar, &now, CLOCK_HOUR, skew);
        assert_int_equal(calendar_date_of(&calendar, now), now + skew);
        assert_int_equal(calendar_date_of(&calendar, START), START);
        assert_int_equal(calendar_instant_of(&calendar, START, now), START);
        assert_int_equal(calendar_instant_of(&calendar, now + skew - 5, now), now - 5);

        struct clock_range range = calendar_range(&calendar, now);
        assert_int_equal(range.latest - range.earliest, LEAP);
        pass(&calendar, &now, CALENDAR_DOUBT, skew);
        range = calendar_range(&calendar, now);
        assert_int_equal(range.earliest, now + skew);
        assert_int_equal(range.latest, now + skew);
    }
}

static void no_recent_record_seems_old_after_a_wrong_date_is_corrected(void **state)
{
    (void)state;
    for (int64_t skew = -LEAP; skew <= LEAP; skew += 2 * LEAP) {
        struct calendar calendar = {0};
        int64_t now = START;
        pass(&calendar, &now, CLOCK_HOUR, skew);
        pass(&calendar, &now, CLOCK_HOUR, 0);
        for (int64_t from = START - CLOCK_HOUR; from < now; from += 10 * CLOCK_MINUTE) {
            int64_t earliest = calendar_earliest_from(&calendar, from);
            for (int64_t instant = from; instant < now; instant += CLOCK_MINUTE)
                assert_true(earliest <= calendar_date_of(&calendar, instant));
        }
        assert_int_equal(calendar_earliest_from(&calendar, now - 1), now - 1);
    }
}

static void drift_makes_no_eras_and_their_number_is_bounded(void **state)
{
    (void)state;
    struct calendar calendar = {0};
    int64_t now = START;
    for (int64_t skew = 0; skew <= CLOCK_MINUTE; skew += CLOCK_SECOND)
        pass(&calendar, &now, 2 * CALENDAR_SETTLING, skew);
    assert_int_equal(calendar.past_count, 0);
    assert_int_equal(calendar_date_of(&calendar, now), now + CLOCK_MINUTE);

    for (int64_t day = 1; day <= 100; day++)
        calendar_set(&calendar, now + day, now + day + day * CLOCK_DAY);
    assert_int_equal(calendar.past_count, CALENDAR_MOST_ERAS);
    assert_int_equal(calendar_date_of(&calendar, now + 99), now + 99 + 99 * CLOCK_DAY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ignores_a_brief_step_however_often_it_comes),
        cmocka_unit_test(follows_a_lasting_step_and_leaves_earlier_dates_alone),
        cmocka_unit_test(no_recent_record_seems_old_after_a_wrong_date_is_corrected),
        cmocka_unit_test(drift_makes_no_eras_and_their_number_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
