/* Lost nodes, bad devices, grace periods, stalls and resizes, in orders of events that a real
 * cluster gives only by chance. */
#include "tests/unit/worker-agent/kubernetes/rig.h"

#define PODS "/api/v1/namespaces/ml/pods/"
#define RUNNING "{'status':{'active':1,'ready':1}}"
#define FAILED "{'status':{'conditions':[{'type':'Failed','status':'True'}]}}"
#define DELETED "'deletionTimestamp':'2030-01-01T00:00:00Z'"
#define UP "{}"
#define DOWN "{'status':{'conditions':[{'type':'Ready','status':'Unknown'}]}}"
#define OUT_OF_SERVICE                                                                             \
    "{'spec':{'taints':[{'key':'node.kubernetes.io/out-of-service'}]},"                            \
    "'status':{'conditions':[{'type':'Ready','status':'Unknown'}]}}"
#define HEALTHY_GPUS(count) "{'status':{'allocatable':{'nvidia.com/gpu':'" count "'}}}"
#define CRASHED                                                                                    \
    "{'status':{'phase':'Failed','containerStatuses':[{'name':'c','state':"                        \
    "{'terminated':{'exitCode':1}}}]}}"
#define DEVICE(health)                                                                             \
    "{'status':{'containerStatuses':[{'name':'c','allocatedResourcesStatus':[{'name':"             \
    "'nvidia.com/gpu','resources':[{'resourceID':'GPU-3','health':'" health "'}]}]}]}}"

/* Takes over `base`. */
static json_t *changed(json_t *base, const char *changes)
{
    json_auto_t *overlay = test_json("%s", changes);
    json_object_update_recursive(base, overlay);
    return base;
}

static json_t *node(const char *changes)
{
    return changed(test_json("{'metadata':{'name':'n'},'status':{'capacity':{'nvidia.com/gpu':'8'},"
                             "'allocatable':{'nvidia.com/gpu':'8'},"
                             "'conditions':[{'type':'Ready','status':'True'}]}}"),
                   changes);
}

static void see_node(const char *changes)
{
    json_auto_t *object = node(changes);
    inventory_put_node(test.options.inventory, object);
}

static json_t *pod(const char *name, const char *changes)
{
    return changed(
        test_json("{'metadata':{'name':'%s','uid':'%s','namespace':'ml','labels':{"
                  "'ferry.dev/attempt':'a','ferry.dev/pod-set':'main'}},'spec':{'nodeName':'n',"
                  "'terminationGracePeriodSeconds':600,'containers':[{'name':'c','resources':{"
                  "'requests':{'nvidia.com/gpu':'1'}}}]},'status':{'phase':'Running',"
                  "'containerStatuses':[{'name':'c','state':{'running':{}}}]}}",
                  name, name),
        changes);
}

static void see_pod(const char *name, const char *changes)
{
    json_auto_t *object = pod(name, changes);
    inventory_put_pod(test.options.inventory, object);
}

static const char *said_of(const char *name, const char *key)
{
    return tree_string(tree_find(tree_get(report(), "pods"), "name", name), key);
}

/* Takes over `item`, which may be NULL. */
static void reply_with_list(struct evhttp_request *request, json_t *item)
{
    json_auto_t *list =
        json_pack("{s{ss} s[o*]}", "metadata", "resourceVersion", "1", "items", item);
    SCOPED_FREE char *text = tree_dump(list);
    scripted_reply(request, 200, text);
}

static void send_with(const char *type, const char *members)
{
    json_auto_t *message = changed(
        test_json(
            "{'id':'a','apiVersion':'batch/v1','kind':'Job','namespace':'ml','name':'train'}"),
        members);
    send_order(type, message);
}

static void expect_pod_deletion(const char *name, int64_t grace_seconds)
{
    SCOPED_FREE char *path = text_format(PODS "%s", name);
    struct evhttp_request *request = expect(EVHTTP_REQ_DELETE, path);
    json_auto_t *options = scripted_body(request);
    assert_string_equal(tree_string(options, "preconditions", "uid"), name);
    assert_int_equal(tree_integer(options, -1, "gracePeriodSeconds"), grace_seconds);
    scripted_reply(request, 200, "{}");
}

static void let_mirror_go(void)
{
    scripted_reply(expect(EVHTTP_REQ_DELETE, JOBS "/train"), 200, "{}");
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, NOT_FOUND);
}

/* Lost nodes */

