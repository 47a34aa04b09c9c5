/* The seeded simulation; see docs/simulation.md.
 *
 *   SIMULATION_SEEDS=N   how many storms of each kind to run, and how often each set piece
 *   SIMULATION_PIECE=X   the only set piece to play
 *   SIMULATION_SEED=N    the first seed; with it, a failure also prints the account of its run */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/set_pieces/set_pieces.h"
#include "tests/simulation/world/account.h"
#include "tests/unit/support.h"

enum {
    QUICK_SEEDS = 3,
    SPARE_SEEDS = 20,
    THOROUGH_SEEDS = 100, /* enough to reach what is rare */
    SABOTAGE_SEEDS = 50
};

static int64_t setting(const char *name, int64_t fallback)
{
    int64_t value = fallback;
    const char *text = getenv(name);
    if (text && (!text_to_integer(text, &value) || value < 1))
        fail_msg("%s must be a positive number", name);
    return value;
}

static bool is_sound(struct scenario scenario)
{
    scenario.keeps_account = getenv("SIMULATION_SEED") != NULL;
    const char *verdict = scenario_run(scenario).verdict;
    if (verdict) {
        fputs(account_text(), stderr);
        print_error("SIMULATION_SEED=%llu: %s\n", (unsigned long long)scenario.seed, verdict);
    }
    return !verdict;
}

static void a_seed_decides_the_whole_run(void **state)
{
    (void)state;
    struct scenario scenario = {.seed = 1, .setup = SETUP_REPLICAS, .keeps_account = true};
    scenario_run(scenario);
    SCOPED_FREE char *first = text_copy(account_text());
    scenario_run((struct scenario){
        .seed = 2, .set_piece = set_piece_hold_and_preempt, .keeps_account = true});
    scenario_run(scenario);
    const char *again = account_text();
    size_t same = 0;
    while (first[same] && first[same] == again[same])
        same++;
    assert_true(same > 0);
    if (first[same] != again[same])
        fail_msg("the runs part at \"%.200s\" and \"%.200s\"", first + same, again + same);
}

static void a_crash_at_any_commit_breaks_no_rule(void **state)
{
    (void)state;
    struct scenario scenario = {.seed = 1, .set_piece = set_piece_hold_and_preempt};
    account_clear_counts();
    struct outcome calm = scenario_run(scenario);
    assert_null(calm.verdict);
    assert_true(account_count_of("stops: Held") && account_count_of("stops: Deleted") &&
                account_count_of("stops: Preempted"));
    for (scenario.commit = 1; scenario.commit <= calm.commits; scenario.commit++)
        for (scenario.fate = COMMIT_CRASH_BEFORE; scenario.fate <= COMMIT_CRASH_AFTER;
             scenario.fate++)
            if (!is_sound(scenario))
                fail_msg("with fate %d at commit %d", scenario.fate, scenario.commit);
    assert_int_equal(account_count_of("crashes before a commit"), calm.commits);
    assert_int_equal(account_count_of("crashes after a commit"), calm.commits);
    print_message("crashed before and after each of %d commits\n", calm.commits);
}

/* NULL if the runs have had them all. */
static const char *find_unreached(const char *const *occurrences)
{
    while (*occurrences && account_count_of(*occurrences))
        occurrences++;
    return *occurrences;
}

static void require_reached(const char *const *occurrences)
{
    if (find_unreached(occurrences))
        fail_msg("the runs had no %s", find_unreached(occurrences));
}

#define NAMED(piece) #piece, set_piece_##piece

