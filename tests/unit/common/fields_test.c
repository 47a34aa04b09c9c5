#include "common/base/suggest.h"
#include "common/kube/fields.h"
#include "tests/unit/support.h"

static const struct field inner[] = {{"name", FIELD_STRING, .flags = FIELD_REQUIRED}, {0}};

static const struct field table[] = {
    {"policy", FIELD_STRING, .choices = FIELD_CHOICES("Hold", "None")},
    {"replicas", FIELD_INTEGER, .minimum = 1},
    {"weight", .type = FIELD_QUANTITY},
    {"timeout", .type = FIELD_DURATION},
    {"labels", .type = FIELD_LABELS},
    {"requests", .type = FIELD_AMOUNTS},
    {"items", FIELD_OBJECT, FIELD_LIST, .members = inner},
    {"open", FIELD_OBJECT, FIELD_EVOLVING, .members = inner},
    {"old", FIELD_BOOLEAN, FIELD_IGNORED, .note = "it is always on"},
    {0},
};

static void checking_tidies_and_reports(void **state)
{
    (void)state;
    json_auto_t *object =
        test_json("{'policy':null,'replicas':2.0,'weight':0.25,'replica':3,'old':true,"
                  "'requests':{'cpu':1.5,'memory':null},'open':{'name':'a','nmae':1,'later':2}}");
    SCOPED(findings_release) struct findings findings = {0};
    struct error error;
    assert_succeeds(fields_check(object, "spec", table, &findings, &error), &error);
    assert_json(object, "{'replicas':2,'weight':'250m','old':true,'requests':{'cpu':'1500m'},"
                        "'open':{'name':'a','nmae':1,'later':2}}");
    SCOPED_FREE char *unknown = tree_dump(findings.unknown_fields);
    assert_int_equal(json_array_size(findings.unknown_fields), 2);
    assert_contains(unknown, "spec.replica\\\" (did you mean \\\"replicas");
    assert_contains(unknown, "spec.open.nmae");
    SCOPED_FREE char *warnings = tree_dump(findings.warnings);
    assert_contains(warnings, "spec.open.later is not a field that Ferry knows");
    assert_contains(warnings,
                    "spec.old is accepted, but Ferry does not honour it: it is always on");
}

static void errors_name_the_full_path(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{'policy':'hold'}", "spec.policy", "did you mean \"Hold\""},
        {"{'replicas':0}", "spec.replicas", "at least 1"},
        {"{'replicas':2147483648}", "spec.replicas", "at most"},
        {"{'replicas':'2'}", "spec.replicas", "whole number"},
        {"{'replicas':1e30}", "spec.replicas", "whole number"},
        {"{'timeout':'soon'}", "spec.timeout", "duration"},
        {"{'labels':{'a':1}}", "spec.labels.a", "in quotes"},
        {"{'labels':{'a b':'c'}}", "spec.labels", "\"a b\" must be"},
        {"{'requests':{'cpu':'9P9'}}", "spec.requests.cpu", "not a quantity"},
        {"{'items':{}}", "spec.items", "a list"},
        {"{'items':[null]}", "spec.items[0]", "an object"},
        {"{'items':[{'name':'a'},{'nam':'b'}]}", "spec.items[1].name", "is \"nam\" a misspelling"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *object = test_json("%s", cases[index][0]);
        struct error error;
        assert_int_equal(fields_check(object, "spec", table, NULL, &error), -1);
        assert_string_equal(error.field, cases[index][1]);
        assert_contains(error.message, cases[index][2]);
    }
}

static void metadata_needs_a_name_and_text_annotations(void **state)
{
    (void)state;
    struct error error;
    json_auto_t *object = test_json("{'metadata':{'annotations':{'Example.com/a':'b','c':null}}}");
    assert_int_equal(fields_check_metadata(object, NAME_DNS_LABEL, NULL, &error), -1);
    assert_string_equal(error.field, "metadata.name");
    tree_set_string(object, "a", "metadata", "name");
    assert_succeeds(fields_check_metadata(object, NAME_DNS_LABEL, NULL, &error), &error);
    tree_set(object, json_true(), "metadata", "annotations", "hold");
    assert_int_equal(fields_check_metadata(object, NAME_DNS_LABEL, NULL, &error), -1);
    assert_contains(error.message, "\"hold\" must be a string");
}

static void names_follow_their_forms(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum name_form form;
        bool is_valid;
    } cases[] = {
        {"1-a", NAME_DNS_LABEL, true},
        {"1-a", NAME_DNS_1035, false},
        {"a-", NAME_DNS_LABEL, false},
        {"a.b", NAME_DNS_LABEL, false},
        {"a.b", NAME_DNS_SUBDOMAIN, true},
        {"a..b", NAME_DNS_SUBDOMAIN, false},
        {"", NAME_DNS_SUBDOMAIN, false},
        {"", NAME_LABEL_VALUE, true},
        {"A_b.c", NAME_LABEL_VALUE, true},
        {"a.b/C", NAME_LABEL_KEY, true},
        {"A/c", NAME_LABEL_KEY, false},
        {"a/b/c", NAME_LABEL_KEY, false},
        {"a234567890123456789012345678901234567890123456789012345678901234", NAME_LABEL_VALUE,
         false},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        assert_int_equal(name_fault(cases[index].form, cases[index].text) == NULL,
                         cases[index].is_valid);
}

static void only_near_words_are_suggested(void **state)
{
    (void)state;
    const char *const *words = FIELD_CHOICES("limits", "requests", "env");
    assert_string_equal(suggest_nearest("Limtis", words), "limits");
    assert_string_equal(suggest_nearest("request", words), "requests");
    assert_null(suggest_nearest("os", words));
    assert_null(suggest_nearest("resources", words));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checking_tidies_and_reports),
        cmocka_unit_test(errors_name_the_full_path),
        cmocka_unit_test(metadata_needs_a_name_and_text_annotations),
        cmocka_unit_test(names_follow_their_forms),
        cmocka_unit_test(only_near_words_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
