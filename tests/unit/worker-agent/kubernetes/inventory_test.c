#include "common/base/text.h"
#include "tests/unit/support.h"
#include "worker-agent/kubernetes/inventory.h"
#include "worker-agent/kubernetes/pod_report.h"

static struct inventory *inventory;
static struct report_origin places[16]; /* which the inventory borrows */
static size_t place_count;
static int node_changes, group_changes;

static void count_node(void *context, const char *name)
{
    (void)context, (void)name;
    node_changes++;
}

static void count_group(void *context, const char *attempt)
{
    (void)context, (void)attempt;
    group_changes++;
}

static int set_up(void **state)
{
    (void)state;
    node_changes = group_changes = 0;
    inventory = inventory_create((struct inventory_listener){NULL, count_node, count_group});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    inventory_destroy(inventory);
    while (place_count > 0)
        report_origin_release(&places[--place_count]);
    return 0;
}

static const struct report_origin *place_of(const char *namespace, const char *name)
{
    json_auto_t *place = test_json(
        "{'apiVersion':'batch/v1','kind':'Job','namespace':'%s','name':'%s'}", namespace, name);
    assert_true(place_count < COUNT_OF(places));
    places[place_count] = report_origin_decode(place);
    return &places[place_count++];
}

static json_t *read_node(void)
{
    SCOPED(node_report_release) struct node_report node = {0};
    return inventory_node_report(inventory, "n", &node) ? node_report_encode(&node) : NULL;
}

static json_t *read_pod(const json_t *object)
{
    SCOPED(pod_status_release) struct pod_status pod = pod_report(object, false);
    return pod_status_encode(&pod);
}

static struct pod_failure first_failure(void)
{
    SCOPED(attempt_report_release) struct attempt_report report = {.id = text_copy("a")};
    pod_groups_add_findings(inventory_groups(inventory), &report);
    return report.first_failure;
}

static void put_node(const char *heartbeat)
{
    json_auto_t *node = test_json(
        "{'metadata':{'name':'n','labels':{'rack':'1'}},'spec':{'taints':[{'key':'gpu'}]},"
        "'status':{'allocatable':{'cpu':'4','pods':'10'},"
        "'conditions':[{'type':'Ready','status':'True','lastHeartbeatTime':'%s'}]}}",
        heartbeat);
    inventory_put_node(inventory, node);
}

static void put_pod(const char *uid, const char *cpu, const char *phase, const char *attempt)
{
    json_auto_t *pod = test_json(
        "{'metadata':{'uid':'%s','name':'p','namespace':'ml','labels':{'ferry.dev/attempt':'%s'}},"
        "'spec':{'nodeName':'n','containers':[{'name':'c','resources':{'requests':{'cpu':'%s'}}}]},"
        "'status':{'phase':'%s'}}",
        uid, attempt, cpu, phase);
    inventory_put_pod(inventory, pod);
}

static void assert_free(const char *expected)
{
    json_auto_t *report = read_node();
    assert_json(tree_get(report, "free"), expected);
}

static void counts_live_pods_in_whatever_order_they_come(void **state)
{
    (void)state;
    put_pod("1", "500m", "Running", "");
    assert_null(read_node());
    put_node("1");
    put_pod("2", "1", "Unknown", "");
    put_pod("3", "1", "Succeeded", "");
    json_auto_t *report = read_node();
    assert_json(report, "{'name':'n','labels':{'rack':'1'},'taints':[{'key':'gpu'}],'ready':true,"
                        "'unschedulable':false,'allocatable':{'cpu':'4','pods':'10'},"
                        "'free':{'cpu':'2500m','pods':'8'}}");
    put_pod("2", "9", "Running", "");
    assert_free("{'cpu':'0','pods':'8'}");
    put_pod("2", "9", "Failed", "");
    assert_free("{'cpu':'3500m','pods':'9'}");
}

