/* The races between orders, answers and watches. tests/e2e has the ordinary paths. */
#include "tests/unit/worker-agent/kubernetes/rig.h"

static void a_success_that_races_with_a_stop_is_kept(void **state)
{
    (void)state;
    start_running();
    order("stop", "a", false);
    struct evhttp_request *request = expect(EVHTTP_REQ_DELETE, JOBS "/train");
    json_auto_t *options = scripted_body(request);
    assert_json(tree_get(options, "preconditions"), "{'uid':'uid-a','resourceVersion':'1'}");
    assert_string_equal(tree_string(options, "propagationPolicy"), "Background");
    scripted_reply(request, 409, "{'reason':'Conflict','message':'changed'}");
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 2, COMPLETE);
    confirm_quiet();
    assert_true(says("state", "Succeeded") && says("mirror", "present"));
    scripted_expect_nothing(&test.server);
}

static void an_outcome_that_a_deletion_caused_does_not_count(void **state)
{
    (void)state;
    start_running();
    watch_sees(2, "{'metadata':{'deletionTimestamp':'now'},"
                  "'status':{'conditions':[{'type':'Complete','status':'True'}]}}");
    assert_true(says("state", "Placed"));
    assert_true(tree_is_true(report(), "disturbed"));
}

static void a_repeat_of_the_run_order_is_needed_until_the_job_has_run(void **state)
{
    (void)state;
    watch_sees(1, "{}");
    order("run", "a", true);
    assert_false(attempts_hold_run_order(test.attempts, "a"));
    watch_sees(2, "{'status':{'active':1,'ready':1}}");
    assert_true(attempts_hold_run_order(test.attempts, "a"));

    attempts_destroy(test.attempts);
    test.attempts = attempts_create(&test.options);
    watch_sees(2, "{'status':{'active':1,'ready':1}}");
    assert_false(attempts_hold_run_order(test.attempts, "a"));
    order("run", "a", true);
    assert_true(attempts_hold_run_order(test.attempts, "a"));
}

static void pods_are_listed_by_age_in_whatever_order_they_come(void **state)
{
    (void)state;
    watch_sees(1, "{}");
    const char *const arrivals[][2] = {{"c", "1"}, {"a", "2"}, {"b", "1"}};
    for (size_t index = 0; index < COUNT_OF(arrivals); index++) {
        json_auto_t *pod =
            test_json("{'metadata':{'name':'%s','uid':'%zu','namespace':'ml','creationTimestamp':"
                      "'2030-01-01T00:00:0%sZ','labels':{'ferry.dev/attempt':'a'}}}",
                      arrivals[index][0], index, arrivals[index][1]);
        inventory_put_pod(test.options.inventory, pod);
    }
    const json_t *pods = tree_get(report(), "pods");
    const char *const expected[] = {"b", "c", "a"};
    for (size_t index = 0; index < COUNT_OF(expected); index++)
        assert_string_equal(tree_string(json_array_get(pods, index), "name"), expected[index]);
}

static void a_late_answer_does_not_undo_newer_news(void **state)
{
    (void)state;
    order("run", "a", false);
    struct evhttp_request *create = expect(EVHTTP_REQ_POST, JOBS);
    watch_sees(2, "{'status':{'active':1,'ready':1}}");
    reply_with_mirror(create, 1, "{}");
    scripted_expect_nothing(&test.server);
    assert_true(says("state", "Running"));
}

static void a_stop_waits_for_a_create_whose_answer_was_lost(void **state)
{
    (void)state;
    scripted_run_for(&test.server, 2 * CREATE_TIMEOUT_MS); /* rules out an earlier agent's create */
    order("run", "a", false);
    struct evhttp_request *create = expect(EVHTTP_REQ_POST, JOBS);
    order("stop", "a", false);
    scripted_hang_up(create);
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, NOT_FOUND);
    struct evhttp_request *second_look = expect(EVHTTP_REQ_GET, JOBS "/train");
    assert_true(says("mirror", "unknown"));
    reply_with_mirror(second_look, 1, "{}");
    scripted_reply(expect(EVHTTP_REQ_DELETE, JOBS "/train"), 200, "{}");
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, NOT_FOUND);
    confirm_quiet();
    assert_true(says("mirror", "absent"));
}

