/* The encoded forms of demands, shapes and placements. */
#include "common/model/placement.h"

#include "common/model/shape.h"
#include "tests/unit/support.h"

#define FULL_DEMAND                                                                                \
    "'podSets':[{'name':'worker','count':4,'minCount':2,'requests':{'cpu':'500m','memory':'1Gi'}," \
    "'nodeSelector':{'a':'b'},'tolerations':[{'operator':'Exists'}],'nodeSelectorTerms':[{}],"     \
    "'runtimeClass':'gvisor','topology':{'level':'rack','required':true},'podPriorityClass':'',"   \
    "'neverPreempts':true,'shrinkLimit':3,'startsLater':true},"                                    \
    "{'name':'bare','count':0,'minCount':0,'requests':{}}],"                                       \
    "'topology':{'level':'zone','required':false},'elastic':true,'priorityClass':'high',"          \
    "'activeDeadlineSeconds':60"

/* By way of a copy that outlives its source. */
static void check_shape(const char *text, const char *expected)
{
    json_t *source = test_json("%s", text);
    struct shape decoded = shape_decode(source);
    json_decref(source);
    SCOPED(shape_release) struct shape copy = shape_copy(&decoded);
    shape_release(&decoded);
    json_auto_t *encoded = shape_encode(&copy);
    assert_json(encoded, expected ? expected : text);
}

static void check_placement(const char *text, const char *expected)
{
    json_t *source = test_json("%s", text);
    struct placement decoded = placement_decode(source);
    json_decref(source);
    SCOPED(placement_release) struct placement copy = placement_copy(&decoded);
    placement_release(&decoded);
    json_auto_t *encoded = placement_encode(&copy);
    assert_json(encoded, expected ? expected : text);
}

static void requests_compare_by_meaning(void **state)
{
    (void)state;
    json_auto_t *lists = test_json("[{'cpu':0.5,'memory':'1024Mi'},{'memory':'1Gi','cpu':'500m'},"
                                   "{'memory':'1Gi','cpu':1},{'memory':'1Gi','gpu':500},{}]");
    SCOPED(requests_release) struct requests first = requests_decode(json_array_get(lists, 0));
    assert_int_equal(requests_amount(&first, "cpu"), 500);
    assert_int_equal(requests_amount(&first, "gpu"), 0);
    TREE_EACH_ITEM (list, lists) {
        SCOPED(requests_release) struct requests other = requests_decode(list);
        assert_int_equal(requests_equal(&first, &other), list_index < 2);
    }
    json_auto_t *encoded = requests_encode(&first);
    assert_json(encoded, "{'cpu':'500m','memory':'1Gi'}");
}

static void shapes_come_back_as_they_were(void **state)
{
    (void)state;
    check_shape("{" FULL_DEMAND ",'kind':'a/v1/B','namespace':'ml','queue':'q',"
                "'workloadPriorityClass':'w','clusterSelector':'a=b','needs':["
                "{'kind':'Secret','name':'s','optional':true,'copied':true,"
                "'except':{'east':true,'west':true}},{'kind':'ConfigMap','name':'s'}]}",
                NULL);
    check_shape("{'podSets':[],'kind':'a/v1/B','blocked':'why','awaits':'east'}",
                "{'podSets':[],'kind':'a/v1/B'}");
}

static void needs_are_found_by_kind_and_name(void **state)
{
    (void)state;
    json_auto_t *list = test_json("[{'kind':'Secret','name':'s'},{'kind':'ConfigMap','name':'s'}]");
    SCOPED(needs_release) struct needs needs = needs_decode(list);
    assert_ptr_equal(needs_find(&needs, "ConfigMap", "s"), &needs.items[1]);
    assert_null(needs_find(&needs, "Secret", "t"));
}

static void placements_come_back_as_they_were(void **state)
{
    (void)state;
    check_placement("{'cluster':'a','clusterQueue':'team','namespace':'ml','queue':'q',"
                    "'priority':-5,'workloadPriorityClass':'w','priorityClass':'p',"
                    "'overrides':[{'template':{}}],'copies':[{'kind':'Secret','name':'x'}],"
                    "'claims':{'uid':'u'},'skipped':3,'generation':2,'expectedEnd':99,"
                    "'podSets':[{'name':'worker','count':4,'minCount':2,'requests':{'cpu':'1'},"
                    "'flavors':{'cpu':'spot'},'startsLater':true,'nodeSelector':{'a':'b'},"
                    "'tolerations':[{'key':'k'}],'nodes':{'n1':3,'n2':1}}]}",
                    NULL);
    check_placement("{'cluster':'a','clusterQueue':'team','namespace':'ml','queue':'q',"
                    "'priority':0,'podSets':[{'name':'main','count':0,'minCount':0,"
                    "'requests':{},'flavors':{},'nodes':{}}]}",
                    NULL);
    check_placement("{'cluster':'a'}", NULL);
}

static void an_edited_stamp_is_made_harmless(void **state)
{
    (void)state;
    check_placement("[1]", "{}");
    check_placement("{'cluster':1,'priority':99999999999,'overrides':{},'copies':3,'claims':'x',"
                    "'podSets':[{'count':-1,'minCount':99999999999,'requests':{'cpu':'x'},"
                    "'flavors':[],'tolerations':{},'nodes':{'n':-4}}]}",
                    "{'priority':2147483647,'podSets':[{'name':'','count':0,"
                    "'minCount':2147483647,'requests':{'cpu':'0'},'flavors':{},'nodes':{'n':0}}]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_compare_by_meaning),
        cmocka_unit_test(shapes_come_back_as_they_were),
        cmocka_unit_test(needs_are_found_by_kind_and_name),
        cmocka_unit_test(placements_come_back_as_they_were),
        cmocka_unit_test(an_edited_stamp_is_made_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
