/* A finished RayJob stays on the worker, and the agent shuts its cluster down. */
#include "tests/unit/scripted_server.h"
#include "worker-agent/kubernetes/attempts.h"

#define JOBS "/apis/ray.io/v1/namespaces/ml/rayjobs"
#define CLUSTER "/apis/ray.io/v1/namespaces/ml/rayclusters/train-x"
#define PODS "/pods?labelSelector="

static struct fixture {
    struct scripted_server server;
    struct attempts_options options;
    struct attempts *attempts;
} test;

static void ignore(void *context, const char *name)
{
    (void)context, (void)name;
}

static struct evhttp_request *expect(enum evhttp_cmd_type method, const char *part)
{
    return scripted_expect(&test.server, method, part);
}

static bool has_succeeded(void)
{
    json_auto_t *report = attempts_report(test.attempts, "a", false);
    return text_equal(tree_string(report, "state"), "Succeeded");
}

/* Runs a RayJob to its end, and gives the order to stop. */
static int set_up(void **state)
{
    (void)state;
    test = (struct fixture){0};
    scripted_start(&test.server);
    test.options = (struct attempts_options){
        .client = scripted_client(&test.server, (struct kubeconfig){0}),
        .inventory = inventory_create((struct inventory_listener){NULL, ignore, ignore}),
        .namespaces = test_json("['ml']"),
        .create_timeout = CLOCK_MINUTE,
        .changed = ignore};
    test.attempts = attempts_create(&test.options);
    json_auto_t *order = test_json(
        "{'id':'a','apiVersion':'ray.io/v1','kind':'RayJob','namespace':'ml','name':'train',"
        "'mirror':{'apiVersion':'ray.io/v1','kind':'RayJob','metadata':{'name':'train','namespace':"
        "'ml','labels':{'ferry.dev/attempt':'a'}},'spec':{'shutdownAfterJobFinishes':true}}}");
    attempts_run(test.attempts, order);
    struct evhttp_request *create = expect(EVHTTP_REQ_POST, JOBS);
    json_auto_t *mirror = scripted_body(create);
    assert_true(tree_integer(mirror, 0, "spec", "ttlSecondsAfterFinished") >
                365 * CLOCK_DAY / CLOCK_SECOND);
    tree_set_string(mirror, "job-uid", "metadata", "uid");
    tree_set(mirror,
             test_json("{'jobDeploymentStatus':'Complete','jobStatus':'SUCCEEDED',"
                       "'rayClusterName':'train-x'}"),
             "status");
    SCOPED_FREE char *text = tree_dump(mirror);
    scripted_reply(create, 201, text);
    RUN_UNTIL(&test.server, has_succeeded());
    attempts_stop(test.attempts, order);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    assert_true(has_succeeded());
    attempts_destroy(test.attempts);
    inventory_destroy(test.options.inventory);
    kube_client_destroy(test.options.client);
    json_decref((json_t *)test.options.namespaces);
    scripted_stop(&test.server);
    return 0;
}

static void its_own_cluster_is_deleted(void **state)
{
    (void)state;
    scripted_reply(expect(EVHTTP_REQ_GET, CLUSTER), 500, "{'message':'later'}");
    scripted_reply(expect(EVHTTP_REQ_GET, CLUSTER), 200,
                   "{'metadata':{'uid':'cluster-uid','ownerReferences':[{'uid':'job-uid'}]}}");
    struct evhttp_request *deletion = expect(EVHTTP_REQ_DELETE, CLUSTER);
    json_auto_t *options = scripted_body(deletion);
    assert_json(tree_get(options, "preconditions"), "{'uid':'cluster-uid'}");
    scripted_reply(deletion, 200, "{}");
    expect(EVHTTP_REQ_GET, PODS);
}

static void a_cluster_of_another_owner_is_left_alone(void **state)
{
    (void)state;
    scripted_reply(expect(EVHTTP_REQ_GET, CLUSTER), 200,
                   "{'metadata':{'uid':'cluster-uid','ownerReferences':[{'uid':'other'}]}}");
    expect(EVHTTP_REQ_GET, PODS);
}

static void without_the_right_to_clusters_the_job_is_deleted(void **state)
{
    (void)state;
    scripted_reply(expect(EVHTTP_REQ_GET, CLUSTER), 403, "{'reason':'Forbidden','message':'no'}");
    expect(EVHTTP_REQ_DELETE, JOBS "/train");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(its_own_cluster_is_deleted),
        TEST(a_cluster_of_another_owner_is_left_alone),
        TEST(without_the_right_to_clusters_the_job_is_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
