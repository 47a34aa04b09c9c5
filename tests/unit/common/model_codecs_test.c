#include "common/base/text.h"
#include "common/model/order.h"
#include "common/model/report.h"
#include "tests/unit/support.h"

#define FULL_POD                                                                                   \
    "{'name':'p','podSet':'s','containers':['main','helper','setup'],'initContainers':1,"          \
    "'unready':['helper'],'runs':{'main':{'waiting':'','restarts':2,'previous':{'id':'x',"         \
    "'startedAt':1,'endedAt':2,'exitCode':137,'reason':'OOMKilled'}},"                             \
    "'setup':{'exitCode':0,'restarts':0,'startedAt':1}},'node':'n','phase':'Running',"             \
    "'requests':{'cpu':'500m'},'restarts':2,'exitCode':137,'exitReason':'OOMKilled',"              \
    "'reason':'BackOff','message':'m','container':'main','waiting':true,'createdAt':5,"            \
    "'ip':'10.0.0.1','terminating':true,'disrupted':true,'nodeProblem':'NodeDeleted','seenAt':7,"  \
    "'gone':true,'logKept':true,'logContainer':'main'}"
#define BARE_POD "{'name':'q','podSet':'','containers':[],'phase':'Failed'}"
#define SUBJECT "'id':'a','apiVersion':'v','kind':'K','namespace':'ml','name':'j'"

static void a_pod_keeps_every_member_and_tells_absent_from_zero(void **state)
{
    (void)state;
    const char *const pods[] = {
        FULL_POD, BARE_POD,
        "{'name':'q','podSet':'','containers':[],'phase':'Succeeded','restarts':0,'exitCode':0}"};
    for (size_t index = 0; index < COUNT_OF(pods); index++) {
        json_auto_t *given = test_json("%s", pods[index]);
        SCOPED(pod_status_release) struct pod_status pod = pod_status_decode(given);
        SCOPED(pod_status_release) struct pod_status copy = pod_status_copy(&pod);
        assert_true(pod_status_equal(&pod, &copy));
        json_auto_t *encoded = pod_status_encode(&copy);
        assert_json(encoded, pods[index]);
    }
}

static void pods_differ_by_any_one_member(void **state)
{
    (void)state;
    json_auto_t *whole = test_json(FULL_POD);
    SCOPED(pod_status_release) struct pod_status pod = pod_status_decode(whole);
    TREE_EACH_MEMBER (key, value, whole) {
        json_auto_t *less = json_copy(whole);
        json_object_del(less, key);
        SCOPED(pod_status_release) struct pod_status other = pod_status_decode(less);
        if (pod_status_equal(&pod, &other))
            fail_msg("%s makes no difference", key);
    }
}

static void counts_sum_pods_up_by_set_and_node(void **state)
{
    (void)state;
    json_auto_t *listed =
        test_json("[{'podSet':'a','phase':'Running','node':'n','requests':{'cpu':'1'}},"
                  "{'podSet':'b','phase':'Pending'},{'podSet':'b','phase':'Failed','node':'n'},"
                  "{'podSet':'a','phase':'Running','node':'m','requests':{'cpu':'1'}},"
                  "{'podSet':'a','phase':'Running','node':'n','requests':{'cpu':'1'}},7]");
    SCOPED(pod_list_release) struct pod_list pods = pod_list_decode(listed);
    SCOPED(pod_counts_release) struct pod_counts counts = pod_counts_of(&pods);
    assert_int_equal(pod_counts_bound(&counts, "a"), 3);
    json_auto_t *encoded = pod_counts_encode(&counts);
    assert_json(encoded, "{'total':5,'sets':{'a':{'bound':3,'live':3,'sound':3},"
                         "'b':{'bound':1,'waiting':1,'live':1}},"
                         "'room':[{'podSet':'a','requests':{'cpu':'1'},'nodes':{'n':2,'m':1}}]}");
    SCOPED(pod_counts_release) struct pod_counts decoded = pod_counts_decode(encoded);
    SCOPED(pod_counts_release) struct pod_counts copy = pod_counts_copy(&decoded);
    assert_true(pod_counts_equal(&counts, &copy));
}

