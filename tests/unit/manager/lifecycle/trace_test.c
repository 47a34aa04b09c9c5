/* Each case is a list of events, and the states and effects that must follow from them. */
#include "tests/unit/support.h"

#include <string.h>

#include "common/base/text.h"
#include "common/document/tree.h"
#include "manager/lifecycle/lifecycle.h"

#define REPORT(...)                                                                                \
    {                                                                                              \
        .type = EVENT_REPORT, .report = {.keep = CLOCK_HOUR, __VA_ARGS__ }                         \
    }
#define JUDGED(judged, ...)                                                                        \
    {                                                                                              \
        .type = EVENT_REPORT, .health = {judged}, .report = {.keep = CLOCK_HOUR, __VA_ARGS__ }     \
    }
#define PRESENT(state) .mirror = MIRROR_PRESENT, .progress = (state)
#define GONE .mirror = MIRROR_ABSENT, .progress = JOB_PLACED, .quiet = true
#define PLACE(total, active)                                                                       \
    {                                                                                              \
        .type = EVENT_PLACE, .place = {                                                            \
            .number = 1,                                                                           \
            .recovery_limit = 2,                                                                   \
            .start_timeout = CLOCK_MINUTE,                                                         \
            .time_limit = (total),                                                                 \
            .active_limit = (active)                                                               \
        }                                                                                          \
    }

static const struct {
    const char *name;
    struct lifecycle_event event;
} vocabulary[] = {
    {"place", PLACE(CLOCK_NEVER, CLOCK_NEVER)},
    {"place-for-an-hour", PLACE(CLOCK_HOUR, CLOCK_NEVER)},
    {"place-with-deadline", PLACE(CLOCK_NEVER, CLOCK_HOUR)},
    {"hold", {.type = EVENT_HOLD, .hold = true}},
    {"resume", {.type = EVENT_HOLD, .hold = false}},
    {"delete", {.type = EVENT_DELETE}},
    {"preempt", {.type = EVENT_EVICT, .cause = CAUSE_PREEMPTED}},
    {"write-off", {.type = EVENT_WRITE_OFF}},
    {"give-up", {.type = EVENT_GIVE_UP}},
    {"timer", {.type = EVENT_TIMER}},
    {"timer-stuck", {.type = EVENT_TIMER, .start = START_STUCK}},
    {"created", REPORT(PRESENT(JOB_PLACED))},
    {"running", REPORT(PRESENT(JOB_RUNNING), .bound = true)},
    {"succeeded", REPORT(PRESENT(JOB_SUCCEEDED), .quiet = true)},
    {"succeeded-with-pods", REPORT(PRESENT(JOB_SUCCEEDED))},
    {"succeeded-with-late-pods", REPORT(PRESENT(JOB_SUCCEEDED), .finish_timeout = CLOCK_MINUTE)},
    {"stopped", REPORT(.mirror = MIRROR_STOPPED, .progress = JOB_RUNNING, .quiet = true)},
    {"failed", REPORT(PRESENT(JOB_FAILED), .quiet = true)},
    {"failed-by-node", JUDGED(.blame = BLAME_INFRASTRUCTURE, PRESENT(JOB_FAILED))},
    {"failed-unclear", JUDGED(.blame = BLAME_UNCLEAR, PRESENT(JOB_FAILED))},
    {"check", {.type = EVENT_CHECK}},
    {"short", JUDGED(.gang = GANG_SHORT, PRESENT(JOB_RUNNING))},
    {"whole", JUDGED(.gang = GANG_WHOLE, PRESENT(JOB_RUNNING))},
    {"withdraw", {.type = EVENT_EVICT, .cause = CAUSE_BROKEN}},
    {"stalled", REPORT(PRESENT(JOB_RUNNING), .stalled_for = 2 * CLOCK_MINUTE)},
    {"disturbed", REPORT(PRESENT(JOB_RUNNING), .disturbed = true)},
    {"unknown", REPORT(.mirror = MIRROR_UNKNOWN, .progress = JOB_PLACED)},
    {"absent-with-pods", REPORT(.mirror = MIRROR_ABSENT, .progress = JOB_PLACED)},
    {"gone", REPORT(GONE)},
    {"lost", REPORT(GONE, .lost = true)},
    {"refused", REPORT(.mirror = MIRROR_REFUSED, .progress = JOB_PLACED, .quiet = true)},
    {"invalid",
     REPORT(.mirror = MIRROR_REFUSED, .progress = JOB_PLACED, .quiet = true, .permanent = true)},
};