/* Leaves the removal waiting for the pod "p". */
static void strand_a_pod(void)
{
    start_running();
    see_node(DOWN);
    see_pod("p", "{'metadata':{" DELETED "}}");
    send_with("remove", "{}");
    let_mirror_go();
    reply_with_list(expect(EVHTTP_REQ_GET, "/pods?"), pod("p", "{}"));
    RUN_UNTIL(&test.server, tree_is_true(report(), "noMorePods"));
    scripted_expect_nothing(&test.server);
    assert_string_equal(said_of("p", "nodeProblem"), "NodeNotReady");
}

static void a_pod_is_abandoned_only_while_the_server_says_that_its_node_is_lost(void **state)
{
    (void)state;
    strand_a_pod();
    send_with("abandon", "{'pods':{'p':'n'}}");
    reply_with_list(expect(EVHTTP_REQ_GET, "/nodes?fieldSelector=metadata.name%3Dn"), node(UP));
    scripted_reply(expect(EVHTTP_REQ_GET, "/nodes?"), 200, "{}");
    reply_with_list(expect(EVHTTP_REQ_GET, "/nodes?"), node(DOWN));
    expect_pod_deletion("p", 0);
    /* A finalizer keeps the object. */
    reply_with_list(expect(EVHTTP_REQ_GET, "/pods?"), pod("p", "{}"));
    RUN_UNTIL(&test.server, tree_is_true(report(), "quiet"));
    see_pod("p", "{'metadata':{" DELETED ",'deletionGracePeriodSeconds':0}}");
    assert_true(tree_is_true(report(), "quiet"));
}

static void a_node_that_is_out_of_service_needs_no_order(void **state)
{
    (void)state;
    strand_a_pod();
    see_node(OUT_OF_SERVICE);
    reply_with_list(expect(EVHTTP_REQ_GET, "/nodes?"), node(DOWN));
    reply_with_list(expect(EVHTTP_REQ_GET, "/nodes?"), node(OUT_OF_SERVICE));
    expect_pod_deletion("p", 0);
}

static void a_node_that_was_deleted_while_the_agent_was_away_is_lost(void **state)
{
    (void)state;
    start_running();
    inventory_begin_nodes(test.options.inventory);
    inventory_end_nodes(test.options.inventory);
    see_pod("p", "{}");
    assert_string_equal(said_of("p", "nodeProblem"), "");
    inventory_end_pods(test.options.inventory);
    assert_string_equal(said_of("p", "nodeProblem"), "NodeDeleted");
    see_node(UP);
    assert_string_equal(said_of("p", "nodeProblem"), "");
}

static void more_pods_may_come_while_a_child_of_the_mirror_has_one(void **state)
{
    (void)state;
    const char *owner = "'ownerReferences':[{'apiVersion':'x/v1','kind':'Child','name':'train'}]";
    SCOPED_FREE char *owned = text_format("{'metadata':{%s}}", owner);
    start_running();
    see_pod("p", "{}");
    see_pod("p", owned);
    send_with("remove", "{}");
    let_mirror_go();
    reply_with_list(expect(EVHTTP_REQ_GET, "/pods?"), pod("p", "{}"));
    scripted_expect_nothing(&test.server);
    assert_false(tree_is_true(report(), "noMorePods"));
    SCOPED_FREE char *collected = text_format("{'metadata':{%s," DELETED "}}", owner);
    see_pod("p", collected);
    RUN_UNTIL(&test.server, tree_is_true(report(), "noMorePods"));
}

/* Grace periods */

#define MARKED "'metadata':{'annotations':{'ferry.dev/stopping':'true'}}"

static void a_pod_with_too_long_a_grace_period_is_deleted_before_its_mirror(void **state)
{
    (void)state;
    start_running();
    see_pod("brief", "{'spec':{'terminationGracePeriodSeconds':30}}");
    see_pod("slow", "{}");
    send_with("remove", "{'maxGraceSeconds':60}");
    struct evhttp_request *mark = expect(EVHTTP_REQ_PATCH, JOBS "/train");
    json_auto_t *patch = scripted_body(mark);
    assert_json(patch, "{'metadata':{'uid':'uid-a','resourceVersion':'1',"
                       "'annotations':{'ferry.dev/stopping':'true'}}}");
    scripted_reply(mark, 200, "{}");
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 2, "{" MARKED "}");
    expect_pod_deletion("slow", 60);
    see_pod("replacement", "{}");
    expect(EVHTTP_REQ_DELETE, JOBS "/train");
}

static void a_later_agent_ignores_the_outcome_of_a_marked_mirror(void **state)
{
    (void)state;
    watch_sees(1, "{" MARKED ",'status':{'conditions':[{'type':'Complete','status':'True'}]}}");
    assert_true(says("state", "Placed"));
    assert_true(tree_is_true(report(), "disturbed"));
}

