#include "manager/readiness.h"

#include "tests/unit/support.h"

static void a_new_standby_waits_for_a_ready_leader_and_for_its_copy(void **state)
{
    (void)state;
    struct readiness readiness = {0};
    assert_false(readiness_holds(&readiness, 0));
    readiness_note_leader(&readiness, false, true, 1);
    assert_false(readiness_holds(&readiness, 1));
    readiness_note_leader(&readiness, true, false, 2);
    assert_false(readiness_holds(&readiness, 2));
    readiness_note_leader(&readiness, true, true, 3);
    assert_true(readiness_holds(&readiness, 3));
}

static void a_standby_that_gets_no_copy_relays_in_the_end(void **state)
{
    (void)state;
    struct readiness readiness = {0};
    readiness_note_leader(&readiness, true, false, 1);
    readiness_note_leader(&readiness, true, false, READINESS_COPY_PATIENCE);
    assert_false(readiness_holds(&readiness, READINESS_COPY_PATIENCE));
    readiness_note_leader(&readiness, true, false, READINESS_COPY_PATIENCE + 1);
    assert_true(readiness_holds(&readiness, READINESS_COPY_PATIENCE + 1));
}

static void it_rides_out_a_failover_and_no_more(void **state)
{
    (void)state;
    struct readiness readiness = {0};
    readiness_note_leading(&readiness, 0);
    assert_true(readiness_holds(&readiness, 10 * CLOCK_SECOND));
    assert_false(readiness_holds(&readiness, READINESS_GRACE));
    readiness_note_leader(&readiness, false, false, CLOCK_MINUTE);
    assert_true(readiness_holds(&readiness, CLOCK_MINUTE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_standby_waits_for_a_ready_leader_and_for_its_copy),
        cmocka_unit_test(a_standby_that_gets_no_copy_relays_in_the_end),
        cmocka_unit_test(it_rides_out_a_failover_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
