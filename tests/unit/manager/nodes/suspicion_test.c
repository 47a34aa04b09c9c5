#include "tests/unit/support.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/nodes/suspicion.h"

enum {
    NODES = 100,
    GPU = NODE_USE_DEVICES,
    GANG = NODE_USE_DEVICES | NODE_USE_NETWORK
};

struct world {
    struct track_records *records;
    struct evidence_list nodes[NODES];
    int64_t now;
    int64_t jobs;
};

/* What is left out is a new job of its namespace's usual shape, placed a second ago, with a GPU. */
struct job {
    const char *namespace;
    const char *shape;
    int64_t id;
    int64_t age;
    enum evidence_kind kind;
    unsigned uses;
};

static int set_up(void **state)
{
    struct world *world = *state = memory_allocate(sizeof *world);
    world->records = track_records_create();
    world->now = 100 * CLOCK_DAY;
    return 0;
}

static int tear_down(void **state)
{
    struct world *world = *state;
    for (size_t index = 0; index < NODES; index++)
        evidence_list_release(&world->nodes[index]);
    track_records_destroy(world->records);
    free(world);
    return 0;
}

static int64_t end_job(struct world *world, int node, struct job job, bool succeeds)
{
    SCOPED_FREE char *name = text_format("node-%d", node);
    SCOPED_FREE char *shape = text_format("%s:%s", job.namespace, job.shape ? job.shape : "");
    world->now += 2 * CLOCK_SECOND;
    const struct track_run run = {"east", name, world->now - CLOCK_SECOND - job.age, world->now};
    const struct evidence failure = {.kind = job.kind,
                                     .uses = job.uses ? job.uses : GPU,
                                     .job_id = job.id ? job.id : -++world->jobs,
                                     .namespace = (char *)job.namespace,
                                     .shape = shape};
    if (succeeds) {
        suspicion_note_success(world->records, job.namespace, shape, &run);
        suspicion_hear_success(&world->nodes[node], failure.uses);
    } else {
        suspicion_hear_failure(world->records, &world->nodes[node], &failure, &run);
    }
    return suspicion_points(&world->nodes[node]);
}

/* Each gives the node's points afterwards. */
#define FAIL(node, ...) end_job(*state, node, (struct job){.namespace = __VA_ARGS__}, false)
#define SUCCEED(node, ...) end_job(*state, node, (struct job){.namespace = __VA_ARGS__}, true)

static void jobs_of_three_namespaces_condemn_a_node(void **state)
{
    assert_int_equal(FAIL(0, "a"), 2);
    assert_int_equal(FAIL(0, "b"), 4);
    assert_int_equal(FAIL(0, "c"), SUSPICION_THRESHOLD);
}

static void a_job_counts_once_whatever_befalls_it(void **state)
{
    struct world *world = *state;
    for (int retry = 0; retry < 20; retry++) {
        assert_int_equal(FAIL(0, "a", .id = 7, .kind = (enum evidence_kind)(retry % 4)), 2);
        SUCCEED(1, "a");
        world->now += CLOCK_HOUR;
    }
}

static void a_sweep_on_one_node_counts_once(void **state)
{
    /* The bug is new: the same jobs did well until now, and some still end well. */
    for (int node = 1; node < 20; node++)
        SUCCEED(node, "a");
    for (int job = 0; job < 50; job++) {
        char size[16];
        snprintf(size, sizeof size, "%d", job);
        assert_int_equal(FAIL(0, "a"), 2);
        assert_int_equal(FAIL(0, "a", size), 2);
        assert_int_equal(FAIL(0, "a", .kind = EVIDENCE_EVICTION), 2);
        assert_int_equal(FAIL(0, "a", .kind = EVIDENCE_DEVICE), 2);
        SUCCEED(1, "a", .age = CLOCK_HOUR);
    }
}

static void unlike_jobs_do_not_vouch_for_a_sweep(void **state)
{
    for (int job = 0; job < 50; job++) {
        assert_int_equal(FAIL(0, "a", "buggy"), 2);
        SUCCEED(1 + job, "a", "sound");
    }
}

static void a_sweep_that_fails_everywhere_stops_counting(void **state)
{
    assert_int_equal(FAIL(0, "a"), 2);
    assert_int_equal(FAIL(1, "a"), 1);
    for (int node = 2; node < NODES; node++)
        assert_int_equal(FAIL(node, "a"), 0);
}

static void a_sweep_that_fails_here_and_there_counts_for_little(void **state)
{
    for (int node = 1; node <= 6; node++)
        end_job(*state, node, (struct job){.namespace = "a"}, node % 3 != 0);
    for (int job = 0; job < 50; job++) {
        assert_int_equal(FAIL(0, "a"), 1);
        SUCCEED(1, "a");
    }
}

static void one_namespace_condemns_a_node_if_its_jobs_succeed_elsewhere(void **state)
{
    const char *const shapes[] = {"1", "2", "3", "4", "5"};
    for (int job = 0; job < 5; job++) {
        assert_int_equal(FAIL(0, "alike"), 2 + job);
        assert_int_equal(FAIL(1, "unlike", shapes[job]), 2 + job);
        SUCCEED(2, "alike");
        SUCCEED(2, "unlike");
    }
}

static void jobs_that_were_placed_together_count_once(void **state)
{
    for (int job = 0; job < 8; job++) {
        assert_int_equal(FAIL(0, "a", .age = CLOCK_HOUR), 2);
        SUCCEED(1, "a");
    }
}

static void an_unhealthy_device_needs_two_jobs(void **state)
{
    assert_int_equal(FAIL(0, "a", "small", .kind = EVIDENCE_DEVICE), 3);
    assert_int_equal(FAIL(0, "a", "large", .kind = EVIDENCE_DEVICE), SUSPICION_THRESHOLD);
}