/* This also shows that a sabotaged set piece fails only because of its sabotage. */
static void set_pieces_break_no_rule(void **state)
{
    (void)state;
    const struct {
        const char *name;
        void (*set_piece)(void);
        enum setup setup;
        const char *reaches;
    } cases[] = {
        {NAMED(hold_and_preempt), SETUP_ATTACHED, "stops: Preempted"},
        {NAMED(share_a_queue), SETUP_PLAIN, "runs of gangs"},
        {NAMED(share_a_queue), SETUP_ATTACHED, "outcomes written back"},
        {NAMED(lose_a_cluster), SETUP_PLAIN, "runs of single pods"},
        {NAMED(lose_a_cluster), SETUP_REQUEUE, "second copies under Requeue"},
        {NAMED(interrupt_briefly), SETUP_REQUEUE, "runs of single pods"},
        {NAMED(cut_the_power), SETUP_PLAIN, "runs of single pods"},
        {NAMED(adopt), SETUP_RESTORE, "restores"},
        {NAMED(adopt), SETUP_DATA_LOSS, "outcomes written back"},
        {NAMED(delete_a_mirror), SETUP_PLAIN, "stops: Vanished"},
        {NAMED(hang_a_create), SETUP_PLAIN, "stops: Drained"},
        {NAMED(inherit_a_create), SETUP_PLAIN, "creates that landed late"},
        {NAMED(lose_both_copies_of_a_create), SETUP_PLAIN, "creates that landed late"},
        {NAMED(evict_a_job_that_is_stopping), SETUP_PLAIN, "stops: Drained"},
        {NAMED(outlive_a_success), SETUP_PLAIN, "late pods ended"},
        {NAMED(outlive_a_success_unseen), SETUP_PLAIN, "late pods ended"},
        {NAMED(restore), SETUP_RESTORE, "stops: Restored"},
        {NAMED(restore_and_drain), SETUP_RESTORE, "restores"},
        {NAMED(restart_during_a_restore), SETUP_RESTORE, "stops: Vanished"},
        {NAMED(refuse_an_inherited_create), SETUP_PLAIN, "creates that landed late"},
        {NAMED(flap), SETUP_PLAIN, "runs of gangs"},
        {NAMED(lose_a_node), SETUP_PLAIN, "second copies beside a lost node"},
        {NAMED(lose_a_node_of_an_old_agent), SETUP_PLAIN, "stops: BrokenGang"},
        {NAMED(forget_nodes), SETUP_PLAIN, "pods abandoned"},
        {NAMED(remove_nodes), SETUP_PLAIN, "nodes put out of service"},
        {NAMED(crash_before_a_node_is_missed), SETUP_PLAIN, "stops: NodeFailure"},
        {NAMED(evict_too_often), SETUP_PLAIN, "stops: NodeFailure"},
        {NAMED(fail_before_a_create_lands), SETUP_PLAIN, "creates that landed late"},
        {NAMED(miss_a_new_pod), SETUP_PLAIN, "runs of single pods"},
        {NAMED(fail_anywhere), SETUP_PLAIN, "programs' failures that were final"},
        {NAMED(fail_slowly), SETUP_PLAIN, "programs' failures that were final"},
        {NAMED(tell_of_a_failure_late), SETUP_PLAIN, "stops: NodeFailure"},
        {NAMED(succeed_unseen_after_a_resize), SETUP_PLAIN, "shrinks"},
        {NAMED(tell_of_a_failure_after_an_outage), SETUP_PLAIN, "stops: NodeFailure"},
        {NAMED(shrink_past_an_unseen_pod), SETUP_PLAIN, "shrinks"},
        {NAMED(replace_a_stranded_pod), SETUP_PLAIN, "pods abandoned by a running job"},
        {NAMED(spoil_every_node), SETUP_PLAIN, "sightings of a suspect node"},
        {NAMED(exclude_nodes), SETUP_PLAIN, "attempts beside an excluded node"},
        {NAMED(hang), SETUP_PLAIN, "stops: Stalled"},
        {NAMED(lose_sight_of_the_logs), SETUP_PLAIN, "runs of gangs"},
        {NAMED(take_long_to_end), SETUP_PLAIN, "grace periods cut"},
        {NAMED(resize_a_gang), SETUP_PLAIN, "shrinks"},
        {NAMED(resize_an_indexed_job), SETUP_PLAIN, "growths"},
        {NAMED(run_out_of_work), SETUP_PLAIN, "pods given back by a running job"},
        {NAMED(run_in_stages), SETUP_PLAIN, "runs in stages"},
        {NAMED(restore_with_a_stranded_pod), SETUP_RESTORE, "pods abandoned"},
        {NAMED(restore_after_a_growth), SETUP_RESTORE, "growths"},
        {NAMED(lose_data_and_a_cluster), SETUP_DATA_LOSS, "runs of gangs"},
        {NAMED(lose_data_in_a_queue), SETUP_REPLICAS, "runs of gangs"},
        {NAMED(lose_data_between_evictions), SETUP_DATA_LOSS, "stops: NodeFailure"},
        {NAMED(lose_data_with_time_used), SETUP_DATA_LOSS, "stops: DeadlineExceeded"},
        {NAMED(lose_data_during_a_stop), SETUP_DATA_LOSS, "stops: Drained"},
        {NAMED(lose_data_while_pods_end), SETUP_DATA_LOSS, "stops: Drained"},
        {NAMED(lose_data_before_a_record), SETUP_DATA_LOSS, "outcomes written back"},
        {NAMED(fail_to_store_an_edit), SETUP_ATTACHED, "failed commits"},
        {NAMED(lose_the_leader), SETUP_REPLICAS, "past attempts that had to outlast their leader"},
        {NAMED(inherit_a_broken_gang), SETUP_REPLICAS, "pods abandoned"},
        {NAMED(hand_over), SETUP_REPLICAS, "Leases released"},
        {NAMED(watch_a_successor), SETUP_REPLICAS, "changes of leader"},
        {NAMED(wake_deposed), SETUP_REPLICAS, "changes of leader"},
        {NAMED(lead_twice), SETUP_REPLICAS, "former leaders' writes that were refused"},
        {NAMED(order_late), SETUP_REPLICAS, "sessions refused for their epoch"},
    };
    const char *chosen = getenv("SIMULATION_PIECE");
    int64_t first = setting("SIMULATION_SEED", 1), seeds = setting("SIMULATION_SEEDS", 1);
    int runs = 0, failures = 0;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        if (chosen && !text_equal(chosen, cases[index].name))
            continue;
        account_clear_counts();
        bool holds = true;
        for (int64_t seed = first; seed < first + seeds; seed++, runs++)
            holds &= is_sound((struct scenario){.seed = (uint64_t)seed,
                                                .setup = cases[index].setup,
                                                .set_piece = cases[index].set_piece});
        if (holds && !account_count_of(cases[index].reaches))
            fputs(account_text(), stderr);
        if (!holds || !account_count_of(cases[index].reaches))
            print_error("failure %d is in SIMULATION_PIECE=%s, which had %d %s\n", ++failures,
                        cases[index].name, account_count_of(cases[index].reaches),
                        cases[index].reaches);
    }
    assert_true(runs > 0);
    assert_int_equal(failures, 0);
}