/* The HTTP client sends a request again if a connection that it has kept open is closed on it. */
static void a_mirror_explains_only_one_of_two_lost_copies_of_a_create(void **state)
{
    (void)state;
    scripted_run_for(&test.server, 2 * CREATE_TIMEOUT_MS); /* rules out an earlier agent's create */
    order("run", "a", false);
    scripted_reply(expect(EVHTTP_REQ_POST, JOBS), 429, "{}");
    scripted_hang_up(expect(EVHTTP_REQ_POST, JOBS));
    struct evhttp_request *second_copy = expect(EVHTTP_REQ_POST, JOBS);
    watch_sees(1, "{}");
    order("stop", "a", false);
    scripted_hang_up(second_copy);
    scripted_reply(expect(EVHTTP_REQ_DELETE, JOBS "/train"), 200, "{}");
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, NOT_FOUND);
    expect(EVHTTP_REQ_GET, JOBS "/train");
    assert_true(says("mirror", "unknown"));
}

static void a_finished_mirror_stays_while_a_lost_create_may_land(void **state)
{
    (void)state;
    order("run", "a", false);
    scripted_hang_up(expect(EVHTTP_REQ_POST, JOBS));
    int64_t lost_at = clock_monotonic();
    reply_with_mirror(expect(EVHTTP_REQ_POST, JOBS), 1, COMPLETE);
    confirm_quiet();
    order("remove", "a", false);
    expect(EVHTTP_REQ_DELETE, JOBS "/train");
    assert_true(clock_monotonic() - lost_at >= CREATE_TIMEOUT_MS);
}

/* A new agent finds a mirror of this age, and deletes it. */
static void stop_inherited_mirror(int64_t age)
{
    attempts_destroy(test.attempts);
    test.options.create_timeout = CLOCK_HOUR;
    test.attempts = attempts_create(&test.options);
    SCOPED_FREE char *changes = text_format("{'metadata':{'creationTimestamp':'%s'}}",
                                            clock_format(clock_now() - age).text);
    watch_sees(1, changes);
    order("stop", "a", false);
    scripted_reply(expect(EVHTTP_REQ_DELETE, JOBS "/train"), 200, "{}");
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, NOT_FOUND);
}

static void a_stop_waits_for_an_earlier_agents_second_create(void **state)
{
    (void)state;
    stop_inherited_mirror(CLOCK_SECOND);
    struct evhttp_request *second_look = expect(EVHTTP_REQ_GET, JOBS "/train");
    assert_true(says("mirror", "unknown"));
    assert_false(tree_is_true(report(), "quiet"));
    reply_with_mirror(second_look, 2, "{'metadata':{'uid':'late'}}");
    expect(EVHTTP_REQ_DELETE, JOBS "/train");
}

static void a_stop_of_an_old_mirror_waits_for_no_create(void **state)
{
    (void)state;
    stop_inherited_mirror(CLOCK_DAY);
    confirm_quiet();
}

static void a_repeated_create_finds_its_own_mirror(void **state)
{
    (void)state;
    order("run", "a", false);
    scripted_reply(expect(EVHTTP_REQ_POST, JOBS), 504, "{'message':'slow webhook'}");
    struct evhttp_request *again = expect(EVHTTP_REQ_POST, JOBS);
    assert_contains(tree_string(report(), "message"), "slow webhook");
    scripted_reply(again, 409, "{'reason':'AlreadyExists','message':'exists'}");
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 1, "{}");
    RUN_UNTIL(&test.server, says("mirror", "present"));
    assert_true(says("message", ""));
}

static void only_a_404_for_the_object_means_absent(void **state)
{
    (void)state;
    scripted_run_for(&test.server, 2 * CREATE_TIMEOUT_MS); /* rules out an earlier agent's create */
    order("run", "a", true);
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, "404 page not found");
    struct evhttp_request *again = expect(EVHTTP_REQ_GET, JOBS "/train");
    assert_true(says("mirror", "unknown"));
    scripted_reply(again, 404, NOT_FOUND);
    confirm_quiet();
    order("run", "a", false);
    scripted_expect_nothing(&test.server);
    assert_true(says("mirror", "absent"));
}