static void news_that_changes_no_report_is_not_passed_on(void **state)
{
    (void)state;
    put_node("1");
    put_pod("1", "1", "Pending", "");
    assert_int_equal(node_changes, 2);
    put_node("2");
    put_pod("1", "1", "Running", "");
    assert_int_equal(node_changes, 2);
}

static void a_stamped_pod_counts_once(void **state)
{
    (void)state;
    put_node("1");
    put_pod("1", "1", "Running", "a");
    assert_true(TAILQ_EMPTY(
        pod_groups_claim(inventory_groups(inventory), "a", place_of("another", "job"))));
    assert_free("{'cpu':'3','pods':'9'}");
    struct member_list *pods =
        pod_groups_claim(inventory_groups(inventory), "a", place_of("ml", "job"));
    assert_true(pod_status_is_live(&TAILQ_FIRST(pods)->report));
    assert_free("{'cpu':'4','pods':'10'}");
    put_pod("1", "1", "Running", "");
    assert_true(TAILQ_EMPTY(pods));
    assert_int_equal(group_changes, 1);
    assert_free("{'cpu':'3','pods':'9'}");
}

/* An empty `job` makes it an orphan. */
static void put_pod_of(const char *uid, const char *job, const char *status)
{
    json_auto_t *pod = test_json(
        "{'metadata':{'uid':'%s','name':'%s','namespace':'ml','labels':{'ferry.dev/attempt':'a'}},"
        "'spec':{'nodeName':'n','containers':[{'name':'c'}]},'status':%s}",
        uid, uid, status);
    if (*job)
        tree_set(pod, test_json("[{'apiVersion':'batch/v1','kind':'Job','name':'%s'}]", job),
                 "metadata", "ownerReferences");
    inventory_put_pod(inventory, pod);
}

static void a_copys_pods_are_not_the_jobs_whichever_is_heard_of_first(void **state)
{
    (void)state;
    const char *running = "{'phase':'Running'}";
    const char *failed = "{'phase':'Failed','containerStatuses':[{'name':'c','state':"
                         "{'terminated':{'exitCode':9}}}]}";
    put_node("1");
    put_pod_of("own", "job", running);
    put_pod_of("early", "copy", running);
    put_pod_of("broken", "copy", failed);
    pod_groups_claim(inventory_groups(inventory), "a", place_of("ml", "copy"));
    struct pod_failure failure = first_failure();
    assert_string_equal(failure.pod, "broken");
    pod_groups_release(inventory_groups(inventory), "a");

    struct member_list *pods =
        pod_groups_claim(inventory_groups(inventory), "a", place_of("ml", "job"));
    put_pod_of("late", "copy", running);
    put_pod_of("early", "", failed);
    put_pod_of("own", "", running);
    assert_string_equal(TAILQ_FIRST(pods)->report.name, "own");
    assert_null(TAILQ_NEXT(TAILQ_FIRST(pods), link));
    assert_string_equal(inventory_attempt_of_pod(inventory, "late"), "");
    assert_free("{'cpu':'4','pods':'9'}");
    assert_int_equal(first_failure().kind, POD_FAILURE_NONE);
}

static void a_new_list_drops_what_it_lacks(void **state)
{
    (void)state;
    put_node("1");
    put_pod("1", "1", "Running", "");
    put_pod("2", "2", "Running", "a");
    inventory_begin_pods(inventory);
    put_pod("1", "1", "Running", "");
    assert_free("{'cpu':'1','pods':'8'}");
    inventory_end_pods(inventory);
    assert_free("{'cpu':'3','pods':'9'}");
    inventory_begin_nodes(inventory);
    inventory_end_nodes(inventory);
    assert_null(read_node());
}