static void run_storms(enum setup setup, const char *const *common, const char *const *rare)
{
    int64_t first = setting("SIMULATION_SEED", 1);
    int64_t seeds = setting("SIMULATION_SEEDS", QUICK_SEEDS);
    int failures = 0;
    account_clear_counts();
    /* Any change to the code changes what a seed does, so a few may miss even what is common. */
    int64_t most = seeds >= QUICK_SEEDS ? seeds + SPARE_SEEDS : seeds;
    for (int64_t count = 0; count < seeds || (count < most && find_unreached(common)); count++)
        failures += !is_sound((struct scenario){.seed = (uint64_t)(first + count), .setup = setup});
    if (seeds > QUICK_SEEDS)
        account_print_counts();
    assert_int_equal(failures, 0);
    if (seeds >= QUICK_SEEDS)
        require_reached(common);
    if (seeds >= THOROUGH_SEEDS)
        require_reached(rare);
}

static void storms_on_their_own(void **state)
{
    (void)state;
    run_storms(
        SETUP_PLAIN,
        TREE_PATH("runs of gangs", "starts that borrowed", "dropped messages", "repeated requests",
                  "delayed messages", "failed commits", "crashes before a commit",
                  "crashes after a commit", "agent restarts", "expired watches"),
        TREE_PATH("power cuts that lost commits", "creates whose reply was lost",
                  "creates that landed late", "creates that never arrived", "stops: Preempted",
                  "stops: Held", "stops: Deleted", "stops: Drained", "stops: Refused",
                  "stops: Vanished", "stops: Disturbed", "stops: StartTimeout",
                  "stops: DeadlineExceeded", "preemptions across queues", "late pods ended",
                  "stops: BrokenGang", "stops: NodeFailure", "stops: Stalled", "hangs without one",
                  "nodes lost for good", "nodes deleted", "nodes put out of service",
                  "nodes forgotten", "pods abandoned", "second copies beside a lost node",
                  "crashes on a bad node", "crashes on an unhealthy device",
                  "programs' failures that were final", "attempts beside an excluded node",
                  "grace periods cut", "growths", "shrinks", "pods given back by a running job",
                  "pods given back by an ending job", "pods bound where they were steered",
                  "runs in stages", "older agents"));
}

static void storms_with_requeue(void **state)
{
    (void)state;
    run_storms(SETUP_REQUEUE, TREE_PATH("runs of gangs"),
               TREE_PATH("stops: ClusterLost", "second copies under Requeue"));
}

