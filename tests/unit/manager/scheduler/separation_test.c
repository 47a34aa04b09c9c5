/* Host ports and anti-affinity, as the scheduler fits them. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/separation.h"
#include "tests/unit/manager/scheduler/scenario.h"

#define QUEUE "queue q f:gpu=1000 'preemption':{'withinClusterQueue':'LowerPriority'}"
#define APART " 'separation':{'podSets':[0]}"
#define PORTS(list) " 'separation':{'podSets':[0],'hostPorts':[" list "]}"
#define WEB "{'hostPort':80}"
#define PORT PORTS(WEB)
#define AT(address) PORTS("{'hostPort':80,'hostIP':'" address "'}")
#define REPELS(namespace, own, other, more)                                                        \
    " 'separation':{'namespace':'" namespace "','labels':{'app':'" own "'},"                       \
                                             "'terms':[{'labelSelector':{'matchLabels':{'app':"    \
                                             "'" other "'}}" more "}]}"
#define SET(name, count, separation, more)                                                         \
    "{'name':'" name "','count':" #count ",'requests':{'nvidia.com/gpu':1},"                       \
    "'separation':{" separation "}" more "}"
#define ELASTIC ",'elastic':true,'minCount':1,'growthLimit':8"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): steps are joined from parts */
static const struct scenario scenarios[] = {
    {"nobody is evicted for pods that need more nodes than there are",
     {QUEUE, "cluster a 1 gpu=8", "job q 1 1 gpu=8", "> 1@a", "job q 9 2 gpu=1" APART, ">",
      "why 2 needs 2 nodes, one for each pod; 1 has room", "why 2 'verdict':'Never'"}},
    {"such pods get a node each",
     {QUEUE, "cluster a 3 gpu=8", "job q 0 2 gpu=1" APART, "> 1@a",
      "placed 1 'nodes':{'n0':1,'n1':1}"}},
    {"two jobs that each keep only their own pods apart share nodes",
     {QUEUE, "cluster a 2 gpu=8", "jobs 2 q 0 2 gpu=1" APART, "> 1@a 2@a"}},
    {"a preemptor frees room on as many nodes as it has pods",
     {QUEUE, "cluster a 2 gpu=8", "jobs 2 q 1 1 gpu=8", "run", "job q 9 2 gpu=1" APART, "> 3!2 3!1",
      "stopped 1", ">", "stopped 2", "> 3@a"}},
    {"nobody is evicted from one node while the other cannot be had",
     {QUEUE, "cluster a 2 gpu=8", "job q 10 1 gpu=8", "job q 1 1 gpu=8", "run",
      "job q 9 2 gpu=1" APART, ">", "why 3 'verdict':'NotNow'"}},
    {"a shortage of resources is still told as one",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 2 gpu=8" APART, ">",
      "why 1 needs 2 nodes with 8 nvidia.com/gpu; 1 has"}},
    {"pod sets keep apart from one another, and not from themselves",
     {QUEUE, "cluster a 1 gpu=8",
      "job q 0 0 - 'podSets':[" SET("chief", 1, "'podSets':[1]",
                                    "") "," SET("crew", 3, "'podSets':[0]", "") "]",
      ">", "why 1 apart from", "why 1 'verdict':'Never'", "node a n1 gpu=8", "> 1@a",
      "placed 1 'nodes':{'n0':1}", "placed 1 'nodes':{'n1':3}"}},
    {"sets that change places leave no mark from their first try",
     {QUEUE, "cluster a 0 -", "node a big gpu=2", "node a small gpu=1",
      "job q 0 0 - 'podSets':[" SET("chief", 1, "'podSets':[1]",
                                    "") "," SET("crew", 2, "'podSets':[0]", "") "]",
      "> 1@a", "placed 1 'nodes':{'small':1}", "placed 1 'nodes':{'big':2}"}},

    {"two jobs do not share a host port",
     {QUEUE, "cluster a 2 gpu=8", "jobs 3 q 0 1 gpu=1" PORT, "> 1@a 2@a", "placed 2 'n1':1",
      "why 3 needs 1 node; 0 have room; host port 80/TCP is in use on 2 nodes",
      "why 3 'verdict':'NotNow'", "job q 0 1 gpu=1", "> 4@a", "end 2", "> 3@a", "placed 3 'n1':1"}},
    {"the reason names the port that keeps a job's own pods apart",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 2 gpu=1" PORT, ">",
      "why 1 1 has room; each pod takes host port 80/TCP"}},
    {"ports differ by protocol and by address",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 1 gpu=1" AT("10.0.0.1"),
      "job q 0 1 gpu=1" AT("10.0.0.2"), "job q 0 1 gpu=1" PORTS("{'hostPort':80,'protocol':'UDP'}"),
      "job q 0 1 gpu=1" PORT, "job q 0 1 gpu=1" AT("10.0.0.2"), "> 1@a 2@a 3@a", "end 1 2", "> 4@a",
      "why 5 host port 80/TCP of 10.0.0.2 is in use on 1 node"}},
    {"a preemptor evicts the holder of its port, and nobody else",
     {QUEUE, "cluster a 1 gpu=8", "job q 2 1 gpu=1" PORT, "job q 1 1 gpu=1", "run",
      "job q 9 1 gpu=1" PORT, "> 3!1", ">", "stopped 1", "> 3@a"}},
    {"a preemptor waits for a holder that is stopping anyway",
     {QUEUE, "cluster a 2 gpu=8", "jobs 2 q 1 1 gpu=1" PORT, "run", "stopping 1",
      "job q 9 1 gpu=1" PORT, ">", "end 1", "> 3@a", "placed 3 'n0':1"}},
    {"the port is held for a preemptor while its other victims end",
     {QUEUE, "cluster a 1 cpu=4,gpu=8", "job q 1 1 gpu=8", "run", "job q 9 1 gpu=8" PORT, "> 2!1",
      "job q 1 1 -" PORT, ">", "job q 1 1 -", "> 4@a", "end 1", "> 2@a"}},
    {"nobody is evicted from a node whose port a higher job has",
     {QUEUE, "cluster a 1 gpu=8", "job q 10 1 gpu=1" PORT, "job q 1 1 gpu=7", "run",
      "job q 9 1 gpu=1" PORT, ">"}},
    {"nor from one whose port the cluster's own pod has",
     {QUEUE, "cluster a 0 -", "node a n0 gpu=8 'hostPorts':[" WEB "]", "job q 1 1 gpu=8", "run",
      "job q 9 1 gpu=1" PORT, ">", "end 1", ">", "why 2 host port 80/TCP is in use on 1 node",
      "why 2 'verdict':'NotNow'", "node a n0 gpu=8", "> 2@a"}},
    {"a port is held again after a restart, and is no resource",
     {QUEUE, "cluster a 1 gpu=8", "jobs 2 q 0 1 gpu=1" PORT, "> 1@a", "spare 1", ">",
      "status WorkerCluster a 'free':{'pods':'109','nvidia.com/gpu':'7'}", "end 1", "> 2@a"}},
    {"a port goes with a pod that binds elsewhere",
     {QUEUE, "cluster a 2 gpu=8", "job q 0 1 gpu=1" PORT, "> 1@a", "placed 1 'n0':1", "bind 1 n1",
      "jobs 2 q 0 1 gpu=1" PORT, "> 2@a", "placed 2 'n0':1"}},
    {"stages take turns with a port, and hold it from the start",
     {QUEUE, "cluster a 1 gpu=8",
      "job q 0 0 - 'podSets':[" SET("a", 1, "'podSets':[0],'hostPorts':[" WEB "]", "") "," SET(
          "b", 1, "'podSets':[1],'hostPorts':[" WEB ",{'hostPort':81}]", ",'stages':[1,1]") "]",
      "job q 0 1 gpu=1" PORTS("{'hostPort':81}"), "> 1@a", "end 1", "> 2@a"}},
    {"an autoscaler's nodes take one pod each",
     {QUEUE,
      "cluster a 1 gpu=8 'autoscaling':[{'name':'p','maxNodes':2,'labels':{'p':'p'},"
      "'allocatable':{'nvidia.com/gpu':8}}]",
      "job q 0 4 gpu=1" PORT, "job q 0 3 gpu=1" PORT, "job q 0 1 gpu=1" PORT, "> 2@a",
      "why 1 needs 4 nodes, one for each pod; 3 have room"}},

    {"jobs that share a label and repel it do not share a node",
     {QUEUE, "cluster a 1 gpu=8", "jobs 2 q 0 1 gpu=1" REPELS("ml", "x", "x", ""),
      "job q 0 1 gpu=1" REPELS("ml", "y", "y", ""), "> 1@a 3@a", "why 2 pods rules out 1 node",
      "job q 9 1 gpu=1" REPELS("ml", "x", "x", ""), "> 4!1"}},
    {"the term of either pod counts",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 1 gpu=1" REPELS("ml", "x", "y", ""),
      "job q 0 1 gpu=1" REPELS("ml", "y", "z", ""), "job q 0 1 gpu=1" REPELS("ml", "w", "x", ""),
      "> 1@a", "end 1", "> 2@a 3@a"}},
    {"a term reaches only its own namespace, unless it names others",
     {QUEUE, "cluster a 1 gpu=8", "job q 0 1 gpu=1" REPELS("ml", "x", "x", ""),
      "job q 0 1 gpu=1" REPELS("one", "x", "x", ""),
      "job q 0 1 gpu=1" REPELS("two", "x", "x", ",'namespaces':['ml']"),
      "job q 0 1 gpu=1" REPELS("three", "x", "x", ",'namespaceSelector':{}"), "> 1@a 2@a", "end 1",
      "> 3@a"}},

    {"a promise keeps its ports from a job that would outlast it, and from no other",
     {QUEUE, "annotate q ferry.dev/reserve-after 0s", "cluster a 1 cpu=4,gpu=8",
      "job q 0 1 gpu=4 'expect':100", "> 1@a", "job q 0 1 gpu=8" PORT, ">",
      "job q 0 1 -" PORT ",'expect':500", ">", "job q 0 1 - 'expect':500", "> 4@a",
      "job q 0 1 -" PORT ",'expect':50", "> 5@a", "wait 50", "end 5", ">", "wait 50", "end 1",
      "> 2@a"}},

    {"an elastic job starts with a pod on each node, and grows only onto others",
     {QUEUE, "cluster a 2 gpu=8", "job q 0 4 gpu=1" APART ELASTIC, "> 1@a", "placed 1 'count':2",
      "allow 1 0", ">", "node a n2 gpu=8", "> 1=3", "placed 1 'nodes':{'n0':1,'n1':1,'n2':1}"}},
    {"it grows apart from where its pods really are",
     {QUEUE, "cluster a 2 gpu=8", "job q 0 1 gpu=1" APART ELASTIC, "> 1@a", "bind 1 n1",
      "allow 1 0", "> 1=2", "placed 1 'nodes':{'n1':1,'n0':1}"}},
    {"two sets that grow together keep apart",
     {QUEUE, "cluster a 2 gpu=1",
      "job q 0 0 - 'elastic':true,'podSets':[" SET(
          "a", 1, "'podSets':[0,1]", ",'growthLimit':2") "," SET("b", 1, "'podSets':[0,1]",
                                                                 ",'growthLimit':2") "]",
      "> 1@a", "node a n2 gpu=8", "allow 1 0", "run", "placed 1 'name':'a','count':2",
      "placed 1 'name':'b','count':1"}},
    {"growth holds its ports, and gives one back to a job that needs it",
     {QUEUE, "cluster a 2 gpu=8", "job q 0 1 gpu=1" PORT ELASTIC, "> 1@a", "allow 1 0", "> 1=2",
      "bind 1 n0 n1", "allow 1 0", "job q 0 1 gpu=1" PORT, "> 2:1=1", ">", "left 1 n0", "> 2@a",
      "placed 2 'n1':1"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static struct scheduler *create_cluster(void)
{
    struct scheduler *scheduler = scheduler_create();
    scenario_configure(scheduler, "set ResourceFlavor f");
    scenario_configure(scheduler, "queue q f:gpu=8");
    scenario_configure(scheduler, "cluster a 1 gpu=8");
    return scheduler;
}

static json_t *shape_with(int pods, const char *members)
{
    json_t *shape = scenario_shape("q", 0, pods, "gpu=1");
    json_auto_t *more = test_json("{%s}", members);
    json_object_update(json_array_get(tree_get(shape, "podSets"), 0), more);
    tree_remove(shape, "workloadPriorityClass");
    return shape;
}

static void check_verdict(struct scheduler *scheduler, int pods, const char *verdict)
{
    json_auto_t *shape = shape_with(pods, PORT);
    json_auto_t *answer = scenario_explain_shape(scheduler, shape, 0);
    assert_string_equal(tree_string(answer, "verdict"), verdict);
}

static void a_plain_machine_keeps_no_pods_apart(void **state)
{
    (void)state;
    struct scheduler *scheduler = create_cluster();
    check_verdict(scheduler, 2, "Never");
    json_auto_t *shape = scenario_shape("q", 0, 1, "gpu=1");
    json_auto_t *machine = test_json("{'backend':'process','kinds':['%s'],'namespaces':['*']}",
                                     tree_string(shape, "kind"));
    scenario_describe_cluster(scheduler, "a", machine);
    check_verdict(scheduler, 2, "Fits");
    scheduler_destroy(scheduler);
}

static void an_orphan_holds_its_port_only_where_it_has_a_pod(void **state)
{
    (void)state;
    struct scheduler *scheduler = create_cluster();
    json_auto_t *stamp = test_json(
        "{'cluster':'a','podSets':[{'name':'main','count':1,'nodes':{'n0':1}," PORT "}]}");
    struct scheduler_attempt *orphan = scenario_add_attempt(scheduler, stamp, 0);
    check_verdict(scheduler, 1, "Fits");
    json_auto_t *pods = test_json("[{'podSet':'main','node':'n0'}]");
    scenario_set_pods(scheduler, orphan, pods);
    check_verdict(scheduler, 1, "NotNow");
    scheduler_attempt_remove(scheduler, orphan);
    check_verdict(scheduler, 1, "Fits");
    scheduler_destroy(scheduler);
}

static struct scheduler_attempt *hold_port(struct scheduler *scheduler, int port)
{
    json_auto_t *placement = test_json(
        "{'cluster':'a','clusterQueue':'q','namespace':'ml','queue':'q','podSets':[{'name':'main',"
        "'count':1,'nodes':{'n0':1}," PORTS("{'hostPort':%d}") "}]}",
        port);
    return scenario_add_attempt(scheduler, placement, port);
}

static int64_t work_to_explain(struct scheduler *scheduler, const char *members)
{
    json_auto_t *shape = shape_with(1, members);
    int64_t before = scheduler_work(scheduler);
    json_auto_t *answer = scenario_explain_shape(scheduler, shape, 0);
    assert_string_equal(tree_string(answer, "verdict"), "Fits");
    return scheduler_work(scheduler) - before;
}

static void ports_cost_plain_jobs_nothing_and_leave_nothing_behind(void **state)
{
    (void)state;
    struct scheduler *scheduler = create_cluster();
    work_to_explain(scheduler, "");
    int64_t plain = work_to_explain(scheduler, "");
    int64_t listening = work_to_explain(scheduler, PORT);
    struct scheduler_attempt *holders[100];
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        holders[i] = hold_port(scheduler, 1000 + (int)i);
    assert_int_equal(work_to_explain(scheduler, ""), plain);
    assert_true(work_to_explain(scheduler, PORT) > listening);
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        scheduler_attempt_remove(scheduler, holders[i]);
    assert_int_equal(work_to_explain(scheduler, PORT), listening);
    scheduler_destroy(scheduler);
}

/* Random jobs, against a record of which job has each port of each node */

enum {
    NODES = 5,
    PORT_COUNT = 3,
    JOBS = 300
};

struct run {
    struct scheduler *scheduler;
    int64_t now;
    int64_t holders[NODES][PORT_COUNT];
    struct {
        struct scheduler_attempt *attempt;
        bool is_victim;
    } jobs[JOBS + 1];
    int placed;
    int evicted;
};

static void submit_random(struct run *run, int64_t id, unsigned *seed)
{
    SCOPED_FREE char *amounts = text_format("gpu=%d", 1 + rand_r(seed) % 3);
    json_auto_t *encoded = scenario_shape("q", rand_r(seed) % 3, 1 + rand_r(seed) % NODES, amounts);
    json_auto_t *more = test_json("{" PORTS("{'hostPort':%d},{'hostPort':%d}") "}",
                                  1 + rand_r(seed) % PORT_COUNT, 1 + rand_r(seed) % PORT_COUNT);
    if (rand_r(seed) % 4 > 0)
        json_object_update(json_array_get(tree_get(encoded, "podSets"), 0), more);
    struct scheduler_shape *shape = scenario_create_shape(run->scheduler, encoded);
    scheduler_job_add(run->scheduler, shape,
                      &(struct scheduler_arrival){.id = id, .since = run->now});
    scheduler_shape_release(run->scheduler, shape);
}

static void take_ports(struct run *run, const struct scheduler_decision *decision)
{
    const struct pod_set_placement *set = decision->placement.pod_sets;
    for (size_t n = 0; set->separation && n < set->node_count; n++) {
        assert_int_equal(set->nodes[n].pods, 1);
        for (size_t p = 0; p < set->separation->ports.count; p++) {
            int64_t *holder = &run->holders[set->nodes[n].node[1] - '0']
                                           [set->separation->ports.items[p].number - 1];
            assert_int_equal(*holder, 0);
            *holder = decision->job_id;
        }
    }
}

static void take_decisions(struct run *run)
{
    struct scheduler_decision decision;
    do {
        while (scheduler_decide(run->scheduler, run->now, &decision)) {
            if (decision.type != SCHEDULER_PLACE) {
                *(bool *)decision.owner = true;
                run->evicted++;
                continue;
            }
            take_ports(run, &decision);
            run->jobs[decision.job_id].attempt = decision.attempt;
            scheduler_attempt_set_owner(decision.attempt, &run->jobs[decision.job_id].is_victim);
            run->placed++;
            placement_release(&decision.placement);
        }
    } while (scheduler_wake_time(run->scheduler) <= run->now);
}

static void end_some(struct run *run, unsigned *seed)
{
    for (int64_t id = 1; id <= JOBS; id++) {
        if (!run->jobs[id].attempt || rand_r(seed) % (run->jobs[id].is_victim ? 2 : 5) > 0)
            continue;
        scheduler_attempt_remove(run->scheduler, TAKE(run->jobs[id].attempt));
        for (size_t node = 0; node < NODES; node++)
            for (size_t port = 0; port < PORT_COUNT; port++)
                if (run->holders[node][port] == id)
                    run->holders[node][port] = 0;
    }
}

static void no_port_is_given_twice_and_every_job_gets_its_turn(void **state)
{
    (void)state;
    struct run run = {.scheduler = scheduler_create()};
    scenario_configure(run.scheduler, "set ResourceFlavor f");
    scenario_configure(run.scheduler, QUEUE);
    scenario_configure(run.scheduler, "cluster a %d gpu=8", NODES);
    for (int priority = 0; priority < 3; priority++)
        scenario_configure(run.scheduler, "set WorkloadPriorityClass p%d 'value':%d", priority,
                           priority);
    unsigned seed = 1;
    for (int64_t step = 1; run.placed < JOBS && step < 20 * (int64_t)JOBS; step++) {
        run.now += 60 * CLOCK_SECOND;
        if (step <= JOBS)
            submit_random(&run, step, &seed);
        take_decisions(&run);
        end_some(&run, &seed);
    }
    assert_int_equal(run.placed, JOBS);
    assert_true(run.evicted > 0);
    scheduler_destroy(run.scheduler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_machine_keeps_no_pods_apart),
        cmocka_unit_test(ports_cost_plain_jobs_nothing_and_leave_nothing_behind),
        cmocka_unit_test(no_port_is_given_twice_and_every_job_gets_its_turn),
        cmocka_unit_test(an_orphan_holds_its_port_only_where_it_has_a_pod),
    };
    return scenario_run_all(scenarios, COUNT_OF(scenarios)) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