struct world {
    struct lifecycle_job job;
    struct lifecycle_attempt attempt;
    bool present; /* the attempt is the job's present one */
    int64_t now;
};

static struct lifecycle_event event_named(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(vocabulary); index++)
        if (text_equal(name, vocabulary[index].name))
            return vocabulary[index].event;
    fail_msg("no event is called %s", name);
    return vocabulary[0].event;
}

/* Passes the records as manager/jobs would. A timer fires when it is due. */
static struct lifecycle_effects step(struct world *world, struct lifecycle_event event)
{
    bool for_job =
        event.type == EVENT_HOLD || event.type == EVENT_PLACE || event.type == EVENT_GIVE_UP;
    if (event.type == EVENT_TIMER && lifecycle_due_time(&world->attempt) != CLOCK_NEVER)
        world->now = lifecycle_due_time(&world->attempt);
    event.now = world->now;
    bool with_job = event.type != EVENT_DELETE && (for_job || world->present);
    bool with_attempt = !for_job || world->present || event.type == EVENT_PLACE;
    struct lifecycle_effects effects = lifecycle_step(
        with_job ? &world->job : NULL, with_attempt ? &world->attempt : NULL, &event);
    if (with_job || event.type == EVENT_DELETE)
        world->present = with_job && !job_state_is_waiting(world->job.state) &&
                         !job_state_is_finished(world->job.state);
    return effects;
}

static void assert_trace(const char *events, const char *expected)
{
    struct world world = {.job.state = JOB_PENDING};
    SCOPED(buffer_release) struct buffer trace = {0};
    SCOPED_FREE char *words = text_copy(events);
    char *rest = words;
    for (const char *word; (word = strsep(&rest, " "));) {
        struct lifecycle_effects effects = step(&world, event_named(word));
        buffer_format(&trace, "%s%s", trace.length ? ", " : "", job_state_name(world.job.state));
        if (effects.stopping)
            buffer_format(&trace, " (%s)", lifecycle_cause_name(world.attempt.cause));
        if (effects.send_order)
            buffer_format(&trace, " %s", lifecycle_order_name(world.attempt.order));
        if (effects.release)
            buffer_append_text(&trace, " free");
        if (effects.back_off)
            buffer_append_text(&trace, effects.back_off == CLOCK_NEVER ? " shun" : " avoid");
    }
    assert_string_equal(buffer_text(&trace), expected);
}

static void a_finished_mirror_is_kept_and_then_removed(void **state)
{
    (void)state;
    assert_trace("place created running succeeded timer gone",
                 "Placed run, Placed, Running, Succeeded free, Succeeded remove, Succeeded");
}

static void room_is_held_until_the_pods_have_gone(void **state)
{
    (void)state;
    assert_trace("place succeeded-with-pods succeeded",
                 "Placed run, Succeeded stop, Succeeded free");
    assert_trace("place running preempt absent-with-pods gone",
                 "Placed run, Running, Stopping (Preempted) stop, Stopping, Pending remove free");
}

static void late_pods_get_a_bounded_time_and_stay_charged(void **state)
{
    (void)state;
    assert_trace("place succeeded-with-late-pods succeeded-with-late-pods succeeded",
                 "Placed run, Succeeded, Succeeded, Succeeded free");
    assert_trace("place succeeded-with-late-pods timer succeeded",
                 "Placed run, Succeeded, Succeeded stop, Succeeded free");
    assert_trace("place succeeded-with-late-pods succeeded-with-pods",
                 "Placed run, Succeeded, Succeeded stop");
}

static void a_stopped_mirror_is_kept_as_a_finished_one_is(void **state)
{
    (void)state;
    assert_trace("place running preempt stopped stopped timer",
                 "Placed run, Running, Stopping (Preempted) stop, Pending free, Pending, Pending "
                 "remove");
    assert_trace("place running stopped", "Placed run, Running, Pending (Vanished) free avoid");
}

static int64_t time_used_after(const char *const *events)
{
    struct world world = {.job.state = JOB_PENDING};
    for (; *events; events++, world.now += CLOCK_MINUTE)
        step(&world, event_named(*events));
    assert_true(job_state_is_waiting(world.job.state));
    return world.job.time_used;
}

static void a_clusters_trouble_uses_none_of_the_time_limit(void **state)
{
    (void)state;
    const char *place = "place-for-an-hour";
    assert_int_equal(time_used_after(TREE_PATH(place, "created", "timer-stuck", "gone")), 0);
    assert_int_equal(time_used_after(TREE_PATH(place, "running", "write-off")), 0);
    assert_int_equal(time_used_after(TREE_PATH(place, "running", "hold", "unknown", "gone")),
                     CLOCK_MINUTE);

    struct world world = {.job.state = JOB_PENDING};
    step(&world, event_named(place));
    step(&world, event_named("created"));
    for (int minute = 0; minute < 120; minute++)
        step(&world, event_named("timer"));
    step(&world, event_named("running"));
    assert_int_equal(lifecycle_due_time(&world.attempt), world.now + CLOCK_HOUR);
}

