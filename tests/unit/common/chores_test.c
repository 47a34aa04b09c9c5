#include "tests/unit/support.h"

#include <event2/event.h>

#include "common/base/chores.h"
#include "common/base/clock.h"

struct work {
    struct chore *chore;
    int steps;
    int wanted;
    struct work *victim;
};

static struct event_base *loop;
static struct chores *chores;
static int all_steps;

static int set_up(void **state)
{
    (void)state;
    loop = event_base_new();
    chores = chores_create(loop);
    all_steps = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    chores_destroy(chores);
    event_base_free(loop);
    return 0;
}

static void step(void *context)
{
    struct work *work = context;
    all_steps++;
    if (++work->steps < work->wanted)
        chore_wake(work->chore);
    if (work->victim)
        chore_destroy(TAKE(work->victim->chore));
}

static void slow_step(void *context)
{
    for (int64_t until = clock_monotonic() + 2; clock_monotonic() < until;)
        continue;
    step(context);
}

static void begin(struct work *work, const char *owner, void (*take_step)(void *), int wanted)
{
    *work = (struct work){chore_create(chores, owner, take_step, work), .wanted = wanted};
    chore_wake(work->chore);
}

static void turn_once(void)
{
    event_base_loop(loop, EVLOOP_ONCE);
}

static void waking_twice_gives_one_step_and_not_at_once(void **state)
{
    (void)state;
    struct work work;
    begin(&work, "ann", step, 1);
    chore_wake(work.chore);
    assert_true(chore_is_awake(work.chore));
    assert_int_equal(work.steps, 0);
    event_base_dispatch(loop);
    assert_int_equal(work.steps, 1);
    assert_false(chore_is_awake(work.chore));
    chore_destroy(work.chore);
}

static void an_owner_with_many_chores_gets_one_share(void **state)
{
    (void)state;
    struct work many[100];
    struct work one;
    for (size_t index = 0; index < COUNT_OF(many); index++)
        begin(&many[index], "ann", step, INT32_MAX);
    begin(&one, "bob", step, INT32_MAX);
    while (all_steps < 5000)
        turn_once();
    assert_int_equal(one.steps, all_steps / 2);
    for (size_t index = 0; index < COUNT_OF(many); index++) {
        assert_in_range(many[index].steps, one.steps / 100, one.steps / 100 + 1);
        chore_destroy(many[index].chore);
    }
    chore_destroy(one.chore);
}

static void a_turn_ends_after_many_quick_steps_or_a_few_slow_ones(void **state)
{
    (void)state;
    struct work work;
    begin(&work, "ann", step, 5000);
    turn_once();
    assert_in_range(work.steps, 1, 1024);
    event_base_dispatch(loop);
    assert_int_equal(work.steps, 5000);
    chore_destroy(work.chore);

    begin(&work, "ann", slow_step, 5000);
    turn_once();
    assert_in_range(work.steps, 1, 2);
    chore_destroy(work.chore);
}

static void a_step_may_destroy_its_own_chore_or_another(void **state)
{
    (void)state;
    struct work own;
    struct work first;
    struct work second;
    begin(&own, "ann", step, 10);
    begin(&first, "bob", step, 3);
    begin(&second, "cat", step, 10);
    own.victim = &own;
    first.victim = &second;
    event_base_dispatch(loop);
    assert_int_equal(own.steps, 1);
    assert_int_equal(first.steps, 3);
    assert_int_equal(second.steps, 0);
    chore_destroy(first.chore);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(waking_twice_gives_one_step_and_not_at_once),
        TEST(an_owner_with_many_chores_gets_one_share),
        TEST(a_turn_ends_after_many_quick_steps_or_a_few_slow_ones),
        TEST(a_step_may_destroy_its_own_chore_or_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
