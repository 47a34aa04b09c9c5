#include "tests/unit/manager/store_fixture.h"

#include <math.h>
#include <sys/param.h>

#include "manager/usage/metering.h"
#include "manager/usage/statement.h"

#define START (20000 * CLOCK_DAY)

static struct placement placement; /* 8 GPUs and 2.5 cores */

static int make_placement(void **state)
{
    (void)state;
    json_auto_t *encoded = test_json(
        "{'clusterQueue': 'team', 'podSets': ["
        "{'count': 1, 'requests': {'cpu': '500m', 'memory': '1Gi'}, 'flavors': {'cpu': 'plain'}}, "
        "{'count': 2, 'requests': {'cpu': '1', 'amd.com/gpu': '4'}, "
        "'flavors': {'cpu': 'plain', 'amd.com/gpu': 'fast'}}]}");
    placement = placement_decode(encoded);
    return 0;
}

/* The row owns nothing. It runs if `end` is CLOCK_NEVER. */
static struct attempt_row attempt_of(int64_t start, int64_t end)
{
    return (struct attempt_row){.id = "one",
                                .api_version = "v1",
                                .kind = "Kind",
                                .namespace = "vision",
                                .name = "train",
                                .cluster = "east",
                                .placement = placement,
                                .charged_since = start,
                                .life = {.progress = JOB_RUNNING,
                                         .charged = end == CLOCK_NEVER,
                                         .placed_at = start,
                                         .ended_at = end}};
}

static void record(struct fixture *fixture, struct attempt_row attempt)
{
    const struct metering_span span = metering_last_span(&attempt, CLOCK_NEVER);
    assert_succeeds(metering_record(fixture->store, &span, &fixture->error), &fixture->error);
}

/* Destroys the statement. `running` may be NULL. */
static json_t *finish_with(struct fixture *fixture, struct statement *statement, int64_t now,
                           const struct attempt_row *running)
{
    int more = 1;
    while (more > 0)
        more = statement_step(statement, fixture->store, now, &fixture->error);
    assert_succeeds(more, &fixture->error);
    if (running) {
        const struct metering_span span = metering_last_span(running, now);
        assert_succeeds(statement_add_span(statement, &span, &fixture->error), &fixture->error);
    }
    json_t *reply = statement_describe(statement);
    statement_destroy(statement);
    return reply;
}

static json_t *finish(struct fixture *fixture, struct statement *statement, int64_t now)
{
    return finish_with(fixture, statement, now, NULL);
}

static struct statement *begin(struct fixture *fixture, const char *by, int64_t since,
                               int64_t until)
{
    struct statement_query query = {.by = by, .since = since, .until = until};
    struct statement *statement = statement_create(&query, &fixture->error);
    assert_non_null(statement);
    return statement;
}

static void assert_held_for(const json_t *reply, int64_t duration)
{
    double gpu_hours = json_number_value(tree_get(reply, "total", "gpuHours"));
    double cpu_hours = json_number_value(tree_get(reply, "total", "cpuHours"));
    assert_int_equal(llround(gpu_hours * CLOCK_HOUR), 8 * duration);
    assert_int_equal(llround(cpu_hours * CLOCK_HOUR * 2), 5 * duration);
}

static void every_range_is_exact_to_the_millisecond(void **state)
{
    struct fixture *fixture = *state;
    const int64_t period = USAGE_PERIOD;
    const int64_t moments[] = {0,          1,          period - 1,      period,
                               period + 7, 2 * period, 3 * period + 11, 6 * period + 5};
    const int64_t now = 6 * period + 9;
    for (size_t end = 0; end < COUNT_OF(moments); end++)
        for (size_t start = 0; start < COUNT_OF(moments); start++)
            record(fixture, attempt_of(START + moments[start], START + moments[end]));
    struct attempt_row running = attempt_of(START + period + 3, CLOCK_NEVER);

    for (int64_t since = -period; since < 8 * period; since += period) {
        for (int64_t until = since + period; until <= 8 * period; until += period) {
            int64_t expected = MAX(0, MIN(now, until) - MAX(period + 3, since));
            for (size_t end = 0; end < COUNT_OF(moments); end++)
                for (size_t start = 0; start < end; start++)
                    expected += MAX(0, MIN(moments[end], until) - MAX(moments[start], since));
            json_auto_t *reply =
                finish_with(fixture, begin(fixture, "queue", START + since, START + until),
                            START + now, &running);
            assert_held_for(reply, expected);
        }
    }
}

