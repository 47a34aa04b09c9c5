#include "worker-agent/backend/node_options.h"

#include "tests/unit/support.h"

static void lists_are_read(void **state)
{
    (void)state;
    struct error error;
    json_auto_t *amounts = test_json("{'cpu': '2', 'pods': '110'}");
    assert_succeeds(node_options_resources(" cpu=0.5 ,,memory=1024Mi,", amounts, &error), &error);
    assert_json(amounts, "{'cpu': '500m', 'memory': '1Gi', 'pods': '110'}");
    json_auto_t *labels = json_object();
    assert_succeeds(node_options_labels("a.io/b=c,empty=", labels, &error), &error);
    assert_json(labels, "{'a.io/b': 'c', 'empty': ''}");
    json_auto_t *taints = json_array();
    assert_succeeds(node_options_taints("a=b:NoSchedule,c:NoExecute", taints, &error), &error);
    assert_json(taints, "[{'key': 'a', 'value': 'b', 'effect': 'NoSchedule'},"
                        " {'key': 'c', 'effect': 'NoExecute'}]");
}

static void a_bad_item_is_quoted(void **state)
{
    (void)state;
    const struct {
        int (*read)(const char *, json_t *, struct error *);
        const char *text, *message;
    } cases[] = {
        {node_options_resources, "cpu=1,memory", "--node-resources memory: expected NAME="},
        {node_options_resources, "memory=1GB", "--node-resources memory=1GB: "},
        {node_options_resources, "cpu=-1", "--node-resources cpu=-1: "},
        {node_options_labels, "a", "--node-labels a: expected KEY=VALUE"},
        {node_options_labels, "a=b c", "--node-labels a=b c: value"},
        {node_options_taints, "a=b:Never", "--node-taints a=b:Never: expected"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct error error;
        json_auto_t *target = json_object();
        assert_int_equal(cases[index].read(cases[index].text, target, &error), -1);
        assert_contains(error.message, cases[index].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_read),
        cmocka_unit_test(a_bad_item_is_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