static void an_ending_that_races_with_a_stop_counts(void **state)
{
    (void)state;
    assert_trace("place preempt succeeded",
                 "Placed run, Stopping (Preempted) stop, Succeeded free");
    assert_trace("place hold succeeded-with-pods succeeded",
                 "Placed run, Stopping (Held) stop, Succeeded stop, Succeeded free");
    assert_trace(
        "place hold succeeded-with-late-pods timer succeeded-with-late-pods timer succeeded",
        "Placed run, Stopping (Held) stop, Succeeded, Succeeded stop, Succeeded, Succeeded, "
        "Succeeded free");
    assert_trace("place hold failed", "Placed run, Stopping (Held) stop, Failed free");
}

static void holding_stops_and_resuming_queues(void **state)
{
    (void)state;
    assert_trace("hold place resume place", "Held, Held, Pending, Placed run");
    assert_trace("place hold gone resume",
                 "Placed run, Stopping (Held) stop, Held remove free, Pending");
    assert_trace("place hold resume running gone",
                 "Placed run, Stopping (Held) stop, Stopping, Stopping, Pending remove free");
}

static void not_knowing_changes_nothing(void **state)
{
    (void)state;
    assert_trace("place running unknown created", "Placed run, Running, Running, Running");
    assert_trace("place timer timer", "Placed run, Placed, Placed");
}

static void a_worker_that_loses_its_data_uses_no_retry(void **state)
{
    (void)state;
    struct world world = {.job.state = JOB_PENDING};
    for (int round = 0; round <= LIFECYCLE_RETRY_LIMIT; round++) {
        step(&world, event_named("place"));
        step(&world, event_named("running"));
        step(&world, event_named("lost"));
        assert_int_equal(world.attempt.cause, CAUSE_DATA_LOST);
        assert_int_equal(world.job.state, JOB_PENDING);
    }
    assert_int_equal(world.job.retries, 0);
}

static void trouble_on_a_cluster_backs_off_from_it(void **state)
{
    (void)state;
    assert_trace("place refused", "Placed run, Pending (Refused) remove free avoid");
    assert_trace("place invalid give-up", "Placed run, Pending (Invalid) remove free shun, Failed");
    assert_trace("place running gone", "Placed run, Running, Pending (Vanished) remove free avoid");
    assert_trace("place disturbed gone",
                 "Placed run, Stopping (Disturbed) stop, Pending remove free avoid");
    assert_trace("place created timer-stuck gone",
                 "Placed run, Placed, Stopping (StartTimeout) stop, Pending remove free avoid");
    assert_trace("place running timer-stuck", "Placed run, Running, Running");
}

static void time_limits_fail_the_job(void **state)
{
    (void)state;
    const char *expected =
        "Placed run, Running, Stopping (DeadlineExceeded) stop, Failed remove free";
    assert_trace("place-for-an-hour running timer gone", expected);
    assert_trace("place-with-deadline running timer gone", expected);
}

static void the_time_limit_spans_attempts(void **state)
{
    (void)state;
    struct world world = {.job.state = JOB_PENDING};
    step(&world, event_named("place-for-an-hour"));
    step(&world, event_named("running"));
    world.now = 40 * CLOCK_MINUTE;
    step(&world, event_named("preempt"));
    step(&world, event_named("gone"));
    world.now = CLOCK_DAY;
    step(&world, event_named("place-for-an-hour"));
    assert_int_equal(world.attempt.end_deadline, CLOCK_DAY + 20 * CLOCK_MINUTE);
}

static void the_time_limit_waits_for_the_order_to_arrive(void **state)
{
    (void)state;
    struct world world = {.job.state = JOB_PENDING};
    step(&world, event_named("place-for-an-hour"));
    for (int minute = 0; minute < 120; minute++)
        step(&world, event_named("timer"));
    assert_int_equal(world.job.state, JOB_PLACED);
    step(&world, event_named("running"));
    assert_int_equal(lifecycle_due_time(&world.attempt), world.now + CLOCK_HOUR);
}