static void a_pod_report_explains_a_crash_loop(void **state)
{
    (void)state;
    json_auto_t *pod =
        test_json("{'metadata':{'name':'p','labels':{'ferry.dev/pod-set':'worker'},"
                  "'annotations':{'kubectl.kubernetes.io/default-container':'train'}},"
                  "'spec':{'nodeName':'n','containers':[{'name':'proxy'},{'name':'train'}]},"
                  "'status':{'phase':'Running','containerStatuses':[{'restartCount':2,"
                  "'state':{'waiting':{'reason':'CrashLoopBackOff'}},"
                  "'lastState':{'terminated':{'exitCode':7}}}]}}");
    json_auto_t *report = read_pod(pod);
    assert_json(report, "{'name':'p','podSet':'worker','containers':['train','proxy'],'node':'n',"
                        "'phase':'Running','requests':{},'restarts':2,'exitCode':7,"
                        "'reason':'CrashLoopBackOff','waiting':true}");
}

static void a_container_that_waits_its_turn_hides_no_pull_error(void **state)
{
    (void)state;
    json_auto_t *pod = test_json(
        "{'spec':{'nodeName':'n'},'status':{'containerStatuses':["
        "{'name':'a','state':{'waiting':{'reason':'ContainerCreating'}}},"
        "{'name':'b','state':{'waiting':{'reason':'ErrImagePull','message':'not found'}}}]}}");
    json_auto_t *report = read_pod(pod);
    assert_string_equal(tree_string(report, "reason"), "ErrImagePull");
    assert_string_equal(tree_string(report, "container"), "b");
}

static void a_pod_report_has_each_containers_runs(void **state)
{
    (void)state;
    json_auto_t *pod = test_json(
        "{'spec':{'nodeName':'n','containers':[{'name':'a'},{'name':'b'}]},"
        "'status':{'phase':'Running','containerStatuses':[{'name':'a',"
        "'containerID':'cri://2','state':{'running':{'startedAt':'1970-01-01T00:00:05Z'}}},"
        "{'name':'b','containerID':'cri://1','restartCount':1,"
        "'state':{'waiting':{'reason':'CrashLoopBackOff'}},'lastState':{'terminated':{"
        "'containerID':'cri://1','exitCode':7,'reason':'Error','startedAt':null,"
        "'finishedAt':'1970-01-01T00:00:09Z'}}}]}}");
    json_auto_t *report = read_pod(pod);
    assert_json(tree_get(report, "runs"),
                "{'a':{'id':'cri://2','startedAt':5000},'b':{'waiting':'CrashLoopBackOff',"
                "'restarts':1,'previous':{'id':'cri://1','endedAt':9000,'exitCode':7,"
                "'reason':'Error'}}}");
}

/* Returns whether the pod is then reported as terminating. */
static bool put_ending_pod(const char *uid, const char *metadata, const char *status)
{
    json_auto_t *pod = test_json("{'metadata':{'uid':'%s','namespace':'ml',%s'labels':{"
                                 "'ferry.dev/attempt':'%s'}},'spec':{'nodeName':'n'},'status':%s}",
                                 uid, metadata, uid, status);
    inventory_put_pod(inventory, pod);
    return TAILQ_FIRST(pod_groups_claim(inventory_groups(inventory), uid, place_of("ml", "job")))
        ->report.terminating;
}

static void only_a_pod_that_was_told_to_end_is_terminating(void **state)
{
    (void)state;
    const char *deleted = "'deletionTimestamp':'2026-01-01T00:00:00Z',";
    assert_false(put_ending_pod("finished", "", "{'phase':'Succeeded'}"));
    assert_false(put_ending_pod("finished", deleted, "{'phase':'Succeeded'}"));
    assert_false(put_ending_pod("obedient", "", "{'phase':'Running'}"));
    assert_true(put_ending_pod("obedient", deleted, "{'phase':'Running'}"));
    assert_true(put_ending_pod("obedient", deleted, "{'phase':'Succeeded'}"));
    assert_true(put_ending_pod("evicted", "", "{'phase':'Succeeded','reason':'Evicted'}"));
    assert_true(put_ending_pod("drained", "",
                               "{'phase':'Failed','conditions':[{'type':'DisruptionTarget',"
                               "'status':'True'}]}"));
}