static void an_outage_counts_once_and_flapping_adds_up(void **state)
{
    struct world *world = *state;
    const char *const shapes[] = {"1", "2", "3"};
    for (int outage = 0; outage < 3; outage++) {
        FAIL(0, "a", shapes[outage], .kind = EVIDENCE_NODE_LOSS);
        FAIL(0, "b", .kind = EVIDENCE_NODE_LOSS);
        world->now += 10 * CLOCK_MINUTE;
        assert_int_equal(FAIL(0, "c", .kind = EVIDENCE_EVICTION), 2 * (outage + 1));
        world->now += 10 * CLOCK_MINUTE;
    }
}

static void a_success_cancels_a_failure_that_it_could_have_suffered(void **state)
{
    struct world *world = *state;
    FAIL(0, "a", .uses = GANG);
    assert_int_equal(FAIL(0, "b"), 4);
    assert_false(suspicion_hear_success(&world->nodes[0], 0));
    assert_int_equal(SUCCEED(0, "c"), 2);
    assert_int_equal(SUCCEED(0, "c"), 2);
    assert_int_equal(SUCCEED(0, "c", .uses = GANG), 0);
}

static void suspicion_lapses_as_evidence_expires(void **state)
{
    struct world *world = *state;
    const char *const namespaces[] = {"a", "b", "c", "d"};
    for (size_t index = 0; index < COUNT_OF(namespaces); index++) {
        FAIL(0, namespaces[index]);
        world->now += CLOCK_HOUR;
    }
    struct evidence_list *list = &world->nodes[0];
    int64_t lapse = suspicion_lapses_at(list);
    assert_int_equal(lapse, list->items[1].at + CLOCK_DAY);
    assert_false(suspicion_expire(list, world->now));
    assert_true(suspicion_expire(list, lapse - 1));
    assert_int_equal(suspicion_points(list), SUSPICION_THRESHOLD);
    assert_true(suspicion_expire(list, lapse));
    assert_int_equal(suspicion_points(list), 4);
}

static void evidence_and_track_records_are_bounded(void **state)
{
    struct world *world = *state;
    const struct track_run nowhere = {.cluster = "", .node = ""};
    for (int node = 0; node < NODES; node++)
        SUCCEED(node, "first");
    assert_int_equal(track_records_elsewhere(world->records, "first:", &nowhere, 0).nodes,
                     TRACK_RECORDS_MOST_NODES);
    for (int job = 0; job < TRACK_RECORDS_MOST_GROUPS / 2; job++) {
        char namespace[24];
        snprintf(namespace, sizeof namespace, "team-%d", job);
        FAIL(0, namespace);
    }
    assert_int_equal(world->nodes[0].count, SUSPICION_MOST_EVIDENCE);
    assert_int_equal(track_records_elsewhere(world->records, "first:", &nowhere, 0).nodes, 0);
    assert_int_equal(track_records_elsewhere(world->records, "team-0:", &nowhere, 0).nodes, 1);
}

static void the_cap_is_a_small_share(void **state)
{
    (void)state;
    const size_t caps[][2] = {{0, 0}, {1, 0}, {3, 0}, {4, 1}, {39, 1}, {40, 2}, {1000, 50}};
    for (size_t index = 0; index < COUNT_OF(caps); index++)
        assert_int_equal(suspicion_cap(caps[index][0]), caps[index][1]);
}

static void only_failures_that_a_node_can_cause_count(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"'type': 'fault', 'exitCode': 1, 'reason': 'Error'", "Exit"},
        {"'type': 'fault', 'exitCode': 1, 'infrastructure': true", "Device"},
        {"'type': 'fault', 'reason': 'Evicted', 'infrastructure': true", "Eviction"},
        {"'type': 'fault', 'reason': 'DeletionByPodGC', 'infrastructure': true", "NodeLoss"},
        {"'type': 'node', 'infrastructure': true", "NodeLoss"},
        {"'type': 'fault', 'exitCode': 137, 'reason': 'OOMKilled'", ""},
        {"'type': 'fault', 'reason': 'PreemptionByScheduler', 'infrastructure': true", ""},
        {"'type': 'fault', 'reason': 'EvictionByEvictionAPI', 'infrastructure': true", ""},
        {"'type': 'toldToEnd', 'exitCode': 143", ""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *encoded = test_json("{'node': 'n', %s}", cases[index][0]);
        const struct pod_failure failure = pod_failure_decode(encoded);
        enum evidence_kind kind;
        bool counts = suspicion_classify(&failure, &kind);
        assert_string_equal(counts ? evidence_kind_name(kind) : "", cases[index][1]);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(jobs_of_three_namespaces_condemn_a_node),
        TEST(a_job_counts_once_whatever_befalls_it),
        TEST(a_sweep_on_one_node_counts_once),
        TEST(unlike_jobs_do_not_vouch_for_a_sweep),
        TEST(a_sweep_that_fails_everywhere_stops_counting),
        TEST(a_sweep_that_fails_here_and_there_counts_for_little),
        TEST(one_namespace_condemns_a_node_if_its_jobs_succeed_elsewhere),
        TEST(jobs_that_were_placed_together_count_once),
        TEST(an_unhealthy_device_needs_two_jobs),
        TEST(an_outage_counts_once_and_flapping_adds_up),
        TEST(a_success_cancels_a_failure_that_it_could_have_suffered),
        TEST(suspicion_lapses_as_evidence_expires),
        TEST(evidence_and_track_records_are_bounded),
        TEST(the_cap_is_a_small_share),
        TEST(only_failures_that_a_node_can_cause_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
