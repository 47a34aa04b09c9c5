/* The arithmetic of past use: periods, decay, wake times, and going on from stored totals. */
#include "manager/scheduler/configuration/queue_meters.h"

#include <math.h>
#include <stdlib.h>

#include "tests/unit/support.h"

#define GPU "nvidia.com/gpu"

struct bench {
    struct settings *settings;
    struct due_statuses *due;
    struct meters *meters;
    struct meter *meter;
};

static struct bench open_bench(struct meter_terms terms)
{
    struct bench bench = {.settings = settings_create()};
    bench.due = due_statuses_create(bench.settings);
    bench.meters = meters_create(bench.due);
    bench.meter = meters_get(bench.meters, "q");
    meter_set_terms(bench.meter, terms);
    return bench;
}

static void close_bench(struct bench *bench)
{
    meters_destroy(bench->meters);
    due_statuses_destroy(bench->due);
    settings_destroy(bench->settings);
}

static int64_t date_of(const char *text)
{
    int64_t date = 0;
    assert_true(clock_parse(text, &date));
    return date;
}

static void assert_near(double value, double wanted)
{
    if (!(fabs(value - wanted) <= 1e-9 * fmax(1, wanted)))
        fail_msg("%.12g is not %.12g", value, wanted);
}

static void periods_follow_the_utc_calendar(void **state)
{
    (void)state;
    static const struct {
        enum budget_period period;
        const char *date, *start, *end;
    } cases[] = {
        {BUDGET_DAY, "2028-02-28T23:59:59.999Z", "2028-02-28T00:00:00Z", "2028-02-29T00:00:00Z"},
        {BUDGET_WEEK, "2027-01-03T12:00:00Z", "2026-12-28T00:00:00Z", "2027-01-04T00:00:00Z"},
        {BUDGET_WEEK, "2027-01-04T00:00:00Z", "2027-01-04T00:00:00Z", "2027-01-11T00:00:00Z"},
        {BUDGET_MONTH, "2026-12-31T23:00:00Z", "2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z"},
        {BUDGET_MONTH, "2027-01-31T00:00:00Z", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"},
        {BUDGET_QUARTER, "2027-06-30T01:00:00Z", "2027-04-01T00:00:00Z", "2027-07-01T00:00:00Z"},
        {BUDGET_YEAR, "2028-12-31T01:00:00Z", "2028-01-01T00:00:00Z", "2029-01-01T00:00:00Z"},
    };
    /* The machine's own zone must not matter. */
    setenv("TZ", "XXX-13", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t date = date_of(cases[i].date);
        assert_string_equal(clock_format(budget_period_start(cases[i].period, date)).text,
                            cases[i].start);
        assert_string_equal(clock_format(budget_period_end(cases[i].period, date)).text,
                            cases[i].end);
    }
}

static void a_meter_wakes_only_when_something_can_change(void **state)
{
    (void)state;
    struct bench bench = open_bench((struct meter_terms){.budget = {true, 1, BUDGET_DAY}});
    assert_false(meters_advance(bench.meters, 0, 0));
    assert_int_equal(meters_wake_time(bench.meters), CLOCK_NEVER);
    meter_use(bench.meter, GPU, 6);
    meters_advance(bench.meters, 0, 0);
    static const int seconds[] = {300, 480, 570, 600};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        assert_int_equal(meters_wake_time(bench.meters), seconds[i] * CLOCK_SECOND);
        assert_int_equal(meters_advance(bench.meters, seconds[i] * CLOCK_SECOND, 0), i == 3);
        assert_int_equal(meter_level(bench.meter), i);
    }
    meter_use(bench.meter, GPU, -6);
    meters_advance(bench.meters, 700 * CLOCK_SECOND, 0);
    assert_int_equal(meters_wake_time(bench.meters), CLOCK_DAY);
    assert_true(meters_advance(bench.meters, CLOCK_DAY, 0));
    assert_int_equal(meters_wake_time(bench.meters), CLOCK_NEVER);
    close_bench(&bench);

    bench = open_bench((struct meter_terms){0});
    meter_use(bench.meter, GPU, 6);
    meters_advance(bench.meters, 0, 0);
    assert_int_equal(meters_wake_time(bench.meters), CLOCK_NEVER);
    close_bench(&bench);
}