static void put_stranger(const char *uid, const char *spec, const char *status)
{
    json_auto_t *pod = test_json(
        "{'metadata':{'uid':'%s'},'spec':{'nodeName':'n',%s},'status':{%s}}", uid, spec, status);
    inventory_put_pod(inventory, pod);
}

#define ASKS(cpu) "'containers':[{'name':'c','resources':{'requests':{'cpu':'" cpu "'}}}]"
#define HAS(cpu) "'containerStatuses':[{'name':'c','resources':{'requests':{'cpu':'" cpu "'}}}]"

static void room_is_also_told_without_placeholders(void **state)
{
    (void)state;
    put_node("1");
    put_stranger("1", ASKS("1") ",'priority':0", "");
    put_stranger("2", ASKS("1") ",'priority':-10", "");
    put_stranger("3", ASKS("2") ",'priority':-5", "");
    json_auto_t *report = read_node();
    assert_json(tree_get(report, "free"), "{'cpu':'0','pods':'7'}");
    assert_json(tree_get(report, "placeholders"), "{'priority':-5,'free':{'cpu':'3','pods':'9'}}");
}

#define LISTENS(port) "'containers':[{'name':'c','ports':[{'hostPort':" #port "}]}]"

static void the_host_ports_of_live_pods_are_told(void **state)
{
    (void)state;
    put_node("1");
    put_stranger("1", LISTENS(81), "");
    put_stranger("2", LISTENS(80), "");
    json_auto_t *report = read_node();
    assert_json(tree_get(report, "hostPorts"), "[{'hostPort':80},{'hostPort':81}]");
    put_stranger("1", LISTENS(81), "'phase':'Succeeded'");
    json_auto_t *later = read_node();
    assert_json(tree_get(later, "hostPorts"), "[{'hostPort':80}]");
}

static void a_resized_pod_takes_what_a_scheduler_counts(void **state)
{
    (void)state;
    put_node("1");
    put_stranger("1", ASKS("1"), HAS("3"));
    assert_free("{'cpu':'1','pods':'9'}");
    put_stranger("1", ASKS("2"), HAS("1"));
    assert_free("{'cpu':'2','pods':'9'}");
    put_stranger("1", ASKS("100"),
                 HAS("1") ",'conditions':[{'type':'PodResizePending','reason':'Infeasible'}]");
    assert_free("{'cpu':'3','pods':'9'}");
    put_stranger("1", ASKS("100"), HAS("2") ",'resize':'Infeasible'");
    assert_free("{'cpu':'2','pods':'9'}");
    put_stranger("1", ASKS("1") ",'resources':{'limits':{'cpu':'100'}}", "");
    assert_free("{'cpu':'3','pods':'9'}");
    put_stranger("1", ASKS("1") ",'resources':{'requests':{'cpu':'2'}}",
                 "'resources':{'requests':{'cpu':'3'}}");
    assert_free("{'cpu':'1','pods':'9'}");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(counts_live_pods_in_whatever_order_they_come),
        TEST(news_that_changes_no_report_is_not_passed_on),
        TEST(a_stamped_pod_counts_once),
        TEST(a_copys_pods_are_not_the_jobs_whichever_is_heard_of_first),
        TEST(a_new_list_drops_what_it_lacks),
        TEST(a_pod_report_explains_a_crash_loop),
        TEST(a_container_that_waits_its_turn_hides_no_pull_error),
        TEST(room_is_also_told_without_placeholders),
        TEST(the_host_ports_of_live_pods_are_told),
        TEST(a_resized_pod_takes_what_a_scheduler_counts),
        TEST(a_pod_report_has_each_containers_runs),
        TEST(only_a_pod_that_was_told_to_end_is_terminating),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
