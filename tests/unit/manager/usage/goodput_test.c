#include "tests/unit/support.h"

#include "manager/usage/goodput.h"
#include "manager/usage/peak.h"

#define NEVER CLOCK_NEVER

static void each_moment_of_an_attempt_counts_once(void **state)
{
    (void)state;
    enum {
        PLACED = 100,
        NOW = 1000
    };
    static const struct {
        int64_t started, short_since, time_lost, stopped, ended;
        struct placed_time expected;
    } cases[] = {
        {NEVER, NEVER, 0, NEVER, NEVER, {900, 0, 0}},
        {130, NEVER, 0, NEVER, NEVER, {30, 870, 0}},
        {130, 900, 50, NEVER, NEVER, {30, 720, 150}}, /* short now, and once before */
        {130, NEVER, 50, 600, NEVER, {30, 420, 450}}, /* its stop is held up */
        {130, NEVER, 0, 600, 610, {30, 470, 10}},
        {NEVER, NEVER, 0, 400, 420, {300, 0, 20}},   /* it never ran */
        {410, NEVER, 0, 400, 420, {300, 0, 20}},     /* it started only after its stop */
        {130, 110, 0, NEVER, NEVER, {30, 0, 870}},   /* it was short before it ran */
        {130, NEVER, 0, NEVER, 500, {30, 370, 0}},   /* from before stops were dated */
        {130, NEVER, 20, PLACED, PLACED, {0, 0, 0}}, /* it ended unseen, before a restore */
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        const struct attempt_row attempt = {.life = {.charged = cases[index].ended == NEVER,
                                                     .placed_at = PLACED,
                                                     .started_at = cases[index].started,
                                                     .short_since = cases[index].short_since,
                                                     .time_lost = cases[index].time_lost,
                                                     .stopped_at = cases[index].stopped,
                                                     .ended_at = cases[index].ended}};
        struct placed_time time = {0};
        goodput_add_attempt(&time, &attempt, NOW);
        assert_int_equal(time.starting, cases[index].expected.starting);
        assert_int_equal(time.running, cases[index].expected.running);
        assert_int_equal(time.lost, cases[index].expected.lost);
    }
}

static void the_parts_add_up_to_the_age_whatever_the_clocks_say(void **state)
{
    (void)state;
    const struct placed_time time = {1000, 6000, 500};
    json_auto_t *described = json_object();
    goodput_describe(described, &time, 10000);
    assert_json(described, "{'ageSeconds': 10, 'waitingSeconds': 2.5, 'startingSeconds': 1, "
                           "'runningSeconds': 6, 'lostSeconds': 0.5}");
    goodput_describe(described, &time, -3000);
    assert_json(described, "{'ageSeconds': 7.5, 'waitingSeconds': 0, 'startingSeconds': 1, "
                           "'runningSeconds': 6, 'lostSeconds': 0.5}");
}

static void assert_charged(const char *pod_sets, const char *expected)
{
    json_auto_t *encoded = test_json("{'podSets': %s}", pod_sets);
    SCOPED(placement_release) struct placement placement = placement_decode(encoded);
    json_auto_t *charged = peak_encode_placement(&placement);
    assert_json(charged, expected);
}

static void a_charge_is_that_of_the_fullest_stage_resource_by_resource(void **state)
{
    (void)state;
    assert_charged("[{'count': 4, 'requests': {'cpu': '8'}}, "
                   "{'count': 2, 'requests': {'cpu': '1', 'a/gpu': '8'}, 'stages': [1, 1]}, "
                   "{'count': 1, 'requests': {'cpu': '1', 'a/gpu': '1'}, 'stages': [1, 2]}]",
                   "{'cpu': '32', 'a/gpu': '17'}");
    /* Each flavor has a quota of its own, which is held throughout. */
    assert_charged("[{'count': 1, 'requests': {'cpu': '8'}, 'flavors': {'cpu': 'a'}}, "
                   "{'count': 1, 'requests': {'cpu': '2'}, 'flavors': {'cpu': 'b'}, "
                   "'stages': [1, 1]}]",
                   "{'cpu': '10'}");
}

static void a_charge_leaves_out_released_pods_and_covers_those_that_are_leaving(void **state)
{
    (void)state;
    assert_charged("[{'count': 4, 'released': 3, 'requests': {'cpu': '1'}}, "
                   "{'count': 2, 'leaving': 1, 'requests': {'a/gpu': '2'}}, "
                   "{'count': 2, 'released': 2, 'requests': {'memory': '1Gi'}}]",
                   "{'cpu': '1', 'a/gpu': '6'}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_moment_of_an_attempt_counts_once),
        cmocka_unit_test(the_parts_add_up_to_the_age_whatever_the_clocks_say),
        cmocka_unit_test(a_charge_is_that_of_the_fullest_stage_resource_by_resource),
        cmocka_unit_test(a_charge_leaves_out_released_pods_and_covers_those_that_are_leaving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
