/* Nodes' standings in the whole core: over restarts and failed commits, and under the cap. */
#include "tests/unit/support.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/nodes/nodes.h"
#include "manager/nodes/suspicion.h"
#include "tests/unit/manager/core/rig.h"

static void connect_nodes(struct rig *rig, int count)
{
    json_t *report = test_json("{'synced': true, 'cluster': {'kinds': ['batch/v1/Job'], "
                               "'namespaces': ['*']}, 'nodes': []}");
    for (int number = 0; number < count; number++)
        json_array_append_new(tree_get(report, "nodes"),
                              test_json("{'name': 'n%d', 'ready': true, 'allocatable': {'cpu': "
                                        "'8', 'memory': '1Ti', 'pods': '100'}}",
                                        number));
    json_decref(rig_report(rig, report));
}

/* Stores one piece of evidence behind the core's back, for its next start. */
static void plant(struct rig *rig, int number, int64_t points, int64_t age)
{
    struct evidence evidence = {.at = clock_steady() - age, .points = points};
    SCOPED_FREE char *name = text_format("n%d", number);
    const struct standing_row row = {
        "a", name, {&evidence, 1}, CLOCK_NEVER, .excluded_at = CLOCK_NEVER};
    assert_succeeds(standing_table_save(rig->store, &row, &rig->error), &rig->error);
}

static const struct standing_row *find(struct rig *rig, const char *node)
{
    return nodes_find(rig->core->nodes, "a", node);
}

static int64_t points_of(struct rig *rig, const char *node)
{
    return find(rig, node) ? suspicion_points(&find(rig, node)->evidence) : 0;
}

static bool is_suspect(struct rig *rig, int64_t number)
{
    SCOPED_FREE char *name = text_format("n%d", (int)number);
    return nodes_standing_of(find(rig, name)) == SCHEDULER_NODE_SUSPECT;
}

static bool has_suspects(struct rig *rig, int64_t count)
{
    return nodes_count(rig->core->nodes, "a").suspect == count;
}

static bool has_spared(struct rig *rig, int64_t count)
{
    return nodes_count(rig->core->nodes, "a").spared == count;
}

static bool has_rows(struct rig *rig, int64_t count)
{
    return rig_query(rig, "SELECT count(*) FROM standings") == count;
}

static void exclude(struct rig *rig, const char *node)
{
    assert_succeeds(nodes_exclude(rig->core->nodes, "a", node, "admin", "fans", &rig->error),
                    &rig->error);
}

/* Of the only job. */
static const struct attempt_row *place_job(struct rig *rig)
{
    rig_submit(rig, 0, 1);
    rig_run_until(rig, rig_has_charged, 1);
    return &attempt_index_next_owed(jobs_attempts(rig->core->jobs), "a", "")->row;
}

static void report(struct rig *rig, const char *id, const char *members)
{
    json_decref(rig_report(
        rig, test_json("{'attempts': [{'id': '%s', 'mirror': 'present', %s}]}", id, members)));
}

#define FAILED_POD                                                                                 \
    "'state': 'Failed', 'quiet': true, 'pods': [{'name': 'p', 'podSet': 'main', 'node': 'n0', "    \
    "'phase': 'Failed', 'exitCode': 1}]"

static void evidence_stands_or_falls_with_the_failure(void **state)
{
    struct rig *rig = *state;
    connect_nodes(rig, 1);
    SCOPED_FREE char *id = text_copy(place_job(rig)->id);
    report(rig, id, FAILED_POD);
    assert_int_equal(points_of(rig, "n0"), 2);
    rig_fail_commit(rig);
    assert_null(find(rig, "n0"));

    report(rig, id, FAILED_POD);
    rig_restart(rig);
    assert_int_equal(points_of(rig, "n0"), 2);
    const struct evidence *evidence = find(rig, "n0")->evidence.items;
    assert_string_equal(evidence->name, "job-0");
    assert_string_equal(evidence->summary, "pod p on node n0 exited with code 1");
}

static void a_pod_whose_failure_is_heard_after_its_jobs_counts(void **state)
{
    struct rig *rig = *state;
    connect_nodes(rig, 1);
    SCOPED_FREE char *id = text_copy(place_job(rig)->id);
    report(rig, id, "'state': 'Failed', 'pods': []");
    assert_null(find(rig, "n0"));
    report(rig, id, FAILED_POD);
    assert_int_equal(points_of(rig, "n0"), 2);
}

