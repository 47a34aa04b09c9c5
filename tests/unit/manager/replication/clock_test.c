/* A standby on another machine carries on its leader's steady clock. */
#include "tests/unit/manager/replication/rig.h"

#include "common/base/text.h"
#include "manager/replication/heard_clock.h"

/* No date of this machine's is near the leader's clock. */
#define LEADERS_ORIGIN (1000 * CLOCK_DAY)
#define SKEW (7 * CLOCK_HOUR)

static struct clock_setting setting_of(const struct replica *leader)
{
    struct error error;
    struct clock_setting setting;
    assert_int_equal(clock_setting_read(leader->store, &setting, &error), 1);
    return setting;
}

/* Afterwards the process has its own clock again, as the standby's would. */
static void copy_from_another_machine(struct rig *rig)
{
    struct error error;
    clock_resume(LEADERS_ORIGIN, &(struct calendar){0});
    rig_lead(&rig->a);
    struct clock_setting setting = {
        .anchor = {.boot = "another", .origin = 5, .steady = clock_steady()},
        .calendar = {.present = {.skew = SKEW}}};
    assert_succeeds(clock_setting_write(rig->a.store, &setting, &error), &error);
    rig_follow(&rig->b, &rig->a);
    rig_await_copy(&rig->a, &rig->b);
    rig_stop(&rig->a);
    rig_follow(&rig->b, NULL);
    clock_resume(clock_system() - clock_since_boot(), &(struct calendar){0});
}

static void check_carried_on(struct replica *standby)
{
    rig_lead(standby);
    struct clock_setting setting = setting_of(standby);
    assert_true(clock_anchor_holds(&setting.anchor));
    assert_in_range(setting.anchor.origin, LEADERS_ORIGIN - 20 * CLOCK_SECOND, LEADERS_ORIGIN + 1);
    assert_int_equal(setting.calendar.present.skew, SKEW);
    assert_int_equal(rig_count_files(standby, "*.clock"), 0);
}

static void a_takeover_carries_on_the_clock(void **state)
{
    struct rig *rig = *state;
    copy_from_another_machine(rig);
    check_carried_on(&rig->b);
}

static void so_does_a_standby_that_has_restarted(void **state)
{
    struct rig *rig = *state;
    copy_from_another_machine(rig);
    rig_stop(&rig->b);
    rig_start(&rig->b);
    check_carried_on(&rig->b);
}

static void so_does_one_that_fetched_a_standbys_copy(void **state)
{
    struct rig *rig = *state;
    copy_from_another_machine(rig);
    int64_t give_up = clock_monotonic() + CLOCK_MINUTE;
    while (replication_position(rig->c.replication).is_empty && clock_monotonic() < give_up)
        rig_seek_better(&rig->c);
    check_carried_on(&rig->c);
}

/* The timekeeper then does as it does after any boot. */
static void what_was_heard_before_a_boot_is_not_used(void **state)
{
    struct rig *rig = *state;
    struct error error;
    copy_from_another_machine(rig);
    rig_stop(&rig->b);
    struct heard_clock clock = heard_clock_load(rig->b.folder);
    assert_true(clock.is_known);
    text_store(clock.anchor.boot, sizeof clock.anchor.boot, "earlier");
    assert_succeeds(heard_clock_save(&clock, rig->b.folder, &error), &error);
    rig_start(&rig->b);
    rig_lead(&rig->b);
    assert_string_equal(setting_of(&rig->b).anchor.boot, "another");
}

static void a_late_beat_does_not_set_the_clock_back(void **state)
{
    (void)state;
    struct heard_clock clock = {0};
    heard_clock_note(&clock, LEADERS_ORIGIN);
    /* As if that had come an hour ago, and the next, sent 3 s after it, had been on its way since.
     */
    int64_t origin = clock.anchor.origin += CLOCK_HOUR;
    heard_clock_note(&clock, LEADERS_ORIGIN + 3 * CLOCK_SECOND);
    assert_int_equal(clock.anchor.origin, origin - 3);
    heard_clock_note(&clock, LEADERS_ORIGIN + CLOCK_DAY);
    assert_int_equal(clock.anchor.steady, LEADERS_ORIGIN + CLOCK_DAY);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_takeover_carries_on_the_clock),
        TEST(so_does_a_standby_that_has_restarted),
        TEST(so_does_one_that_fetched_a_standbys_copy),
        TEST(what_was_heard_before_a_boot_is_not_used),
        cmocka_unit_test(a_late_beat_does_not_set_the_clock_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
