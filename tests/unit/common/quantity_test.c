#include "common/kube/amounts.h"
#include "tests/unit/support.h"

static void quantities_are_exact_and_round_up(void **state)
{
    (void)state;
    static const struct {
        const char *resource;
        const char *value;
        int64_t amount;
    } cases[] = {
        {"cpu", "'500m'", 500},
        {"cpu", "0.5", 500},
        {"cpu", "0.1", 100},
        {"cpu", "1.1", 1100},
        {"cpu", "2", 2000},
        {"cpu", "'.5'", 500},
        {"cpu", "'1.'", 1000},
        {"cpu", "'+1'", 1000},
        {"cpu", "'0.1m'", 1},
        {"cpu", "'1n'", 1},
        {"cpu", "'1e-400'", 1},
        {"cpu", "'-0'", 0},
        {"cpu", "'0e999999'", 0},
        {"memory", "'100m'", 1},
        {"memory", "'1.5Gi'", 1610612736},
        {"memory", "'1E3'", 1000},
        {"memory", "'1E'", INT64_C(1000000000000000000)},
        {"memory", "'1k'", 1000},
        {"memory", "1e9", 1000000000},
        {"memory", "'0.001Ki'", 2},
        {"memory", "'7.5Ei'", INT64_C(15) << 59},
        {"memory", "'9223372036854775807'", INT64_MAX},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *value = test_json("%s", cases[index].value);
        struct error error;
        int64_t amount = -1;
        assert_succeeds(quantity_parse(cases[index].resource, value, &amount, &error), &error);
        assert_int_equal(amount, cases[index].amount);
        struct quantity_text formatted = quantity_format(cases[index].resource, amount);
        assert_succeeds(quantity_parse_text(cases[index].resource, formatted.text, &amount, &error),
                        &error);
        assert_int_equal(amount, cases[index].amount);
    }
}

static void bad_quantities_are_refused_with_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"''", "not a quantity"},
        {"'1K'", "not a quantity"},
        {"'1 '", "not a quantity"},
        {"'.'", "not a quantity"},
        {"'1e'", "not a quantity"},
        {"'1GB'", "not a quantity"},
        {"'1e+-3'", "not a quantity"},
        {"'Gi'", "not a quantity"},
        {"true", "must be a quantity"},
        {"-1", "negative"},
        {"'-1m'", "negative"},
        {"'8Ei'", "too large"},
        {"1e300", "too large"},
        {"'1e999999'", "too large"},
        {"'9223372036854776'", "too large"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *value = test_json("%s", cases[index][0]);
        struct error error;
        int64_t amount;
        assert_int_equal(quantity_parse("cpu", value, &amount, &error), -1);
        assert_contains(error.message, cases[index][1]);
    }
    json_auto_t *huge = json_string("1e30");
    assert_int_equal(quantity_amount("memory", huge), INT64_MAX);
}

static void amounts_are_written_in_their_shortest_form(void **state)
{
    (void)state;
    json_auto_t *amounts =
        test_json("{'memory':'1024Mi','cpu':1.5,'a/b':'1k','ephemeral-storage':2e9}");
    SCOPED_FREE char *text = amounts_describe(amounts);
    assert_string_equal(text, "a/b=1000, cpu=1500m, ephemeral-storage=2G, memory=1Gi");
}

static void sums_saturate_instead_of_wrapping(void **state)
{
    (void)state;
    json_auto_t *total = test_json("{'cpu':'1'}");
    json_auto_t *pod = test_json("{'cpu':'250m','memory':'1Ei'}");
    assert_true(amounts_add(total, pod, 4));
    assert_json(total, "{'cpu':'2','memory':'4Ei'}");
    assert_null(amounts_shortage(pod, total));
    assert_string_equal(amounts_shortage(total, pod), "cpu");
    assert_false(amounts_add(total, pod, 4));
    assert_int_equal(amounts_get(total, "memory"), INT64_MAX);
    amounts_subtract(pod, total);
    assert_json(pod, "{'cpu':'0','memory':'0'}");
}

#define CPU(amount) "'resources':{'requests':{'cpu':'" amount "'}}"
#define SIDECAR(amount) "{'restartPolicy':'Always'," CPU(amount) "}"

static void a_pod_costs_what_the_scheduler_counts(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'initContainers':[" SIDECAR("2") "],'containers':[{" CPU("4") "}]}", "{'cpu':'6'}"},
        {"{'initContainers':[" SIDECAR("1") ",{" CPU("5") "}," SIDECAR("2") "],'containers':[{" CPU(
             "1") "}]}",
         "{'cpu':'6'}"},
        {"{'containers':[{" CPU("0.4m") "},{" CPU("0.4m") "}]}", "{'cpu':'1m'}"},
        {"{'containers':[{'resources':{'limits':{'cpu':3,'a/"
         "b':1},'requests':{'cpu':1,'memory':0}}}]}",
         "{'cpu':'1','a/b':'1'}"},
        {"{" CPU("8") ",'overhead':{'cpu':'100m'},'containers':[{" CPU("1") "}]}",
         "{'cpu':'8100m'}"},
        {"{'resources':{'limits':{'cpu':100}},'containers':[{" CPU("1") "},{}]}", "{'cpu':'1'}"},
        {"{'resources':{'limits':{'hugepages-2Mi':'8Mi'}},"
         "'containers':[{'resources':{'limits':{'hugepages-2Mi':'2Mi'}}}]}",
         "{'hugepages-2Mi':'8Mi'}"},
        {"{'resources':{'limits':{'memory':'1Gi','a/b':4}},'containers':[{}]}", "{'memory':'1Gi'}"},
    };
    struct error error;
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *spec = test_json("%s", cases[index][0]);
        json_auto_t *requests = amounts_of_pod(spec, &error);
        assert_json(requests, cases[index][1]);
    }
    json_auto_t *huge = test_json("{'containers':[{" CPU("5P") "},{" CPU("5P") "}]}");
    assert_null(amounts_of_pod(huge, &error));
    assert_contains(error.message, "cpu: the sum over the pod is too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_exact_and_round_up),
        cmocka_unit_test(bad_quantities_are_refused_with_the_cause),
        cmocka_unit_test(amounts_are_written_in_their_shortest_form),
        cmocka_unit_test(sums_saturate_instead_of_wrapping),
        cmocka_unit_test(a_pod_costs_what_the_scheduler_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