static void each_resource_counts_under_its_own_flavor(void **state)
{
    struct fixture *fixture = *state;
    struct attempt_row attempt = attempt_of(START, START + 2 * CLOCK_HOUR);
    record(fixture, attempt);
    attempt.life.cause = CAUSE_PREEMPTED;
    record(fixture, attempt);
    attempt.life.progress = JOB_SUCCEEDED; /* before the stop reached it, so nothing was lost */
    record(fixture, attempt);
    json_auto_t *reply =
        finish(fixture, begin(fixture, "flavor,cluster", START, CLOCK_NEVER), START + CLOCK_DAY);
    assert_json(tree_get(reply, "items"),
                "[{'flavor': 'fast', 'cluster': 'east', 'gpuHours': 48, 'cpuHours': 0, "
                "'preemptedGpuHours': 16, 'preemptedCpuHours': 0}, "
                "{'flavor': 'plain', 'cluster': 'east', 'gpuHours': 0, 'cpuHours': 15, "
                "'preemptedGpuHours': 0, 'preemptedCpuHours': 5}]");
}

enum {
    MANY = 3000 /* at two rows each, more than one step reads or prunes */
};

static int64_t record_many(struct fixture *fixture)
{
    for (int64_t start = START; start < START + MANY * CLOCK_HOUR; start += CLOCK_HOUR)
        record(fixture, attempt_of(start, start + CLOCK_MINUTE));
    return START + MANY * CLOCK_HOUR;
}

static void an_attempt_that_ends_between_steps_counts_once(void **state)
{
    struct fixture *fixture = *state;
    int64_t now = record_many(fixture);
    struct statement *statement = begin(fixture, "namespace", START, CLOCK_NEVER);
    assert_int_equal(statement_step(statement, fixture->store, now, &fixture->error), 1);

    record(fixture, attempt_of(START, now));
    json_auto_t *reply = finish(fixture, statement, now + CLOCK_HOUR);
    assert_held_for(reply, MANY * (CLOCK_HOUR + CLOCK_MINUTE));
}

static void pruning_goes_in_steps_and_is_owned_up_to(void **state)
{
    struct fixture *fixture = *state;
    int64_t now = record_many(fixture);
    record(fixture, attempt_of(START, now));
    assert_int_equal(usage_table_prune(fixture->store, START + CLOCK_MINUTE, &fixture->error), 0);
    int steps = 0;
    while (usage_table_prune(fixture->store, now - CLOCK_HOUR, &fixture->error) > 0)
        steps++;
    assert_int_equal(steps, 2);

    json_auto_t *kept = finish(fixture, begin(fixture, "queue", now - CLOCK_HOUR, now), now);
    assert_held_for(kept, CLOCK_HOUR + CLOCK_MINUTE);
    assert_null(tree_get(kept, "completeSince"));
    json_auto_t *all = finish(fixture, begin(fixture, "queue", START, now), now);
    assert_held_for(all, MANY * CLOCK_HOUR + CLOCK_MINUTE);
    assert_string_equal(tree_string(all, "completeSince"),
                        clock_format(now - 2 * CLOCK_HOUR + USAGE_PERIOD).text);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_range_is_exact_to_the_millisecond),
        TEST(each_resource_counts_under_its_own_flavor),
        TEST(an_attempt_that_ends_between_steps_counts_once),
        TEST(pruning_goes_in_steps_and_is_owned_up_to),
    };
    return cmocka_run_group_tests(tests, make_placement, NULL);
}