static void without_the_right_to_mark_the_mirror_goes_first_and_no_grace_is_0(void **state)
{
    (void)state;
    start_running();
    see_pod("slow", "{}");
    send_with("remove", "{'maxGraceSeconds':0}");
    scripted_reply(expect(EVHTTP_REQ_PATCH, JOBS "/train"), 403, "{'message':'no'}");
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 1, "{}");
    see_pod("slow", "{'metadata':{" DELETED ",'deletionGracePeriodSeconds':600}}");
    let_mirror_go();
    expect_pod_deletion("slow", 1);
}

/* Devices */

static void only_a_pod_that_may_hold_a_bad_device_hears_of_it(void **state)
{
    (void)state;
    start_running();
    see_node(UP);
    see_pod("early", "{}");
    see_pod("vouched", DEVICE("Healthy"));
    see_pod("plain", "{'spec':{'containers':[{'name':'c'}]}}");
    see_node(HEALTHY_GPUS("7"));
    see_pod("late", "{}");
    see_pod("named", DEVICE("Unhealthy"));
    assert_string_equal(said_of("early", "deviceProblem"),
                        "its node reports 1 of 8 nvidia.com/gpu unhealthy");
    assert_string_equal(said_of("named", "deviceProblem"),
                        "its device GPU-3 (nvidia.com/gpu) is unhealthy");
    for (const char *const *name = TREE_PATH("vouched", "plain", "late"); *name; name++)
        assert_string_equal(said_of(*name, "deviceProblem"), "");

    see_pod("late", "{}");
    see_node(HEALTHY_GPUS("6"));
    see_pod("early", CRASHED);
    assert_contains(said_of("late", "deviceProblem"), "2 of 8");
    see_node(UP);
    assert_string_equal(said_of("late", "deviceProblem"), "");
    assert_contains(said_of("early", "deviceProblem"), "2 of 8");
}

static void conditions_are_told_by_their_words(void **state)
{
    (void)state;
    static const struct {
        const char *type, *status;
        bool is_bad;
    } cases[] = {{"GpuMemWatch", "True", true},
                 {"GpuMemWatch", "False", false},
                 {"SysLogsXIDError", "True", true},
                 {"AcceleratedHardwareReady", "False", true},
                 {"AcceleratedHardwareReady", "True", false},
                 {"AcceleratedHardwareReady", "Unknown", false},
                 {"GPUUnhealthy", "False", false},
                 {"GPUDriverInstalled", "True", false},
                 {"KernelProblem", "True", false}};
    start_running();
    see_pod("p", "{}");
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        SCOPED_FREE char *changes =
            text_format("{'status':{'conditions':[{'type':'%s','status':'%s'}]}}",
                        cases[index].type, cases[index].status);
        see_node(changes);
        assert_int_equal(*said_of("p", "deviceProblem") != '\0', cases[index].is_bad);
    }
}

static void a_failure_waits_for_the_nodes_word_on_its_gpus(void **state)
{
    (void)state;
    start_running();
    see_node(UP);
    see_pod("p", "{}");
    watch_sees(2, "{'status':{'active':1,'ready':0}}");
    see_pod("p", CRASHED);
    watch_sees(3, FAILED);
    reply_with_list(expect(EVHTTP_REQ_GET, "/pods?"), NULL);
    scripted_expect_nothing(&test.server);
    assert_true(says("state", "Placed"));
    assert_json(tree_get(report(), "status"), "{'active':1,'ready':0}");
    assert_false(tree_is_true(report(), "quiet"));

    see_node(HEALTHY_GPUS("7"));
    RUN_UNTIL(&test.server, says("state", "Failed"));
    assert_true(tree_is_true(report(), "firstFailure", "infrastructure"));
}

static void a_failure_without_devices_is_told_at_once(void **state)
{
    (void)state;
    start_running();
    watch_sees(2, RUNNING);
    json_auto_t *plain = pod("p", CRASHED);
    tree_set(plain, test_json("[{'name':'c'}]"), "spec", "containers");
    inventory_put_pod(test.options.inventory, plain);
    watch_sees(3, FAILED);
    assert_true(says("state", "Failed"));
}

#define EVICTED_AND_SAVED                                                                          \
    "{'metadata':{" DELETED "},'status':{'phase':'Succeeded',"                                     \
    "'conditions':[{'type':'DisruptionTarget','status':'True'}]}}"

