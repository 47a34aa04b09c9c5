/* Attempts against a scripted API server. The attempt "a" is the Job ml/train. */
#pragma once

#include "tests/unit/scripted_server.h"
#include "tests/unit/worker-agent/wire.h"
#include "worker-agent/kubernetes/attempts.h"

#define JOBS "/apis/batch/v1/namespaces/ml/jobs"
#define RAY_JOBS "/apis/ray.io/v1/namespaces/ml/rayjobs"
#define RAY_CLUSTER "/apis/ray.io/v1/namespaces/ml/rayclusters/train-x"
#define NOT_FOUND "{'code':404,'message':'not found','details':{'name':'train'}}"
#define NO_PODS "{'metadata':{'resourceVersion':'1'},'items':[]}"
#define COMPLETE "{'status':{'conditions':[{'type':'Complete','status':'True'}]}}"
#define POD                                                                                        \
    "{'metadata':{'name':'p','uid':'P','namespace':'ml','labels':{'ferry.dev/attempt':'a'}},"      \
    "'spec':{'nodeName':'n'},'status':{'phase':'Running'}}"

enum {
    CREATE_TIMEOUT_MS = 1500
};

static struct fixture {
    struct scripted_server server;
    struct attempts_options options;
    struct attempts *attempts;
    json_t *report;
} test;

static inline void ignore(void *context, const char *name)
{
    (void)context, (void)name;
}

static inline void pods_changed(void *context, const char *id)
{
    (void)context;
    attempts_pods_changed(test.attempts, id);
}

static inline int set_up(void **state)
{
    (void)state;
    test = (struct fixture){0};
    scripted_start(&test.server);
    test.options = (struct attempts_options){
        .client = scripted_client(&test.server, (struct kubeconfig){0}),
        .inventory = inventory_create((struct inventory_listener){NULL, ignore, pods_changed}),
        .namespaces = test_json("['ml']"),
        .create_timeout = CREATE_TIMEOUT_MS,
        .changed = ignore};
    test.attempts = attempts_create(&test.options);
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    attempts_destroy(test.attempts);
    inventory_destroy(test.options.inventory);
    kube_client_destroy(test.options.client);
    json_decref((json_t *)test.options.namespaces);
    json_decref(test.report);
    scripted_stop(&test.server);
    return 0;
}

static inline json_t *mirror(const char *id, int version, const char *changes)
{
    json_t *job = test_json(
        "{'apiVersion':'batch/v1','kind':'Job','metadata':{'name':'train','namespace':'ml',"
        "'uid':'uid-%s','resourceVersion':'%d','labels':{'ferry.dev/attempt':'%s'},'annotations':"
        "{'ferry.dev/placement':'{\\'podSets\\':[{\\'name\\':\\'main\\',\\'count\\':1}]}'}},"
        "'spec':{'template':{'spec':{'containers':[{'name':'c','image':'i'}]}}}}",
        id, version, id);
    json_auto_t *overlay = test_json("%s", changes);
    json_object_update_recursive(job, overlay);
    return job;
}

static inline void send_order(const char *type, json_t *message)
{
    SCOPED(wire_order_release) struct wire_order read = {0};
    wire_read_order(type, message, &read);
    (read.order.type == ORDER_TYPE_RUN       ? attempts_run
     : read.order.type == ORDER_TYPE_STOP    ? attempts_stop
     : read.order.type == ORDER_TYPE_RESIZE  ? attempts_resize
     : read.order.type == ORDER_TYPE_ABANDON ? attempts_abandon
                                             : attempts_remove)(test.attempts, &read.order);
}

static inline void order(const char *type, const char *id, bool created)
{
    json_auto_t *message = json_pack("{ss ss ss ss ss sb so}", "id", id, "apiVersion", "batch/v1",
                                     "kind", "Job", "namespace", "ml", "name", "train", "created",
                                     created, "mirror", mirror(id, 0, "{}"));
    send_order(type, message);
}

static inline void watch_sees(int version, const char *changes)
{
    json_auto_t *job = mirror("a", version, changes);
    attempts_mirror_seen(test.attempts, job);
}

static inline void reply_with_mirror(struct evhttp_request *request, int version,
                                     const char *changes)
{
    json_auto_t *job = mirror("a", version, changes);
    SCOPED_FREE char *text = tree_dump(job);
    scripted_reply(request, 200, text);
}

static inline struct evhttp_request *expect(enum evhttp_cmd_type method, const char *part)
{
    return scripted_expect(&test.server, method, part);
}

static inline const json_t *report(void)
{
    json_decref(test.report);
    SCOPED(attempt_report_release) struct attempt_report typed = {0};
    bool is_known = attempts_report(test.attempts, "a", false, &typed);
    return test.report = is_known ? attempt_report_encode(&typed) : NULL;
}

static inline bool says(const char *key, const char *value)
{
    return text_equal(tree_string(report(), key), value);
}

static inline void start_running(void)
{
    order("run", "a", false);
    reply_with_mirror(expect(EVHTTP_REQ_POST, JOBS), 1, "{}");
    RUN_UNTIL(&test.server, says("mirror", "present"));
}

static inline void confirm_quiet(void)
{
    struct evhttp_request *list = expect(EVHTTP_REQ_GET, "/pods?labelSelector=");
    assert_false(tree_is_true(report(), "quiet"));
    scripted_reply(list, 200, NO_PODS);
    RUN_UNTIL(&test.server, tree_is_true(report(), "quiet"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
