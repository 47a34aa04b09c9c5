/* A gang of two, "job-0", with a pod on each of the nodes n0 and n1. Each lapse of time also
 * restarts the core, so all that these tests see has been through the database. */
#include "tests/unit/support.h"

#include <event2/event.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/holdups.h"
#include "manager/jobs/lost_nodes.h"
#include "tests/unit/manager/core/rig.h"

#define POD(number, rest)                                                                          \
    "{'name': 'p" #number "', 'podSet': 'main', 'node': 'n" #number "', " rest "}"
#define RUNS(number) POD(number, "'phase': 'Running'")
#define ENDS(number) POD(number, "'phase': 'Running', 'terminating': true")
#define STRANDED(number) POD(number, "'phase': 'Running', 'nodeProblem': 'NodeNotReady'")
#define CRASHED(number) POD(number, "'phase': 'Failed', 'exitCode': 1")
#define DONE(number) POD(number, "'phase': 'Succeeded'")
#define WAITS "{'name': 'new', 'podSet': 'main', 'phase': 'Pending'}"
#define RUNNING "'mirror': 'present', 'state': 'Running'"
#define FAILED "'mirror': 'present', 'state': 'Failed'"
#define STOPPING "'mirror': 'absent', 'state': 'Running', 'noMorePods': true"
#define GONE "'mirror': 'absent', 'state': 'Running', 'quiet': true"

static char attempt_id[ATTEMPT_ID_SIZE];
static bool is_agent_new;

static void connect_agent(struct rig *rig)
{
    const char *can = is_agent_new ? "true" : "false";
    json_t *report = test_json("{'synced': true, 'nodes': [], 'cluster': {'kinds': "
                               "['batch/v1/Job', 'kubeflow.org/v1/PyTorchJob'], "
                               "'namespaces': ['*'], 'abandonsPods': %s, 'resizes': %s}}",
                               can, can);
    for (int node = 0; node < 3; node++)
        json_array_append_new(
            tree_get(report, "nodes"),
            test_json("{'name': 'n%d', 'ready': true, 'allocatable': {'cpu': '1', 'pods': '9'}}",
                      node));
    json_decref(rig_report(rig, report));
}

static void run_rounds(struct rig *rig)
{
    for (int turn = 0; turn < 8; turn++) {
        event_base_loop(rig->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        rig_commit(rig);
    }
}

static void let_pass_unheard(struct rig *rig, int64_t duration)
{
    rig_commit(rig);
    clock_resume(clock_origin() + duration, clock_calendar());
    rig_restart(rig);
}

static void let_pass(struct rig *rig, int64_t duration)
{
    let_pass_unheard(rig, duration);
    connect_agent(rig);
    run_rounds(rig);
}

static void report(struct rig *rig, const char *members, const char *pods)
{
    json_decref(rig_report(rig, test_json("{'attempts': [{'id': '%s', %s, 'pods': [%s]}]}",
                                          attempt_id, members, pods)));
    run_rounds(rig);
}

static const struct attempt_row *attempt(struct rig *rig)
{
    const struct attempt *found =
        attempt_index_find_owed(jobs_attempts(rig->core->jobs), attempt_id);
    assert_non_null(found);
    return &found->row;
}

static int64_t charged_pods(struct rig *rig)
{
    return attempt(rig)->life.charged ? pod_set_placement_charged(attempt(rig)->placement.pod_sets)
                                      : 0;
}

static bool is_given_up(struct rig *rig, const char *pod)
{
    return pod_list_find(&attempt(rig)->pods, pod)->given_up;
}

static void assert_mark(struct rig *rig, const char *key, const char *expected)
{
    json_auto_t *job = rig_get(rig, "Job", "job-0");
    const char *found = tree_string(job, "metadata", "annotations", key);
    if (!strstr(found, expected))
        fail_msg("%s is \"%s\", not \"%s\"", key, found, expected);
}

static void assert_state(struct rig *rig, const char *state)
{
    assert_mark(rig, ANNOTATION_STATE, state);
}

static void assert_holdup(struct rig *rig, enum holdup_kind kind, const char *words)
{
    struct holdup holdup = holdup_of(rig->core->jobs, attempt(rig));
    assert_int_equal(holdup.kind, kind);
    SCOPED_FREE char *text = holdup_describe(attempt(rig), &holdup);
    if (words && !strstr(text, words))
        fail_msg("\"%s\" lacks \"%s\"", text, words);
}

static void assert_placed_again_without(struct rig *rig, const char *node)
{
    assert_state(rig, "Placed");
    assert_int_equal(rig_query(rig, "SELECT recoveries FROM jobs"), 1);
    const struct attempt *next = attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "");
    while (!next->row.life.charged)
        next = attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", next->row.id);
    const struct pod_set_placement *set = next->row.placement.pod_sets;
    assert_int_equal(set->node_count, 2);
    for (size_t index = 0; index < set->node_count; index++)
        assert_string_not_equal(set->nodes[index].node, node);
}