static void an_attempt_report_keeps_every_member(void **state)
{
    (void)state;
    const char *const reports[] = {
        "{'id':'a','mirror':'present','state':'Failed','quiet':true,'reason':'r','message':'m',"
        "'disturbed':true,'lost':true,'status':{'failed':1},'pods':[" FULL_POD "],"
        "'firstFailure':{'type':'fault','pod':'p','node':'n','exitCode':1},"
        "'warnings':[{'kind':'Pod','name':'p','reason':'r','message':'m','count':2,'lastAt':3}],"
        "'tails':[{'name':'p','podSet':'s','createdAt':5,'container':'main','text':'aGk='}],"
        "'digest':'0123456789abcdef','origin':{'apiVersion':'v','kind':'K','namespace':'ml',"
        "'name':'j','uid':'u','manager':'m','number':2,'placement':'{}'}}",
        "{'id':'a','mirror':'refused','state':'Placed','quiet':true,'permanent':false,"
        "'denied':true,'outputLost':true,'pods':[],'tails':[]}",
        "{'id':'a','mirror':'present','state':'Running','quiet':false,"
        "'podCounts':{'total':9,'sets':{'s':{'bound':9}}},'somePods':[" BARE_POD "]}",
        "{'id':'a','mirror':'unknown','state':'Placed','quiet':false}"};
    for (size_t index = 0; index < COUNT_OF(reports); index++) {
        json_auto_t *given = test_json("%s", reports[index]);
        SCOPED(attempt_report_release) struct attempt_report report = attempt_report_decode(given);
        json_auto_t *encoded = attempt_report_encode(&report);
        assert_json(encoded, reports[index]);
    }
}

static void nodes_and_clusters_keep_every_member(void **state)
{
    (void)state;
    const char *text = "{'name':'n','labels':{'a':'b'},'taints':[],'ready':true,"
                       "'unschedulable':true,'allocatable':{'cpu':'2'},'free':{'cpu':'0'},"
                       "'placeholders':{'priority':-5,'free':{'cpu':'1'}}}";
    json_auto_t *given_node = test_json("%s", text);
    SCOPED(node_report_release) struct node_report node = node_report_decode(given_node);
    json_auto_t *encoded_node = node_report_encode(&node);
    assert_json(encoded_node, text);

    text = "{'backend':'b','kinds':['v/K'],'namespaces':['*'],'objects':{'Secret':{}},"
           "'skipsFinishedWork':true,'problem':'p','notice':'n'}";
    json_auto_t *given = test_json("%s", text);
    SCOPED(cluster_report_release) struct cluster_report cluster = cluster_report_decode(given);
    SCOPED(cluster_report_release) struct cluster_report copy = cluster_report_copy(&cluster);
    json_auto_t *encoded = cluster_report_encode(&copy);
    assert_json(encoded, text);
}

static json_t *send_order(const struct order *order)
{
    SCOPED(buffer_release) struct buffer line = {0};
    order_encode(order, &line);
    assert_true(text_ends_with(line.bytes, "}\n"));
    return tree_parse_stored(line.bytes, line.length);
}

static void orders_keep_every_member(void **state)
{
    (void)state;
    const char *const orders[] = {
        "{'type':'stop'," SUBJECT ",'tailsKept':true,'unlessSucceeded':true}",
        "{'type':'remove'," SUBJECT ",'claims':{'uid':'u'}}",
        "{'type':'log'," SUBJECT ",'log':'l','pod':'p','container':'c','follow':true,"
        "'timestamps':true,'previous':true,'tailLines':0,'sinceSeconds':3,'sinceTime':4}",
        "{'type':'cancelLog','log':'l'}"};
    struct order order;
    struct placement placement;
    for (size_t index = 0; index < COUNT_OF(orders); index++) {
        json_auto_t *given = test_json("%s", orders[index]);
        assert_true(order_decode(given, &order, &placement));
        json_auto_t *sent = send_order(&order);
        assert_json(sent, orders[index]);
    }
    json_auto_t *heartbeat = test_json("{'type':'heartbeat'}");
    assert_false(order_decode(heartbeat, &order, &placement));
}

static void a_run_order_carries_its_payload_unparsed(void **state)
{
    (void)state;
    json_auto_t *mirror = test_json("{'kind':'K'}");
    json_auto_t *copies = test_json("[{'kind':'Secret'}]");
    char cluster[] = "west";
    SCOPED_FREE char *payload = run_payload_encode(mirror, &(struct placement){.cluster = cluster});
    struct order order = {
        .type = ORDER_TYPE_RUN,
        .subject.id = "a",
        .run = {.payload = payload, .created = true, .started_at = 9, .copies = copies}};
    json_auto_t *sent = send_order(&order);
    SCOPED(placement_release) struct placement placement = {0};
    assert_true(order_decode(sent, &order, &placement));
    assert_string_equal(order.run.placement->cluster, "west");
    assert_true(json_equal(order.run.mirror, mirror) && json_equal(order.run.copies, copies));
    assert_true(order.run.created && order.run.started_at == 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_keeps_every_member_and_tells_absent_from_zero),
        cmocka_unit_test(pods_differ_by_any_one_member),
        cmocka_unit_test(counts_sum_pods_up_by_set_and_node),
        cmocka_unit_test(an_attempt_report_keeps_every_member),
        cmocka_unit_test(nodes_and_clusters_keep_every_member),
        cmocka_unit_test(orders_keep_every_member),
        cmocka_unit_test(a_run_order_carries_its_payload_unparsed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