static void storms_with_a_restore(void **state)
{
    (void)state;
    run_storms(SETUP_RESTORE, TREE_PATH("restores"), TREE_PATH("stops: Restored"));
}

static void storms_when_attached(void **state)
{
    (void)state;
    run_storms(SETUP_ATTACHED, TREE_PATH("outcomes written back"), TREE_PATH("stops: Drained"));
}

static void storms_with_data_loss(void **state)
{
    (void)state;
    run_storms(SETUP_DATA_LOSS, TREE_PATH("losses of an attached manager's data"),
               TREE_PATH("outcomes written back"));
}

static void storms_with_replicas(void **state)
{
    (void)state;
    run_storms(
        SETUP_REPLICAS,
        TREE_PATH("changes of leader", "watches that a new term resumed", "writes that came late",
                  "writes that were lost", "writes whose reply was lost"),
        TREE_PATH("crashed replicas", "paused replicas", "Leases released", "wiped replicas",
                  "wipes of every replica", "restarts of the attached API server", "stopped clocks",
                  "writes by a second leader", "orders by a second leader",
                  "former leaders' writes that were refused", "sessions refused for their epoch",
                  "past attempts that had to outlast their leader", "older agents"));
}

static bool is_noticed(const char *rule, struct scenario scenario)
{
    scenario.only_rule = rule;
    for (scenario.seed = 1; scenario.seed <= SABOTAGE_SEEDS; scenario.seed++) {
        const char *verdict = scenario_run(scenario).verdict;
        if (verdict) {
            print_message("seed %d: %.90s\n", (int)scenario.seed, verdict);
            return true;
        }
    }
    print_error("no seed showed that %s, with sabotage %d\n", rule, scenario.sabotage);
    return false;
}