static void quiet_waits_for_a_pod_that_the_watch_has_not_shown(void **state)
{
    (void)state;
    start_running();
    watch_sees(2, COMPLETE);
    order("stop", "a", false);
    scripted_reply(expect(EVHTTP_REQ_GET, "/pods?"), 200,
                   "{'metadata':{'resourceVersion':'1'},'items':[" POD "]}");
    struct evhttp_request *again = expect(EVHTTP_REQ_GET, "/pods?");
    assert_false(tree_is_true(report(), "quiet") || tree_is_true(report(), "noMorePods"));
    json_auto_t *pod = test_json(POD);
    inventory_put_pod(test.options.inventory, pod);
    scripted_reply(again, 200, "{'metadata':{'resourceVersion':'1'},'items':[" POD "]}");
    struct evhttp_request *request = expect(EVHTTP_REQ_DELETE, "/api/v1/namespaces/ml/pods/p");
    json_auto_t *options = scripted_body(request);
    assert_json(tree_get(options, "preconditions"), "{'uid':'P'}");
    scripted_reply(request, 200, "{}");
    assert_true(tree_is_true(report(), "noMorePods"));
    scripted_expect_nothing(&test.server);
    assert_false(tree_is_true(report(), "quiet"));
    inventory_delete_pod(test.options.inventory, pod);
    confirm_quiet();
}

static void an_invalid_mirror_is_refused_for_good(void **state)
{
    (void)state;
    order("run", "a", false);
    scripted_reply(expect(EVHTTP_REQ_POST, JOBS), 422, "{'message':'spec.x: bad'}");
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 404, NOT_FOUND);
    RUN_UNTIL(&test.server, says("mirror", "refused"));
    assert_json(report(), "{'id':'a','mirror':'refused','state':'Placed','quiet':true,'pods':[],"
                          "'permanent':true,'reason':'Invalid','message':'spec.x: bad'}");
}

static void a_namespace_that_is_not_allowed_gets_clean_up_only(void **state)
{
    (void)state;
    json_array_clear((json_t *)test.options.namespaces);
    order("run", "a", false);
    scripted_reply(expect(EVHTTP_REQ_GET, JOBS "/train"), 403, "{'message':'forbidden'}");
    RUN_UNTIL(&test.server, says("mirror", "refused"));
    assert_contains(tree_string(report(), "message"), "--namespace");
    attempts_forget(test.attempts, "a");
    order("remove", "a", false);
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 1, "{}");
    expect(EVHTTP_REQ_DELETE, JOBS "/train");
}

static void a_run_waits_for_a_name_that_is_being_freed(void **state)
{
    (void)state;
    start_running();
    order("remove", "a", false);
    expect(EVHTTP_REQ_DELETE, JOBS "/train");
    order("run", "b", false);
    scripted_reply(expect(EVHTTP_REQ_POST, JOBS), 409, "{'reason':'AlreadyExists','message':'x'}");
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 1, "{}");
    expect(EVHTTP_REQ_POST, JOBS);
}

static void a_mirror_that_lost_its_stamp_is_left_alone(void **state)
{
    (void)state;
    start_running();
    json_auto_t *last_state = mirror("a", 2, "{}");
    attempts_mirror_left(test.attempts, last_state);
    reply_with_mirror(expect(EVHTTP_REQ_GET, JOBS "/train"), 2, "{'metadata':{'labels':null}}");
    RUN_UNTIL(&test.server, tree_is_true(report(), "disturbed"));
    order("stop", "a", false);
    scripted_expect_nothing(&test.server);
    assert_false(tree_is_true(report(), "quiet"));
}

static void only_some_edits_are_disturbances(void **state)
{
    (void)state;
    static const struct {
        const char *changes, *message;
    } cases[] = {
        {"'spec':{'activeDeadlineSeconds':9}", NULL},
        {"'spec':{'suspend':true}", "suspended"},
        {"'spec':{'parallelism':2}", "number of pods"},
        {"'spec':{'template':{'spec':{'containers':[{'name':'c','image':'j'}]}}}", "containers"},
    };
    start_running();
    for (int index = 0; index < (int)COUNT_OF(cases); index++) {
        SCOPED_FREE char *changes =
            text_format("{'metadata':{'generation':%d},%s}", index + 2, cases[index].changes);
        watch_sees(index + 2, changes);
        assert_int_equal(tree_is_true(report(), "disturbed"), cases[index].message != NULL);
        if (cases[index].message)
            assert_contains(tree_string(report(), "message"), cases[index].message);
    }
}

static void a_resize_by_a_webhook_is_noticed_before_any_work_is_done(void **state)
{
    (void)state;
    order("run", "a", false);
    reply_with_mirror(expect(EVHTTP_REQ_POST, "/jobs"), 1, "{'spec':{'parallelism':2}}");
    RUN_UNTIL(&test.server, tree_is_true(report(), "disturbed"));
    assert_contains(tree_string(report(), "message"), "number of pods");
}