static void await_placement(struct rig *rig)
{
    connect_agent(rig);
    rig_run_until(rig, rig_has_charged, 1);
    text_store(attempt_id, sizeof attempt_id,
               attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "")->row.id);
}

static void start_job(struct rig *rig, const char *annotations, const char *spec)
{
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'name': 'job-0', "
                        "'annotations': {%s}}, "
                        "'spec': {%s, 'template': {'spec': {'restartPolicy': 'Never', "
                        "'containers': [{'name': 'main', "
                        "'image': 'image', 'resources': {'requests': {'cpu': '1'}}}]}}}}",
                        annotations, spec));
    await_placement(rig);
}

static void start_gang(struct rig *rig)
{
    start_job(rig, "", "'parallelism': 2, 'completions': 4");
    report(rig, RUNNING, RUNS(0) "," RUNS(1));
}

static void withdraw_gang(struct rig *rig)
{
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," STRANDED(1));
    let_pass(rig, 10 * CLOCK_MINUTE);
    assert_state(rig, "Stopping");
}

static int set_up(void **state)
{
    is_agent_new = true;
    return rig_set_up(state);
}

static void a_gang_that_stays_short_is_placed_again_without_the_node(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," STRANDED(1));
    let_pass(rig, 5 * CLOCK_MINUTE);
    assert_holdup(rig, HOLDUP_MISSING_POD, "pod p1 is on node n1, which is not ready");
    report(rig, RUNNING, RUNS(0));
    report(rig, RUNNING, RUNS(0) "," WAITS);
    let_pass(rig, 4 * CLOCK_MINUTE);
    assert_state(rig, "Running");
    let_pass(rig, CLOCK_MINUTE);
    assert_mark(rig, ANNOTATION_MESSAGE, "pod new has no node");
    report(rig, GONE, "");
    assert_placed_again_without(rig, "n1");
}

static void a_flap_stops_nothing(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    for (int flap = 0; flap < 3; flap++) {
        report(rig, RUNNING, RUNS(0) "," STRANDED(1));
        let_pass(rig, 9 * CLOCK_MINUTE);
        report(rig, RUNNING, RUNS(0) "," RUNS(1));
        assert_holdup(rig, HOLDUP_NONE, NULL);
    }
    assert_in_range(attempt(rig)->life.time_lost, 27 * CLOCK_MINUTE, 28 * CLOCK_MINUTE);
}

static void nothing_is_withdrawn_on_old_news(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," STRANDED(1));
    let_pass_unheard(rig, CLOCK_HOUR);
    run_rounds(rig);
    assert_state(rig, "Running");
}

static void a_job_whose_pods_succeed_is_not_broken(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," DONE(1) "," WAITS);
    let_pass(rig, 9 * CLOCK_MINUTE);
    report(rig, RUNNING, DONE(0) "," DONE(1) "," RUNS(2) "," WAITS);
    let_pass(rig, 9 * CLOCK_MINUTE);
    assert_state(rig, "Running");
    report(rig, RUNNING, RUNS(2));
    let_pass(rig, CLOCK_HOUR);
    assert_holdup(rig, HOLDUP_NONE, NULL);
}

static void a_dead_node_holds_only_its_own_pod_until_it_is_forgotten(void **state)
{
    struct rig *rig = *state;
    withdraw_gang(rig);
    report(rig, STOPPING, STRANDED(1));
    let_pass(rig, CLOCK_DAY);
    assert_int_equal(charged_pods(rig), 1);
    assert_holdup(rig, HOLDUP_LOST_NODE, "ferry node forget a n1");
    assert_int_equal(attempt_index_count(jobs_attempts(rig->core->jobs), "a").stranded, 1);
    assert_int_equal(lost_nodes_forget(rig->core->jobs, "a", "n0", &rig->error), 0);
    assert_false(is_given_up(rig, "p1"));
    assert_int_equal(lost_nodes_forget(rig->core->jobs, "a", "n1", &rig->error), 1);
    let_pass(rig, 0);
    assert_true(is_given_up(rig, "p1"));
    assert_state(rig, "Stopping");
    report(rig, GONE, "");
    assert_placed_again_without(rig, "n1");
}

