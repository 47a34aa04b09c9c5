/* The seeded simulation; see docs/simulation.md.
 *
 *   SIMULATION_SEEDS=N   how many storms to run
 *   SIMULATION_SEED=N    the first seed; with it, a failure also prints the account of its run */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "tests/simulation/scenario.h"
#include "tests/unit/support.h"

enum {
    STORM_JOBS = 10,
    QUICK_SEEDS = 20,
    SABOTAGE_SEEDS = 200
};

static int64_t setting(const char *name, int64_t fallback)
{
    int64_t value = fallback;
    const char *text = getenv(name);
    if (text && (!text_to_integer(text, &value) || value < 1))
        fail_msg("%s must be a positive number", name);
    return value;
}

static struct scenario storm(int64_t seed)
{
    return (struct scenario){.seed = (uint64_t)seed, .jobs = STORM_JOBS, .stormy = true};
}

static struct outcome run_soundly(struct scenario scenario)
{
    struct outcome outcome = scenario_run(scenario);
    if (outcome.verdict && getenv("SIMULATION_SEED"))
        fputs(world_account(), stderr);
    if (outcome.verdict)
        fail_msg("%s; for the account, run with SIMULATION_SEED=%llu", outcome.verdict,
                 (unsigned long long)(scenario.stormy ? scenario.seed : 1));
    return outcome;
}

static void a_seed_decides_the_whole_run(void **state)
{
    (void)state;
    scenario_run(storm(1));
    SCOPED_FREE char *first = text_copy(world_account());
    scenario_run(storm(2));
    assert_false(text_equal(world_account(), first));
    scenario_run(storm(1));
    const char *again = world_account();
    size_t same = 0;
    while (first[same] && first[same] == again[same])
        same++;
    if (first[same] != again[same])
        fail_msg("the runs part at \"%.200s\" and \"%.200s\"", first + same, again + same);
}

static void a_crash_at_any_commit_breaks_no_rule(void **state)
{
    (void)state;
    struct scenario scenario = {.seed = 1};
    struct outcome calm = run_soundly(scenario);
    assert_true(calm.referee.holds && calm.referee.deletions && calm.referee.preemptions);
    for (scenario.commit = 1; scenario.commit <= calm.commits; scenario.commit++)
        for (scenario.fate = COMMIT_CRASH_BEFORE; scenario.fate < COMMIT_FATES; scenario.fate++)
            assert_int_equal(run_soundly(scenario).fates[scenario.fate], 1);
    print_message("crashed before and after each of %d commits\n", calm.commits);
}

static void storms_break_no_rule(void **state)
{
    (void)state;
    int64_t first = setting("SIMULATION_SEED", 1);
    int64_t seeds = setting("SIMULATION_SEEDS", QUICK_SEEDS);
    const char *const names[] = {
        "runs",           "stops for a hold",        "stops for a deletion",  "preemptions",
        "lost mirrors",   "dropped messages",        "repeated messages",     "delayed messages",
        "failed commits", "crashes before a commit", "crashes after a commit"};
    int64_t totals[COUNT_OF(names)] = {0};
    for (int64_t seed = first; seed < first + seeds; seed++) {
        struct outcome outcome = run_soundly(storm(seed));
        const int counts[COUNT_OF(names)] = {outcome.referee.runs,
                                             outcome.referee.holds,
                                             outcome.referee.deletions,
                                             outcome.referee.preemptions,
                                             outcome.lost_mirrors,
                                             outcome.network.dropped,
                                             outcome.network.repeated,
                                             outcome.network.delayed,
                                             outcome.fates[COMMIT_FAILS],
                                             outcome.fates[COMMIT_CRASH_BEFORE],
                                             outcome.fates[COMMIT_CRASH_AFTER]};
        for (size_t index = 0; index < COUNT_OF(names); index++)
            totals[index] += counts[index];
    }
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        print_message("%10lld %s\n", (long long)totals[index], names[index]);
        assert_true(totals[index] > 0 || seeds < QUICK_SEEDS);
    }
}

static void expect_verdict(enum sabotage sabotage, const char *expected)
{
    for (int64_t seed = 1; seed <= SABOTAGE_SEEDS; seed++) {
        struct scenario scenario = storm(seed);
        scenario.sabotage = sabotage;
        const char *verdict = scenario_run(scenario).verdict;
        if (text_starts_with(verdict, expected)) {
            print_message("seed %lld: %s\n", (long long)seed, verdict);
            return;
        }
    }
    fail_msg("no seed showed that %s", expected);
}

static void broken_rules_are_noticed(void **state)
{
    (void)state;
    expect_verdict(SABOTAGE_ORDER_BEFORE_COMMIT, VERDICT_TWO_COPIES);
    expect_verdict(SABOTAGE_REPLY_BEFORE_COMMIT, VERDICT_LOST);
    expect_verdict(SABOTAGE_IGNORE_CREATED, VERDICT_RERUN);
    expect_verdict(SABOTAGE_FREE_BEFORE_QUIET, VERDICT_QUOTA);
    expect_verdict(SABOTAGE_STOP_ON_RECONNECTION, VERDICT_NO_CAUSE);
    expect_verdict(SABOTAGE_KEEP_DELETED_CHARGED, VERDICT_QUOTA);
}

int main(int count, char **arguments)
{
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_decides_the_whole_run),
        cmocka_unit_test(a_crash_at_any_commit_breaks_no_rule),
        cmocka_unit_test(storms_break_no_rule),
        cmocka_unit_test(broken_rules_are_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