static void an_attempt_known_only_from_a_backup_uses_up_no_time_and_no_retry(void **state)
{
    (void)state;
    struct world world = {.job.state = JOB_PENDING};
    step(&world, event_named("place-for-an-hour"));
    step(&world, event_named("running"));
    world.now = CLOCK_DAY;
    step(&world, (struct lifecycle_event)REPORT(GONE, .doubted = true));
    assert_int_equal(world.attempt.cause, CAUSE_RESTORED);
    assert_int_equal(world.job.time_used, 0);
    assert_int_equal(world.job.retries, 0);
}

static void only_interference_uses_up_retries(void **state)
{
    (void)state;
    struct world world = {.job.state = JOB_PENDING};
    for (int round = 0; round < 3 * LIFECYCLE_RETRY_LIMIT; round++) {
        step(&world, event_named("place"));
        step(&world, event_named(round % 2 ? "preempt" : "refused"));
        step(&world, event_named("gone"));
    }
    for (int round = 0; round <= LIFECYCLE_RETRY_LIMIT; round++) {
        assert_int_equal(world.job.state, JOB_PENDING);
        step(&world, event_named("place"));
        step(&world, event_named("gone"));
    }
    assert_int_equal(world.job.state, JOB_FAILED);
}

static void a_copy_that_turns_up_late_is_removed(void **state)
{
    (void)state;
    assert_trace("place running write-off succeeded gone",
                 "Placed run, Running, Pending (ClusterLost) remove free, Pending, Pending");
    assert_trace("place hold gone gone running",
                 "Placed run, Stopping (Held) stop, Held remove free, Held, Held remove");
}

static void a_deleted_job_stays_charged_until_it_has_stopped(void **state)
{
    (void)state;
    assert_trace("place delete running gone",
                 "Placed run, Placed (Deleted) remove, Placed, Placed free");
}

static void a_failure_that_is_a_nodes_does_not_fail_the_job(void **state)
{
    (void)state;
    assert_trace("place running failed-by-node failed",
                 "Placed run, Running, Stopping (NodeFailure) stop, Pending remove free avoid");
    assert_trace("place running preempt failed-by-node failed",
                 "Placed run, Running, Stopping (Preempted) stop, Stopping, Pending remove free");
}

static void an_unclear_failure_waits_for_the_other_pods(void **state)
{
    (void)state;
    assert_trace("place running failed-unclear failed-unclear failed",
                 "Placed run, Running, Stopping stop, Stopping, Failed free");
    assert_trace("place running failed-unclear failed-by-node gone",
                 "Placed run, Running, Stopping stop, Stopping (NodeFailure) stop, Pending remove "
                 "free avoid");
    assert_trace("place running failed-unclear check",
                 "Placed run, Running, Stopping stop, Failed");
    assert_trace("place running failed-unclear gone",
                 "Placed run, Running, Stopping stop, Failed remove free");
    assert_trace("place running failed-unclear write-off",
                 "Placed run, Running, Stopping stop, Failed remove free");
}

static void a_false_success_is_stopped_and_run_again(void **state)
{
    (void)state;
    struct world world = {.job.state = JOB_PENDING};
    step(&world, event_named("place"));
    step(&world, (struct lifecycle_event)REPORT(PRESENT(JOB_SUCCEEDED), .false_success = true));
    assert_int_equal(world.job.state, JOB_STOPPING);
    assert_false(lifecycle_spares_success(&world.attempt));
    step(&world, event_named("succeeded"));
    assert_int_equal(world.job.state, JOB_PENDING);
    assert_int_equal(world.attempt.order, ORDER_REMOVE);
}

static struct world world_after(const char *const *events)
{
    struct world world = {.job.state = JOB_PENDING};
    for (; *events; events++, world.now += CLOCK_MINUTE)
        step(&world, event_named(*events));
    return world;
}

static void recoveries_have_a_bound_of_their_own(void **state)
{
    (void)state;
    struct world world = world_after(
        TREE_PATH("place", "failed-by-node", "failed", "place", "running", "withdraw", "gone"));
    assert_int_equal(world.job.state, JOB_PENDING);
    assert_int_equal(world.job.recoveries, 2);
    assert_int_equal(world.job.retries, 0);
    step(&world, event_named("place"));
    struct world broken = world;
    step(&world, event_named("failed-by-node"));
    assert_int_equal(world.job.state, JOB_FAILED);
    step(&broken, event_named("withdraw"));
    step(&broken, event_named("gone"));
    assert_int_equal(broken.job.state, JOB_FAILED);
}