static void every_lost_node_must_be_forgotten(void **state)
{
    struct rig *rig = *state;
    withdraw_gang(rig);
    assert_int_equal(lost_nodes_forget(rig->core->jobs, "a", "n1", &rig->error), 1);
    report(rig, STOPPING, ENDS(0) "," STRANDED(1));
    report(rig, STOPPING, STRANDED(0) "," STRANDED(1));
    let_pass(rig, CLOCK_DAY);
    assert_true(is_given_up(rig, "p1"));
    assert_false(is_given_up(rig, "p0"));
    assert_holdup(rig, HOLDUP_LOST_NODE, "forget a n0`; the job also has pods on lost nodes: n1");
}

static void an_agent_cannot_forget_a_node(void **state)
{
    struct rig *rig = *state;
    withdraw_gang(rig);
    report(rig, STOPPING,
           POD(1, "'phase': 'Running', 'nodeProblem': 'NodeNotReady', 'forgotten': true"));
    assert_false(is_given_up(rig, "p1"));
}

static void requeue_writes_off_what_an_older_agent_cannot_abandon(void **state)
{
    struct rig *rig = *state;
    is_agent_new = false;
    rig_write(
        rig, WRITE_CREATE,
        test_json("{'apiVersion': 'ferry.dev/v1', 'kind': 'ClusterSet', 'metadata': {'name': 's'}, "
                  "'spec': {'clusters': ['a'], 'onClusterLost': 'Requeue'}}"));
    json_t *queue = rig_get(rig, "ClusterQueue", "q");
    tree_set_string(queue, "s", "metadata", "annotations", ANNOTATION_CLUSTER_SET);
    rig_write(rig, WRITE_UPDATE, queue);
    withdraw_gang(rig);
    report(rig, "'mirror': 'absent', 'state': 'Running'", STRANDED(1));
    assert_int_equal(charged_pods(rig), 0);
    assert_placed_again_without(rig, "n1");
}

static void a_deleted_job_gives_back_each_pod_that_cannot_be_replaced(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    rig_write(rig, WRITE_DELETE, rig_get(rig, "Job", "job-0"));
    report(rig, RUNNING, ENDS(1));
    assert_int_equal(charged_pods(rig), 2);
    json_decref(rig_report(rig, test_json("{'attempts': [{'id': '%s', " STOPPING
                                          ", 'pods': [" ENDS(1) "]}]}",
                                          attempt_id)));
    rig_fail_commit(rig);
    assert_int_equal(charged_pods(rig), 2);
    report(rig, STOPPING, ENDS(1));
    assert_int_equal(charged_pods(rig), 1);
    assert_holdup(rig, HOLDUP_ENDING, "pod p1 on node n1");
    let_pass(rig, 16 * CLOCK_MINUTE);
    assert_holdup(rig, HOLDUP_OVERDUE, "pod p1 on node n1");
}

static void a_job_that_runs_out_of_work_gives_pods_back(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING ", 'status': {'succeeded': 2}", RUNS(1));
    assert_int_equal(charged_pods(rig), 2);
    report(rig, RUNNING ", 'status': {'succeeded': 3}", RUNS(1));
    let_pass(rig, CLOCK_HOUR);
    assert_int_equal(charged_pods(rig), 1);
    assert_state(rig, "Running");
}

static void a_peers_crash_is_excused_once_the_node_is_missed(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, FAILED, CRASHED(0) "," RUNS(1));
    let_pass(rig, CLOCK_MINUTE);
    assert_state(rig, "Stopping");
    report(rig, FAILED, CRASHED(0) "," STRANDED(1));
    assert_mark(rig, ANNOTATION_MESSAGE, "pod p1 on node n1 lost its node");
    report(rig, FAILED ", 'quiet': true", CRASHED(0));
    assert_placed_again_without(rig, "n1");
}

static void a_failure_with_no_incident_is_final_in_the_end(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, FAILED ", 'message': 'too many'", CRASHED(0) "," RUNS(1));
    let_pass(rig, 2 * CLOCK_MINUTE);
    assert_state(rig, "Failed");
    assert_mark(rig, ANNOTATION_MESSAGE, "too many");
}

#define EVICTED(message)                                                                           \
    POD(1, "'phase': 'Failed', 'terminating': true, 'disrupted': true, 'reason': 'Evicted', "      \
           "'message': '" message "'")

static void an_old_eviction_excuses_nothing(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," EVICTED("low on memory") "," RUNS(2));
    let_pass(rig, 11 * CLOCK_MINUTE);
    report(rig, FAILED ", 'quiet': true", CRASHED(0) "," EVICTED("low on memory"));
    assert_state(rig, "Failed");
}