/* Runs a RayJob to its end, and gives the order to stop. */
static void finish_ray_job(void)
{
    json_auto_t *message = test_json(
        "{'id':'a','apiVersion':'ray.io/v1','kind':'RayJob','namespace':'ml','name':'train',"
        "'mirror':{'apiVersion':'ray.io/v1','kind':'RayJob','metadata':{'name':'train','namespace':"
        "'ml','labels':{'ferry.dev/attempt':'a'}},'spec':{'shutdownAfterJobFinishes':true}}}");
    send_order("run", message);
    scripted_reply(expect(EVHTTP_REQ_GET, "/batch/v1/namespaces/ml/jobs/train"), 404, "{}");
    struct evhttp_request *create = expect(EVHTTP_REQ_POST, RAY_JOBS);
    json_auto_t *job = scripted_body(create);
    assert_true(tree_integer(job, 0, "spec", "ttlSecondsAfterFinished") >
                365 * CLOCK_DAY / CLOCK_SECOND);
    tree_set_string(job, "job-uid", "metadata", "uid");
    tree_set(job,
             test_json("{'jobDeploymentStatus':'Complete','jobStatus':'SUCCEEDED',"
                       "'rayClusterName':'train-x'}"),
             "status");
    SCOPED_FREE char *text = tree_dump(job);
    scripted_reply(create, 201, text);
    RUN_UNTIL(&test.server, says("state", "Succeeded"));
    send_order("stop", message);
}

static void a_finished_ray_job_stays_and_its_cluster_is_deleted(void **state)
{
    (void)state;
    finish_ray_job();
    scripted_reply(expect(EVHTTP_REQ_GET, RAY_CLUSTER), 500, "{'message':'later'}");
    scripted_reply(expect(EVHTTP_REQ_GET, RAY_CLUSTER), 200,
                   "{'metadata':{'uid':'cluster-uid','ownerReferences':[{'uid':'job-uid'}]}}");
    struct evhttp_request *deletion = expect(EVHTTP_REQ_DELETE, RAY_CLUSTER);
    json_auto_t *options = scripted_body(deletion);
    assert_json(tree_get(options, "preconditions"), "{'uid':'cluster-uid'}");
    scripted_reply(deletion, 200, "{}");
    expect(EVHTTP_REQ_GET, "/pods?labelSelector=");
}

static void a_ray_cluster_of_another_owner_is_left_alone(void **state)
{
    (void)state;
    finish_ray_job();
    scripted_reply(expect(EVHTTP_REQ_GET, RAY_CLUSTER), 200,
                   "{'metadata':{'uid':'cluster-uid','ownerReferences':[{'uid':'other'}]}}");
    expect(EVHTTP_REQ_GET, "/pods?labelSelector=");
}

static void without_the_right_to_ray_clusters_the_job_is_deleted(void **state)
{
    (void)state;
    finish_ray_job();
    scripted_reply(expect(EVHTTP_REQ_GET, RAY_CLUSTER), 403,
                   "{'reason':'Forbidden','message':'no'}");
    expect(EVHTTP_REQ_DELETE, RAY_JOBS "/train");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_success_that_races_with_a_stop_is_kept),
        TEST(an_outcome_that_a_deletion_caused_does_not_count),
        TEST(a_repeat_of_the_run_order_is_needed_until_the_job_has_run),
        TEST(pods_are_listed_by_age_in_whatever_order_they_come),
        TEST(a_late_answer_does_not_undo_newer_news),
        TEST(a_stop_waits_for_a_create_whose_answer_was_lost),
        TEST(a_mirror_explains_only_one_of_two_lost_copies_of_a_create),
        TEST(a_finished_mirror_stays_while_a_lost_create_may_land),
        TEST(a_stop_waits_for_an_earlier_agents_second_create),
        TEST(a_stop_of_an_old_mirror_waits_for_no_create),
        TEST(a_repeated_create_finds_its_own_mirror),
        TEST(only_a_404_for_the_object_means_absent),
        TEST(quiet_waits_for_a_pod_that_the_watch_has_not_shown),
        TEST(an_invalid_mirror_is_refused_for_good),
        TEST(a_namespace_that_is_not_allowed_gets_clean_up_only),
        TEST(a_run_waits_for_a_name_that_is_being_freed),
        TEST(a_mirror_that_lost_its_stamp_is_left_alone),
        TEST(only_some_edits_are_disturbances),
        TEST(a_resize_by_a_webhook_is_noticed_before_any_work_is_done),
        TEST(a_finished_ray_job_stays_and_its_cluster_is_deleted),
        TEST(a_ray_cluster_of_another_owner_is_left_alone),
        TEST(without_the_right_to_ray_clusters_the_job_is_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