static void broken_rules_are_noticed(void **state)
{
    (void)state;
    const struct {
        const char *rule;
        enum sabotage sabotage;
        enum setup setup;
        void (*set_piece)(void);
    } cases[] = {
        {VERDICT_LOST, SABOTAGE_SKIP_SYNCS, SETUP_PLAIN, set_piece_cut_the_power},
        {VERDICT_FALSE_OUTCOME, SABOTAGE_REPORT_FAILURE_AS_SUCCESS, SETUP_PLAIN,
         set_piece_fail_anywhere},
        {VERDICT_RERUN, SABOTAGE_IGNORE_CREATED, SETUP_PLAIN, set_piece_delete_a_mirror},
        {VERDICT_RERUN, SABOTAGE_REQUEUE_THE_DOUBTED, SETUP_RESTORE, set_piece_restore},
        {VERDICT_RERUN, SABOTAGE_ADOPT_NOTHING, SETUP_RESTORE, set_piece_adopt},
        {VERDICT_TWO_COPIES, SABOTAGE_FREE_BEFORE_QUIET, SETUP_PLAIN, set_piece_hang_a_create},
        {VERDICT_TWO_COPIES, SABOTAGE_ALWAYS_REQUEUE, SETUP_PLAIN, set_piece_lose_a_cluster},
        {VERDICT_TWO_COPIES, SABOTAGE_CREATE_WITHOUT_TIMEOUT, SETUP_PLAIN, set_piece_hang_a_create},
        {VERDICT_OLD_COPY, SABOTAGE_DROP_REMOVALS, SETUP_REQUEUE, set_piece_lose_a_cluster},
        {VERDICT_QUOTA, SABOTAGE_RAISE_QUOTA, SETUP_PLAIN, set_piece_share_a_queue},
        {VERDICT_QUOTA, SABOTAGE_FREE_BEFORE_QUIET, SETUP_PLAIN, set_piece_hold_and_preempt},
        {VERDICT_QUOTA_LEAKED, SABOTAGE_KEEP_DELETED_CHARGED, SETUP_PLAIN,
         set_piece_hold_and_preempt},
        {VERDICT_NO_CAUSE, SABOTAGE_FORGE_STOPS, SETUP_PLAIN, set_piece_interrupt_briefly},
        {VERDICT_NO_REASON, SABOTAGE_HIDE_STOPS, SETUP_PLAIN, set_piece_hold_and_preempt},
        {VERDICT_WRONG_REASON, SABOTAGE_CALL_A_HOLD_A_DRAIN, SETUP_PLAIN,
         set_piece_hold_and_preempt},
        {VERDICT_WRONG_REASON, SABOTAGE_LOSE_CLUSTERS_EARLY, SETUP_REQUEUE,
         set_piece_interrupt_briefly},
        {VERDICT_NO_PREEMPTOR, SABOTAGE_NAME_ANOTHER_PREEMPTOR, SETUP_PLAIN,
         set_piece_hold_and_preempt},
        {VERDICT_FORBIDDEN_PREEMPTION, SABOTAGE_INVERT_PRIORITIES, SETUP_PLAIN,
         set_piece_share_a_queue},
        {VERDICT_NEEDLESS_PREEMPTION, SABOTAGE_LOWER_QUOTA, SETUP_PLAIN, set_piece_share_a_queue},
        {VERDICT_LATE_PODS, SABOTAGE_SHORTEN_FINISH_TIMEOUT, SETUP_PLAIN,
         set_piece_outlive_a_success},
        {VERDICT_WRITE_BACK, SABOTAGE_DROP_WRITE_BACK, SETUP_ATTACHED, set_piece_share_a_queue},
        {VERDICT_STUCK, SABOTAGE_DROP_RUNS, SETUP_PLAIN, set_piece_share_a_queue},
        {VERDICT_WRONG_REASON, SABOTAGE_SHORTEN_RECOVERY_TIMEOUT, SETUP_PLAIN, set_piece_flap},
        {VERDICT_STUCK, SABOTAGE_LENGTHEN_RECOVERY_TIMEOUT, SETUP_PLAIN, set_piece_lose_a_node},
        {VERDICT_STUCK, SABOTAGE_NEVER_ABANDON, SETUP_PLAIN, set_piece_lose_a_node},
        {VERDICT_ABANDONED, SABOTAGE_ALWAYS_REQUEUE, SETUP_PLAIN, set_piece_forget_nodes},
        {VERDICT_TWO_COPIES, SABOTAGE_ALWAYS_REQUEUE, SETUP_PLAIN, set_piece_forget_nodes},
        {VERDICT_NOT_HEALED, SABOTAGE_BLAME_THE_PROGRAM, SETUP_PLAIN, set_piece_evict_too_often},
        {VERDICT_RERUN, SABOTAGE_FORGE_EVICTIONS, SETUP_PLAIN, set_piece_fail_anywhere},
        {VERDICT_WRONG_REASON, SABOTAGE_FORGE_EVICTIONS, SETUP_PLAIN, set_piece_fail_anywhere},
        {VERDICT_RECOVERIES, SABOTAGE_RECOVER_FOR_EVER, SETUP_PLAIN, set_piece_evict_too_often},
        {VERDICT_STUCK, SABOTAGE_HIDE_STALLS, SETUP_PLAIN, set_piece_hang},
        {VERDICT_WRONG_REASON, SABOTAGE_SHORTEN_STALL_TIMEOUT, SETUP_PLAIN, set_piece_hang},
        {VERDICT_GRACE, SABOTAGE_SHORTEN_MAX_GRACE, SETUP_PLAIN, set_piece_take_long_to_end},
        {VERDICT_GRACE, SABOTAGE_LIMIT_EVERY_GRACE, SETUP_PLAIN, set_piece_take_long_to_end},
        {VERDICT_UNCHARGED, SABOTAGE_HIDE_GROWTH, SETUP_PLAIN, set_piece_resize_a_gang},
        {VERDICT_KILLED, SABOTAGE_RESIZE_A_BRITTLE_GANG, SETUP_PLAIN, set_piece_resize_a_gang},
        {VERDICT_RESIZE_BOUNDS, SABOTAGE_RAISE_MAX_REPLICAS, SETUP_PLAIN, set_piece_resize_a_gang},
        {VERDICT_RESIZE_INTERVAL, SABOTAGE_IGNORE_RESIZE_INTERVAL, SETUP_PLAIN,
         set_piece_resize_a_gang},
        {VERDICT_NEEDLESS_SHRINK, SABOTAGE_SHOW_GROWTH_AS_A_SHRINK, SETUP_PLAIN,
         set_piece_resize_a_gang},
        {VERDICT_WORK_SKIPPED, SABOTAGE_OVERSTATE_WORK, SETUP_PLAIN, set_piece_run_out_of_work},
        {VERDICT_EXCLUDED, SABOTAGE_DROP_AFFINITY, SETUP_PLAIN, set_piece_exclude_nodes},
        {VERDICT_SUSPICION, SABOTAGE_SUSPECT_EVERY_NODE, SETUP_PLAIN, set_piece_fail_anywhere},
        {VERDICT_USAGE, SABOTAGE_INFLATE_USAGE, SETUP_PLAIN, set_piece_share_a_queue},
        {VERDICT_GOODPUT, SABOTAGE_INFLATE_GOODPUT, SETUP_PLAIN, set_piece_share_a_queue},
        {VERDICT_TWO_COPIES, SABOTAGE_WRITE_UNCONDITIONALLY, SETUP_REPLICAS, set_piece_lead_twice},
        {VERDICT_TWO_COPIES, SABOTAGE_ORDER_BEFORE_RECORD, SETUP_DATA_LOSS,
         set_piece_lose_data_before_a_record},
        {VERDICT_RERUN, SABOTAGE_HIDE_EPOCHS, SETUP_REPLICAS, set_piece_order_late},
        {VERDICT_DEPOSED, SABOTAGE_HOLD_THE_LEASE_FOR_EVER, SETUP_REPLICAS, set_piece_wake_deposed},
        {VERDICT_QUOTA, SABOTAGE_FORGET_RECORDS, SETUP_DATA_LOSS,
         set_piece_lose_data_and_a_cluster},
        {VERDICT_STOP_FORGOTTEN, SABOTAGE_TAKE_BACK_STOPS, SETUP_PLAIN, set_piece_hold_and_preempt},
        {VERDICT_STORY, SABOTAGE_FORGET_STOPS, SETUP_DATA_LOSS, set_piece_lose_data_during_a_stop},
        {VERDICT_RECOVERIES, SABOTAGE_FORGET_RECOVERIES, SETUP_DATA_LOSS,
         set_piece_lose_data_between_evictions},
        {VERDICT_STORY, SABOTAGE_FORGET_TIME_USED, SETUP_DATA_LOSS,
         set_piece_lose_data_with_time_used},
        {VERDICT_STORY, SABOTAGE_FORGET_TICKETS, SETUP_DATA_LOSS, set_piece_lose_data_in_a_queue},
        {VERDICT_HISTORY, SABOTAGE_COPY_NOTHING, SETUP_REPLICAS, set_piece_lose_the_leader},
        {VERDICT_IDLE_WRITE, SABOTAGE_SPOIL_THE_WEBHOOK, SETUP_ATTACHED,
         set_piece_interrupt_briefly},
    };
    int misses = 0;
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        misses +=
            !is_noticed(cases[index].rule, (struct scenario){.setup = cases[index].setup,
                                                             .set_piece = cases[index].set_piece,
                                                             .sabotage = cases[index].sabotage});
    misses += !is_noticed(VERDICT_LOST, (struct scenario){.set_piece = set_piece_share_a_queue,
                                                          .commit = 1,
                                                          .fate = COMMIT_FAILS,
                                                          .sabotage = SABOTAGE_ACT_BEFORE_COMMIT});
    assert_int_equal(misses, 0);
}