static void a_pod_that_fills_its_own_storage_has_failed(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, FAILED ", 'quiet': true", EVICTED("Usage of EmptyDir volume exceeds the limit"));
    assert_state(rig, "Failed");
}

static void a_bad_device_is_blamed_only_for_what_fails_on_it(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," POD(1, "'phase': 'Running', 'restarts': 1, 'exitCode': 1"));
    let_pass(rig, CLOCK_HOUR);
    report(rig, RUNNING,
           RUNS(0) "," POD(
               1, "'phase': 'Running', 'restarts': 1, 'exitCode': 1, 'deviceProblem': 'XID 79'"));
    let_pass(rig, CLOCK_HOUR);
    assert_state(rig, "Running");
    assert_null(attempt(rig)->incident);
    report(rig, FAILED ", 'quiet': true",
           POD(1, "'phase': 'Failed', 'restarts': 1, 'exitCode': 2, 'deviceProblem': 'XID 79'"));
    assert_placed_again_without(rig, "n1");
}

static void an_eviction_that_overtakes_a_stop_is_excused(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    json_t *job = rig_get(rig, "Job", "job-0");
    tree_set_string(job, "true", "metadata", "annotations", ANNOTATION_HOLD);
    rig_write(rig, WRITE_UPDATE, job);
    report(rig,
           FAILED ", 'quiet': true, 'firstFailure': {'type': 'fault', 'pod': 'p1', 'node': 'n1', "
                  "'infrastructure': true}",
           "");
    assert_state(rig, "Held");
}

static void a_job_that_keeps_its_minimum_shows_its_stranded_pod_until_that_is_given_up(void **state)
{
    struct rig *rig = *state;
    start_gang(rig);
    report(rig, RUNNING, RUNS(0) "," STRANDED(1) "," RUNS(2));
    let_pass(rig, CLOCK_DAY);
    assert_holdup(rig, HOLDUP_LOST_NODE, "pod p1 may still be running on node n1");
    assert_false(is_given_up(rig, "p1"));
    assert_int_equal(lost_nodes_forget(rig->core->jobs, "a", "n1", &rig->error), 1);
    let_pass(rig, 0);
    assert_true(is_given_up(rig, "p1"));
    assert_state(rig, "Running");
}

static void raising_the_limit_saves_a_job_that_is_being_withdrawn(void **state)
{
    struct rig *rig = *state;
    start_job(rig, "'" ANNOTATION_MAX_RECOVERIES "': '0'", "'parallelism': 2");
    report(rig, RUNNING, RUNS(0) "," STRANDED(1));
    let_pass(rig, 10 * CLOCK_MINUTE);
    assert_state(rig, "Stopping");
    json_t *job = rig_get(rig, "Job", "job-0");
    tree_set_string(job, "1", "metadata", "annotations", ANNOTATION_MAX_RECOVERIES);
    rig_write(rig, WRITE_UPDATE, job);
    let_pass(rig, 0);
    report(rig, GONE, "");
    assert_placed_again_without(rig, "n1");
}

static void a_job_that_has_no_way_round_a_bad_node_backs_off(void **state)
{
    struct rig *rig = *state;
    start_job(rig, "", "'parallelism': 3");
    report(rig, FAILED ", 'quiet': true", EVICTED("low on memory"));
    assert_state(rig, "Placed");
    report(rig, GONE, "");
    await_placement(rig);
    report(rig, FAILED ", 'quiet': true", EVICTED("low on memory"));
    let_pass(rig, CLOCK_MINUTE / 2);
    assert_state(rig, "Pending");
    let_pass(rig, CLOCK_MINUTE / 2);
    assert_state(rig, "Placed");
}

static void a_job_may_forgo_recoveries(void **state)
{
    struct rig *rig = *state;
    start_job(rig, "'" ANNOTATION_MAX_RECOVERIES "': '0'", "'parallelism': 2");
    report(rig, FAILED ", 'quiet': true", EVICTED("low on memory"));
    assert_state(rig, "Failed");
    assert_mark(rig, ANNOTATION_MESSAGE, "pod p1 on node n1 was ended by its cluster");
}

