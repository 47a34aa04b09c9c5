#include "common/kube/selector.h"
#include "tests/unit/support.h"

static void text_selectors_match_labels(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool matches;
    } rows[] = {
        {"", true},
        {"  ", true},
        {"a=b", true},
        {"a == b", true},
        {"a=c", false},
        {"a!=b", false},
        {"x!=b", true},
        {"a in (c, b)", true},
        {"a notin (b)", false},
        {"x notin(b)", true},
        {"x in (b)", false},
        {"a", true},
        {"!a", false},
        {"!x", true},
        {"n>3", true},
        {"n>4", false},
        {"n<5,a=b", true},
        {"a>1", false},
        {"empty=", true},
        {"empty=,a", true},
        {"x=", false},
        {"empty in ()", true},
        {"in in (in)", true},
        {"ferry.dev/name=east", true},
    };
    json_auto_t *labels =
        test_json("{'a':'b','n':'4','empty':'','in':'in','ferry.dev/name':'east'}");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error;
        json_auto_t *selector = selector_parse(rows[i].text, &error);
        if (!selector || selector_matches(selector, labels) != rows[i].matches)
            fail_msg("wrong for \"%s\"", rows[i].text);
    }
}

static void bad_text_is_explained(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"a=b,", "key is missing"}, {"=b", "key is missing"}, {"a b", "expected ="},
        {"a in (b", "expected ="},  {"a=b c", "comma"},       {"!a=b", "comma"},
        {"a>x", "integer"},         {"a=$", "value \"$\""},   {"a/b/c", "key \"a/b/c\""},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error;
        assert_null(selector_parse(rows[i][0], &error));
        assert_int_equal(error.kind, ERROR_BAD_REQUEST);
        assert_contains(error.message, rows[i][1]);
    }
}

static void objects_are_validated(void **state)
{
    (void)state;
    static const struct {
        int (*validate)(const json_t *, const char *, struct error *);
        const char *value;
        const char *fault;
    } rows[] = {
        {selector_validate, "{'matchLabels':{'a':'b'},'matchExpressions':null}", NULL},
        {selector_validate, "{'team':'ml'}", "expected matchLabels"},
        {selector_validate, "{'matchLabels':{'a':1}}", "s.matchLabels"},
        {selector_validate, "{'matchExpressions':[{'key':'a','operator':'In'}]}",
         "s.matchExpressions[0]"},
        {selector_validate, "{'matchExpressions':[{'key':'a','operator':'Gt','values':['1']}]}",
         "only to node"},
        {selector_validate_node_terms, "[]", "at least one term"},
        {selector_validate_node_terms, "[{'matchFields':[{'key':'a'}]}]", "metadata.name"},
        {selector_validate_taints, "[{'key':'a'}]", "effect"},
        {selector_validate_tolerations, "[{'operator':'Exists'}]", NULL},
        {selector_validate_tolerations, "[{'value':'x'}]", "needs a key"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error;
        json_auto_t *value = test_json("%s", rows[i].value);
        assert_int_equal(rows[i].validate(value, "s", &error), rows[i].fault ? -1 : 0);
        if (rows[i].fault)
            assert_contains(error.message, rows[i].fault);
    }
}

static void a_missing_selector_matches_nothing(void **state)
{
    (void)state;
    json_auto_t *empty = json_object();
    assert_false(selector_matches(NULL, empty));
    assert_true(selector_matches(empty, NULL));
}

static void one_node_term_is_enough(void **state)
{
    (void)state;
    json_auto_t *terms = test_json(
        "[{},{'matchExpressions':[{'key':'gpus','operator':'Gt','values':['4']}]},"
        "{'matchFields':[{'key':'metadata.name','operator':'In','values':['special']}]}]");
    json_auto_t *large = test_json("{'gpus':'8'}");
    assert_true(selector_matches_node(terms, "n", large));
    assert_true(selector_matches_node(terms, "special", NULL));
    assert_false(selector_matches_node(terms, "n", NULL));
    assert_true(selector_matches_node(NULL, "n", NULL));
}

static void taints_need_tolerations(void **state)
{
    (void)state;
    static const struct {
        const char *toleration;
        bool enough;
    } rows[] = {
        {"", false},
        {"{'operator':'Exists'}", true},
        {"{'key':'gpu','value':'yes'}", true},
        {"{'key':'gpu','value':'no'}", false},
        {"{'key':'gpu','operator':'Exists','effect':'NoExecute'}", false},
    };
    json_auto_t *taints = test_json("[{'key':'soft','effect':'PreferNoSchedule'},"
                                    "{'key':'gpu','value':'yes','effect':'NoSchedule'}]");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        json_auto_t *tolerations = test_json("[%s]", rows[i].toleration);
        assert_ptr_equal(selector_untolerated_taint(taints, tolerations),
                         rows[i].enough ? NULL : json_array_get(taints, 1));
    }
}

static void field_selectors_match_objects(void **state)
{
    (void)state;
    struct error error;
    json_auto_t *object = test_json("{'metadata':{'name':'a,b'},'count':3}");
    json_auto_t *all = selector_parse_fields("metadata.name==a\\,b,count=3,x.y=,z!=1,", &error);
    json_auto_t *other = selector_parse_fields("count!=3", &error);
    assert_int_equal(json_array_size(all), 4);
    assert_true(selector_matches_fields(all, object));
    assert_json(other, "[{'path':'count','operator':'!=','value':'3'}]");
    assert_false(selector_matches_fields(other, object));
    assert_null(selector_parse_fields("name", &error));
    assert_null(selector_parse_fields("name=a\\", &error));
}

static void a_toleration_may_compare_numbers(void **state)
{
    (void)state;
    static const struct {
        const char *relation;
        const char *bound;
        bool enough;
    } rows[] = {{"Gt", "900", true},
                {"Gt", "950", false},
                {"Lt", "951", true},
                {"Lt", "950", false},
                {"Gt", "x", false}};
    json_auto_t *taints = test_json("[{'key':'sla','value':'950','effect':'NoSchedule'}]");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        json_auto_t *tolerations = test_json("[{'key':'sla','operator':'%s','value':'%s'}]",
                                             rows[i].relation, rows[i].bound);
        assert_int_equal(!selector_untolerated_taint(taints, tolerations), rows[i].enough);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_selectors_match_labels),
        cmocka_unit_test(bad_text_is_explained),
        cmocka_unit_test(objects_are_validated),
        cmocka_unit_test(a_missing_selector_matches_nothing),
        cmocka_unit_test(one_node_term_is_enough),
        cmocka_unit_test(taints_need_tolerations),
        cmocka_unit_test(field_selectors_match_objects),
        cmocka_unit_test(a_toleration_may_compare_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