static void no_reason_serves_as_a_pretext(void **state)
{
    (void)state;
    struct scenario scenario = {.sabotage = SABOTAGE_STOP_ON_A_PRETEXT,
                                .set_piece = set_piece_hold_and_preempt};
    for (const char *const *reason = TREE_PATH(
             "Held", "Deleted", "Drained", "ClusterLost", "Refused", "Vanished", "Disturbed",
             "Restored", "StartTimeout", "DeadlineExceeded", "Preempted", "BrokenGang", "Stalled");
         *reason; reason++) {
        scenario.pretext = *reason;
        assert_true(is_noticed(text_equal(*reason, "Preempted") ? VERDICT_NO_PREEMPTOR
                                                                : VERDICT_WRONG_REASON,
                               scenario));
    }
}

int main(int count, char **arguments)
{
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_seed_decides_the_whole_run),
        cmocka_unit_test(a_crash_at_any_commit_breaks_no_rule),
        cmocka_unit_test(set_pieces_break_no_rule),
        cmocka_unit_test(storms_on_their_own),
        cmocka_unit_test(storms_with_requeue),
        cmocka_unit_test(storms_with_a_restore),
        cmocka_unit_test(storms_when_attached),
        cmocka_unit_test(storms_with_data_loss),
        cmocka_unit_test(storms_with_replicas),
        cmocka_unit_test(broken_rules_are_noticed),
        cmocka_unit_test(no_reason_serves_as_a_pretext),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