static void an_evicted_pods_exit_with_0_is_no_success(void **state)
{
    (void)state;
    start_running();
    watch_sees(2, RUNNING);
    see_pod("p", EVICTED_AND_SAVED);
    watch_sees(3, COMPLETE);
    watch_sees(4, COMPLETE);
    assert_true(says("state", "Failed"));
    assert_contains(tree_string(report(), "message"), "exited with 0");
    assert_true(tree_is_true(report(), "firstFailure", "infrastructure"));
}

static void its_replacements_success_is_one(void **state)
{
    (void)state;
    start_running();
    watch_sees(2, RUNNING);
    see_pod("p", EVICTED_AND_SAVED);
    see_pod("q", "{'status':{'phase':'Succeeded'}}");
    watch_sees(3, COMPLETE);
    assert_true(says("state", "Succeeded"));
}

/* Stalls */

#define STAMP(members) "'metadata':{'annotations':{'ferry.dev/placement':'{" members "}'}}"

/* Answers one read of a log. `quiet` always says the same, and the other says `line`. */
static bool answer_log(int code, const char *line)
{
    struct evhttp_request *request = expect(EVHTTP_REQ_GET, "&timestamps=true&tailLines=1&limit");
    bool is_quiet = strstr(evhttp_request_get_uri(request), "/quiet/");
    scripted_reply(request, is_quiet ? 200 : code, is_quiet ? "0 hello" : line);
    scripted_run_for(&test.server, 5);
    return is_quiet;
}

static struct evhttp_request *answer_logs_until_a_list(void)
{
    for (;; answer_log(200, "")) {
        assert_false(tree_is_true(report(), "stalled"));
        RUN_UNTIL(&test.server, test.server.arrived > test.server.taken);
        if (strstr(evhttp_request_get_uri(test.server.requests[test.server.taken]), "/pods?"))
            return expect(EVHTTP_REQ_GET, "/pods?");
    }
}

static void reply_with_pods(struct evhttp_request *request, const char *first, const char *second)
{
    json_auto_t *list = json_pack("{s{ss} s[oo]}", "metadata", "resourceVersion", "1", "items",
                                  pod(first, "{}"), pod(second, "{}"));
    SCOPED_FREE char *text = tree_dump(list);
    scripted_reply(request, 200, text);
}

static void start_watched(void)
{
    watch_sees(1, "{" STAMP("\\'stallTimeout\\':400") ",'status':{'active':1,'ready':1}}");
    see_pod("quiet", "{}");
    see_pod("talker", "{}");
}

static void one_pod_that_talks_costs_one_read_and_silence_is_a_stall(void **state)
{
    (void)state;
    start_watched();
    int quiet_reads = 0;
    for (int step = 0; step < 14; step++) {
        SCOPED_FREE char *line = text_format("%d step", step);
        quiet_reads += answer_log(200, line);
        assert_false(tree_is_true(report(), "stalled"));
    }
    assert_in_range(quiet_reads, 1, 3);
    /* A log that has just been rotated is empty. */
    int64_t silent_since = clock_monotonic();
    struct evhttp_request *list = answer_logs_until_a_list();
    assert_true(clock_monotonic() - silent_since >= 400);
    reply_with_pods(list, "quiet", "talker");
    RUN_UNTIL(&test.server, tree_is_true(report(), "stalled"));
    assert_contains(tree_string(report(), "message"), "no pod has written any output for");
}

static void the_silence_of_pods_that_the_server_no_longer_has_is_no_stall(void **state)
{
    (void)state;
    start_watched();
    reply_with_pods(answer_logs_until_a_list(), "quiet", "successor");
    reply_with_list(answer_logs_until_a_list(), pod("quiet", "{}"));
    scripted_reply(answer_logs_until_a_list(), 500, "{}");
    answer_logs_until_a_list();
}

static void a_log_that_cannot_be_read_is_not_silence(void **state)
{
    (void)state;
    start_watched();
    for (int step = 0; step < 2; step++)
        answer_log(200, "1 step");
    for (int step = 0; step < 16; step++) {
        answer_log(500, "no kubelet");
        assert_false(tree_is_true(report(), "stalled"));
    }
}

/* Resizes */

#define SIZED(generation, count)                                                                   \
    "{'generation':" #generation ",'podSets':[{'name':'main','count':" #count                      \
    ",'minCount':1,'resizable':true,'leaving':1}]}"

static void reply_with_size(struct evhttp_request *request, const char *placement)
{
    json_auto_t *stamp = test_json("%s", placement);
    int64_t version = 1 + tree_integer(stamp, 0, "generation");
    json_auto_t *job = mirror("a", (int)version, RUNNING);
    SCOPED_FREE char *stamp_text = tree_dump(stamp);
    tree_set_string(job, stamp_text, "metadata", "annotations", "ferry.dev/placement");
    tree_set(job, json_integer(version), "metadata", "generation");
    tree_set(job, json_incref(tree_get(json_array_get(tree_get(stamp, "podSets"), 0), "count")),
             "spec", "parallelism");
    SCOPED_FREE char *text = tree_dump(job);
    scripted_reply(request, 200, text);
}