static void a_recovered_job_goes_first_until_it_runs_or_is_held(void **state)
{
    (void)state;
#define BROKEN "place", "running", "withdraw", "gone"
    assert_true(world_after(TREE_PATH(BROKEN)).job.goes_first);
    assert_true(world_after(TREE_PATH(BROKEN, "place", "refused")).job.goes_first);
    assert_false(
        world_after(TREE_PATH(BROKEN, "place", "running", "preempt", "gone")).job.goes_first);
    assert_false(world_after(TREE_PATH(BROKEN, "hold", "resume")).job.goes_first);
}

static void time_below_the_minimum_or_stalled_is_lost(void **state)
{
    (void)state;
    struct world world = world_after(TREE_PATH("place", "running", "short", "short", "whole",
                                               "running", "short", "withdraw", "gone"));
    assert_int_equal(world.attempt.stopped_at, 7 * CLOCK_MINUTE);
    assert_int_equal(world.attempt.time_lost, 3 * CLOCK_MINUTE);
    assert_int_equal(world.attempt.short_since, CLOCK_NEVER);
    assert_int_equal(world.job.time_used, 3 * CLOCK_MINUTE);

    world = world_after(TREE_PATH("place", "running", "running", "running", "stalled", "gone"));
    assert_int_equal(world.attempt.cause, CAUSE_STALLED);
    assert_int_equal(world.attempt.time_lost, 2 * CLOCK_MINUTE);
    assert_int_equal(world.job.retries, 1);
}

/* An illegal move would abort, so this also shows that the table covers what the code does. */
static void explore(struct world world, int depth, unsigned *reached)
{
    *reached |= 1U << world.job.state;
    for (size_t index = 0; depth > 0 && index < COUNT_OF(vocabulary); index++) {
        struct world next = world;
        step(&next, vocabulary[index].event);
        if (job_state_is_finished(world.job.state))
            assert_int_equal(next.job.state, world.job.state);
        if (job_state_is_waiting(next.job.state))
            assert_false(next.attempt.charged);
        if (!next.attempt.charged)
            assert_int_not_equal(next.attempt.verdict, VERDICT_PENDING);
        if (next.attempt.charged)
            assert_int_equal(lifecycle_is_ending(&next.attempt),
                             next.attempt.stopped_at != CLOCK_NEVER);
        if (vocabulary[index].event.type != EVENT_PLACE)
            assert_true(next.attempt.order != ORDER_RUN || world.attempt.order == ORDER_RUN);
        if (vocabulary[index].event.type != EVENT_DELETE)
            explore(next, depth - 1, reached);
    }
}

static void every_short_history_keeps_the_rules(void **state)
{
    (void)state;
    unsigned reached = 0;
    explore((struct world){.job.state = JOB_PENDING, .attempt.order = ORDER_NONE}, 5, &reached);
    assert_int_equal(reached, (1U << (JOB_FAILED + 1)) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finished_mirror_is_kept_and_then_removed),
        cmocka_unit_test(room_is_held_until_the_pods_have_gone),
        cmocka_unit_test(late_pods_get_a_bounded_time_and_stay_charged),
        cmocka_unit_test(a_stopped_mirror_is_kept_as_a_finished_one_is),
        cmocka_unit_test(a_clusters_trouble_uses_none_of_the_time_limit),
        cmocka_unit_test(an_ending_that_races_with_a_stop_counts),
        cmocka_unit_test(holding_stops_and_resuming_queues),
        cmocka_unit_test(not_knowing_changes_nothing),
        cmocka_unit_test(a_worker_that_loses_its_data_uses_no_retry),
        cmocka_unit_test(trouble_on_a_cluster_backs_off_from_it),
        cmocka_unit_test(time_limits_fail_the_job),
        cmocka_unit_test(the_time_limit_spans_attempts),
        cmocka_unit_test(the_time_limit_waits_for_the_order_to_arrive),
        cmocka_unit_test(an_attempt_known_only_from_a_backup_uses_up_no_time_and_no_retry),
        cmocka_unit_test(only_interference_uses_up_retries),
        cmocka_unit_test(a_copy_that_turns_up_late_is_removed),
        cmocka_unit_test(a_deleted_job_stays_charged_until_it_has_stopped),
        cmocka_unit_test(a_failure_that_is_a_nodes_does_not_fail_the_job),
        cmocka_unit_test(an_unclear_failure_waits_for_the_other_pods),
        cmocka_unit_test(a_false_success_is_stopped_and_run_again),
        cmocka_unit_test(recoveries_have_a_bound_of_their_own),
        cmocka_unit_test(a_recovered_job_goes_first_until_it_runs_or_is_held),
        cmocka_unit_test(time_below_the_minimum_or_stalled_is_lost),
        cmocka_unit_test(every_short_history_keeps_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