static void resizes_that_a_backup_missed_are_undone_and_stay_charged(void **state)
{
    struct rig *rig = *state;
    start_job(rig, "'kueue.x-k8s.io/job-min-parallelism': '1'",
              "'parallelism': 5, 'completions': 99");
    assert_int_equal(charged_pods(rig), 3);
    report(rig, RUNNING ", 'generation': 4", RUNS(0) "," RUNS(1) "," RUNS(2) "," RUNS(3));
    assert_int_equal(attempt(rig)->placement.generation, 5);
    assert_int_equal(charged_pods(rig), 4);
    report(rig, RUNNING ", 'generation': 4", RUNS(0) "," RUNS(1) "," RUNS(2));
    let_pass(rig, 0);
    assert_holdup(rig, HOLDUP_SHRINKING, NULL);
    report(rig, RUNNING ", 'generation': 5", RUNS(0) "," DONE(1) "," RUNS(2) "," ENDS(3));
    assert_int_equal(charged_pods(rig), 4);
    report(rig, RUNNING ", 'generation': 5", RUNS(0) "," RUNS(1) "," RUNS(2));
    assert_int_equal(charged_pods(rig), 3);
}

#define WORKER(number, rest)                                                                       \
    "{'name': 'p" #number "', 'podSet': 'worker', 'node': 'n" #number "', " rest "}"
#define TRAINS(number) WORKER(number, "'phase': 'Running'")

static const struct attempt_row *succeed_while_shrinking(struct rig *rig, const char *pods)
{
    rig_write(rig, WRITE_CREATE,
              test_json("{'apiVersion': 'kubeflow.org/v1', 'kind': 'PyTorchJob', 'metadata': "
                        "{'name': 'elastic'}, 'spec': "
                        "{'elasticPolicy': {'minReplicas': 1, 'maxReplicas': 2, 'rdzvBackend': "
                        "'c10d'}, 'pytorchReplicaSpecs': "
                        "{'Worker': {'replicas': 2, 'restartPolicy': 'OnFailure', 'template': "
                        "{'spec': {'containers': "
                        "[{'name': 'pytorch', 'image': 'image'}]}}}}}}"));
    await_placement(rig);
    report(rig, RUNNING ", 'generation': 1", TRAINS(0) "," TRAINS(1) "," TRAINS(2));
    assert_holdup(rig, HOLDUP_SHRINKING, NULL);
    report(rig, "'mirror': 'present', 'state': 'Succeeded'", pods);
    return attempt(rig);
}

static void a_dismissed_workers_success_is_not_the_jobs(void **state)
{
    const struct attempt_row *row = succeed_while_shrinking(
        *state, TRAINS(0) "," TRAINS(1) "," WORKER(2, "'phase': 'Succeeded', 'terminating': true"));
    assert_int_equal(row->life.cause, CAUSE_DISTURBED);
    assert_int_equal(row->life.progress, JOB_RUNNING);
}

static void a_true_success_counts_during_a_shrink(void **state)
{
    const struct attempt_row *row =
        succeed_while_shrinking(*state, TRAINS(0) "," WORKER(1, "'phase': 'Succeeded'"));
    assert_int_equal(row->life.progress, JOB_SUCCEEDED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_gang_that_stays_short_is_placed_again_without_the_node),
        TEST(a_flap_stops_nothing),
        TEST(nothing_is_withdrawn_on_old_news),
        TEST(a_job_whose_pods_succeed_is_not_broken),
        TEST(a_dead_node_holds_only_its_own_pod_until_it_is_forgotten),
        TEST(every_lost_node_must_be_forgotten),
        TEST(an_agent_cannot_forget_a_node),
        TEST(requeue_writes_off_what_an_older_agent_cannot_abandon),
        TEST(a_deleted_job_gives_back_each_pod_that_cannot_be_replaced),
        TEST(a_job_that_runs_out_of_work_gives_pods_back),
        TEST(a_peers_crash_is_excused_once_the_node_is_missed),
        TEST(a_failure_with_no_incident_is_final_in_the_end),
        TEST(an_old_eviction_excuses_nothing),
        TEST(a_pod_that_fills_its_own_storage_has_failed),
        TEST(a_bad_device_is_blamed_only_for_what_fails_on_it),
        TEST(an_eviction_that_overtakes_a_stop_is_excused),
        TEST(a_job_that_keeps_its_minimum_shows_its_stranded_pod_until_that_is_given_up),
        TEST(raising_the_limit_saves_a_job_that_is_being_withdrawn),
        TEST(a_job_that_has_no_way_round_a_bad_node_backs_off),
        TEST(a_job_may_forgo_recoveries),
        TEST(resizes_that_a_backup_missed_are_undone_and_stay_charged),
        TEST(a_dismissed_workers_success_is_not_the_jobs),
        TEST(a_true_success_counts_during_a_shrink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