static void a_success_counts_once_for_a_node(void **state)
{
    struct rig *rig = *state;
    struct evidence evidence[] = {{.at = clock_steady(), .points = 2},
                                  {.at = clock_steady(), .points = 1}};
    const struct standing_row row = {
        "a", "n0", {evidence, 2}, CLOCK_NEVER, .excluded_at = CLOCK_NEVER};
    assert_succeeds(standing_table_save(rig->store, &row, &rig->error), &rig->error);
    rig_restart(rig);
    connect_nodes(rig, 1);
    report(rig, place_job(rig)->id,
           "'state': 'Succeeded', 'quiet': true, 'pods': [{'name': 'p', 'podSet': 'main', 'node': "
           "'n0', 'phase': 'Succeeded'}, {'name': 'q', 'podSet': 'main', 'node': 'n0', 'phase': "
           "'Succeeded'}]");
    assert_int_equal(points_of(rig, "n0"), 1);
}

static void the_scheduler_follows_a_restart_and_a_failed_commit(void **state)
{
    struct rig *rig = *state;
    exclude(rig, "n0");
    exclude(rig, "n2");
    rig_restart(rig);
    assert_succeeds(nodes_include(rig->core->nodes, "a", "n0", &rig->error), &rig->error);
    exclude(rig, "n1");
    rig_fail_commit(rig);
    assert_string_equal(find(rig, "n0")->excluded_for, "fans");
    assert_null(find(rig, "n1"));
    assert_int_equal(nodes_count(rig->core->nodes, "a").excluded, 2);
    connect_nodes(rig, 3);
    assert_string_equal(place_job(rig)->placement.pod_sets[0].nodes[0].node, "n1");
}

static void a_deleted_cluster_takes_its_rows_with_it(void **state)
{
    struct rig *rig = *state;
    exclude(rig, "n0");
    exclude(rig, "n1");
    rig_commit(rig);
    rig_write(rig, WRITE_DELETE, rig_get(rig, "WorkerCluster", "a"));
    rig_fail_commit(rig);
    assert_int_equal(nodes_count(rig->core->nodes, "a").excluded, 2);
    rig_write(rig, WRITE_DELETE, rig_get(rig, "WorkerCluster", "a"));
    rig_commit(rig);
    assert_int_equal(nodes_count(rig->core->nodes, "a").excluded, 0);
    assert_true(has_rows(rig, 0));
}

static void the_cap_takes_the_worst_and_follows_the_cluster(void **state)
{
    struct rig *rig = *state;
    for (int number = 0; number < 4; number++)
        plant(rig, number, 6 + number, 0);
    plant(rig, 1000, 20, 0); /* which the cluster does not have */
    rig_restart(rig);
    connect_nodes(rig, 40);
    rig_run_until(rig, has_suspects, 2);
    assert_true(is_suspect(rig, 3) && is_suspect(rig, 2) && has_spared(rig, 2));

    exclude(rig, "n3");
    rig_run_until(rig, is_suspect, 1);
    json_decref(rig_report(rig, test_json("{'removedNodes': ['n39']}")));
    rig_run_until(rig, has_suspects, 1);
    assert_true(is_suspect(rig, 2));

    /* A cluster that has yet to connect has no nodes, and that clears none of them. */
    plant(rig, 5, 1, CLOCK_DAY);
    rig_restart(rig);
    rig_run_until(rig, has_rows, 5);
    assert_true(is_suspect(rig, 2));
}

static void evidence_expires_in_steps(void **state)
{
    struct rig *rig = *state;
    for (int number = 0; number < 200; number++)
        plant(rig, number, 6, CLOCK_DAY);
    rig_restart(rig);
    assert_true(rig_query(rig, "SELECT count(*) FROM standings") > 100);
    rig_run_until(rig, has_rows, 0);
}

static void a_new_accusation_pushes_out_the_weakest(void **state)
{
    struct rig *rig = *state;
    for (int number = 1; number <= NODES_MOST_ACCUSED; number++)
        plant(rig, number, number == 500 ? 1 : 2, 0);
    rig_restart(rig);
    connect_nodes(rig, 1);
    report(rig, place_job(rig)->id, FAILED_POD);
    assert_int_equal(points_of(rig, "n0"), 2);
    assert_null(find(rig, "n500"));
    assert_true(has_rows(rig, NODES_MOST_ACCUSED));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(evidence_stands_or_falls_with_the_failure),
        TEST(a_pod_whose_failure_is_heard_after_its_jobs_counts),
        TEST(a_success_counts_once_for_a_node),
        TEST(the_scheduler_follows_a_restart_and_a_failed_commit),
        TEST(a_deleted_cluster_takes_its_rows_with_it),
        TEST(the_cap_takes_the_worst_and_follows_the_cluster),
        TEST(evidence_expires_in_steps),
        TEST(a_new_accusation_pushes_out_the_weakest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