static void a_shrink_is_confirmed_once_a_read_shows_it_and_is_never_undone(void **state)
{
    (void)state;
    order("run", "a", false);
    reply_with_size(expect(EVHTTP_REQ_POST, JOBS), SIZED(0, 2));
    RUN_UNTIL(&test.server, says("mirror", "present"));
    see_pod("stays", "{}");
    see_pod("leaves", "{}");
    send_with("resize", "{'maxGraceSeconds':5,'placement':" SIZED(2, 1) "}");
    const int answers[] = {422, 200};
    for (size_t index = 0; index < COUNT_OF(answers); index++) {
        reply_with_size(expect(EVHTTP_REQ_GET, JOBS "/train"), SIZED(0, 2));
        struct evhttp_request *request = expect(EVHTTP_REQ_PATCH, JOBS "/train");
        json_auto_t *patch = scripted_body(request);
        assert_int_equal(tree_integer(tree_find(patch, "path", "/spec/parallelism"), 0, "value"),
                         1);
        assert_null(tree_get(report(), "generation"));
        scripted_reply(request, answers[index], "{}");
    }
    reply_with_size(expect(EVHTTP_REQ_GET, JOBS "/train"), SIZED(2, 1));
    reply_with_list(expect(EVHTTP_REQ_GET, "/pods?"), pod("unseen", "{}"));
    struct evhttp_request *list = expect(EVHTTP_REQ_GET, "/pods?");
    assert_null(tree_get(report(), "generation"));
    reply_with_list(list, pod("stays", "{}"));
    RUN_UNTIL(&test.server, tree_integer(report(), 0, "generation") == 2);
    assert_false(tree_is_true(report(), "disturbed"));
    see_pod("leaves", "{'metadata':{" DELETED "}}");
    /* Its log is opened at the same time, on another connection. */
    RUN_UNTIL(&test.server, test.server.arrived == test.server.taken + 2);
    struct evhttp_request **both = &test.server.requests[test.server.taken];
    if (evhttp_request_get_command(both[0]) == EVHTTP_REQ_GET)
        test.server.taken++;
    expect_pod_deletion("leaves", 5);
    test.server.taken = test.server.arrived;

    send_with("resize", "{'placement':" SIZED(1, 3) "}");
    scripted_expect_nothing(&test.server);
    SCOPED(attempt_report_release) struct attempt_report whole = {0};
    attempts_report(test.attempts, "a", true, &whole);
    assert_contains(whole.origin.placement, "\"generation\":2");
}

static void a_new_agent_reads_the_generation_from_the_stamp(void **state)
{
    (void)state;
    watch_sees(1, "{" STAMP("\\'generation\\':3") "}");
    assert_int_equal(tree_integer(report(), 0, "generation"), 3);
    send_with("resize", "{'placement':" SIZED(3, 1) "}");
    scripted_expect_nothing(&test.server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_pod_is_abandoned_only_while_the_server_says_that_its_node_is_lost),
        TEST(a_node_that_is_out_of_service_needs_no_order),
        TEST(a_node_that_was_deleted_while_the_agent_was_away_is_lost),
        TEST(more_pods_may_come_while_a_child_of_the_mirror_has_one),
        TEST(a_pod_with_too_long_a_grace_period_is_deleted_before_its_mirror),
        TEST(a_later_agent_ignores_the_outcome_of_a_marked_mirror),
        TEST(without_the_right_to_mark_the_mirror_goes_first_and_no_grace_is_0),
        TEST(only_a_pod_that_may_hold_a_bad_device_hears_of_it),
        TEST(conditions_are_told_by_their_words),
        TEST(a_failure_waits_for_the_nodes_word_on_its_gpus),
        TEST(a_failure_without_devices_is_told_at_once),
        TEST(an_evicted_pods_exit_with_0_is_no_success),
        TEST(its_replacements_success_is_one),
        TEST(one_pod_that_talks_costs_one_read_and_silence_is_a_stall),
        TEST(the_silence_of_pods_that_the_server_no_longer_has_is_no_stall),
        TEST(a_log_that_cannot_be_read_is_not_silence),
        TEST(a_shrink_is_confirmed_once_a_read_shows_it_and_is_never_undone),
        TEST(a_new_agent_reads_the_generation_from_the_stamp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