static void a_step_of_the_date_uses_nothing_and_only_one_forward_renews(void **state)
{
    (void)state;
    int64_t offset = date_of("2027-03-01T01:00:00Z");
    struct bench bench = open_bench((struct meter_terms){.budget = {true, 2, BUDGET_MONTH}});
    meter_use(bench.meter, GPU, 2);
    meters_advance(bench.meters, 0, offset);
    assert_true(meters_advance(bench.meters, CLOCK_HOUR, offset));
    assert_false(meters_advance(bench.meters, CLOCK_HOUR, offset + 9 * CLOCK_DAY));
    assert_false(meters_advance(bench.meters, CLOCK_HOUR, offset - 9 * CLOCK_DAY));
    assert_near(meter_present_standing(bench.meter).used, 2);
    assert_true(meters_advance(bench.meters, CLOCK_HOUR, offset + 40 * CLOCK_DAY));
    assert_near(meter_present_standing(bench.meter).used, 0);
    close_bench(&bench);
}

struct stretch {
    int64_t start, end, gpus;
};

/* As after a stop: the totals are read back, and what ran meanwhile is added. */
static struct bench restart(struct bench *old, struct meter_terms terms, struct stretch running,
                            int64_t offset)
{
    json_auto_t *stored = past_use_encode(meter_totals(old->meter));
    close_bench(old);
    struct bench bench = open_bench(terms);
    meter_use(bench.meter, GPU, running.gpus);
    meter_restore(bench.meter, past_use_decode(stored));
    meters_advance(bench.meters, running.end, offset);
    meter_add_past(bench.meter, GPU, (double)running.gpus, running.start, running.end);
    return bench;
}

static void totals_are_the_sum_of_history_through_any_restarts(void **state)
{
    (void)state;
    const int64_t half_life = 3 * CLOCK_DAY;
    const int64_t offset = date_of("2027-11-20T07:13:00Z");
    const struct meter_terms terms = {.half_life = half_life};
    struct stretch history[200];
    unsigned seed = 1;
    struct bench bench = open_bench(terms);
    for (size_t i = 0; i < COUNT_OF(history); i++) {
        int64_t start = i ? history[i - 1].end : 0;
        int64_t now = start + rand_r(&seed) % (i % 9 ? CLOCK_DAY : 9 * CLOCK_DAY);
        history[i] = (struct stretch){start, now, rand_r(&seed) % 9};
        meter_use(bench.meter, GPU, history[i].gpus - (i ? history[i - 1].gpus : 0));
        meters_advance(bench.meters, start, offset);
        meter_settle(bench.meter);
        if (i % 3 == 0)
            bench = restart(&bench, terms, history[i], offset);
        meters_advance(bench.meters, now, offset);

        double average = 0;
        double gpu_time[BUDGET_PERIOD_COUNT] = {0};
        for (const struct stretch *each = history; each <= history + i; each++) {
            average +=
                (double)each->gpus * (pow(0.5, (double)(now - each->end) / (double)half_life) -
                                      pow(0.5, (double)(now - each->start) / (double)half_life));
            for (enum budget_period period = 0; period < BUDGET_PERIOD_COUNT; period++) {
                tally from =
                    tally_max(each->start, budget_period_start(period, now + offset) - offset);
                gpu_time[period] += (double)(each->gpus * tally_max(0, each->end - from));
            }
        }
        double penalty =
            (double)history[i].gpus * (1 - pow(0.5, 5.0 * CLOCK_MINUTE / (double)half_life));
        assert_near(meter_weigh(bench.meter, now), average + penalty);
        const struct past_use *totals = meter_settle(bench.meter);
        assert_near(totals->averages[0].amount, average);
        for (enum budget_period period = 0; period < BUDGET_PERIOD_COUNT; period++)
            assert_near(totals->gpu_time[period], gpu_time[period]);
    }
    close_bench(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_follow_the_utc_calendar),
        cmocka_unit_test(a_meter_wakes_only_when_something_can_change),
        cmocka_unit_test(a_step_of_the_date_uses_nothing_and_only_one_forward_renews),
        cmocka_unit_test(totals_are_the_sum_of_history_through_any_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
