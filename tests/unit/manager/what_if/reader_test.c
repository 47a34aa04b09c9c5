#include "tests/unit/manager/what_if/rig.h"

#include "common/base/text.h"
#include "manager/what_if/trace_reader.h"

#define SEMICOLONS "name;submit_s;duration_s;pods;gpus_per_pod;queue;expected_s\n"

static struct rig *with_queue(void **state)
{
    rig_add_queue(*state, "q", 8, "");
    rig_add_nodes(*state, "c", 1);
    return *state;
}

static void every_way_to_save_a_sheet_gives_the_same_jobs(void **state)
{
    static const char *const files[] = {
        HEADER "a,1.5,1000,2,4,q,\nb c,20,30,2,4,q,60",
        "\xEF\xBB\xBF" HEADER "a,1.5,1000,2,4,q,\r\nb c,20,30,2,4,q,60\r\n",
        "name,submit_s,duration_s,pods,gpus_per_pod,queue,expected_s\ra,1.5,1e3,2,4,q\rb "
        "c,20,30,2,4,q,60\r",
        "sep=;\n" SEMICOLONS "a;1,5;1.000;2;4;q;\n;;;;;;\n\nb c;20;30,00;2,0;4;q;60\n",
        "Our \"jobs, by name\"\n\n" HEADER " a , 1.5 ,\"1,000\",2,4,q, \n" HEADER
        "\"b c\",20,30,2,4,q,60,,\n",
        "Queue\tNote\tExpected (s)\tGPUs per pod\tPODS\tDuration_S\tsubmit-s\tName\n"
        "q\t\"two\nlines \xE9\"\t\t4\t2\t1\u00A0000\t1,5\ta\nq\t\t6.0E+01\t4\t2\t30\t20\tb "
        "c\u00A0\n",
        "," HEADER ",a,1.5,1 000,2,4,default/q,\n,b c,20,30,2,4,q,60\n",
    };
    struct rig *rig = with_queue(state);
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        assert_succeeds(rig_read(rig, files[index], 0), &rig->error);
        const struct trace_job *jobs = rig->trace.jobs;
        assert_int_equal(rig->trace.job_count, 2);
        assert_int_equal(rig->trace.shape_count, 1);
        assert_int_equal(rig->trace.shapes[0].gpus, 8);
        assert_string_equal(jobs[0].name, "a");
        assert_int_equal(jobs[0].submitted_at, 1500);
        assert_int_equal(jobs[0].duration, 1000000);
        assert_int_equal(jobs[0].run.declared, 0);
        assert_string_equal(jobs[1].name, "b c");
        assert_int_equal(jobs[1].duration, 30000);
        assert_int_equal(jobs[1].run.declared, 60000);
        assert_null(rig->findings.warnings);
    }
}

static void a_number_with_two_readings_needs_the_decimal_mark(void **state)
{
    static const struct {
        const char *file;
        char mark;
        int64_t duration; /* or 0 if it is refused */
    } cases[] = {
        {HEADER "a,0,1.234,1,1,q,\n", 0, 1234},
        {HEADER "a,0,\"1,234\",1,1,q,\n", 0, 0},
        {HEADER "a,0,\"1,234\",1,1,q,\n", '.', 1234000},
        {HEADER "a,0,\"1,234\",1,1,q,\n", ',', 1234},
        {HEADER "a,\"1,000,000\",\"1,234\",1,1,q,\n", 0, 1234000},
        {SEMICOLONS "a;0;1.234;1;1;q;\n", 0, 0},
        {SEMICOLONS "a;0;0.234;1;1;q;\n", 0, 234},
        {SEMICOLONS "a;0;1.234,5;1;1;q;\n", 0, 1234500},
        {SEMICOLONS "a;0;1'234.5;1;1;q;\n", 0, 1234500},
        {SEMICOLONS "a;0,5;1,234;1;1;q;\n", 0, 1234},
        {SEMICOLONS "a;0,5;1,234;1;1;q;0.5\n", 0, 0},
    };
    struct rig *rig = with_queue(state);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        int result = rig_read(rig, cases[index].file, cases[index].mark);
        if (cases[index].duration) {
            assert_succeeds(result, &rig->error);
            assert_int_equal(rig->trace.jobs[0].duration, cases[index].duration);
        } else {
            assert_int_equal(result, -1);
            assert_contains(rig->error.message, "t.csv:2: duration_s: ");
            assert_contains(rig->error.message, "--decimal-mark");
        }
    }
}

static void an_error_names_the_line_the_column_and_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "t.csv: none of its first 50 lines is a header with the columns name,submit_s,"},
        {HEADER "\n", "t.csv: there is no job below the header"},
        {"x\nname,submit_s,duraton_s\n",
         "t.csv:2: the header has no column duration_s (is it \"duraton_s\"?)"},
        {"pods," HEADER, "t.csv:1: the header has pods twice"},
        {HEADER "\"a\n\nb\",0,1,1,1,q,\r\n\r\nb,0,x,1,1,q,\n",
         "t.csv:6: duration_s: \"x\" is not a number"},
        {HEADER "a,-1,1,1,1,q,", "t.csv:2: submit_s: \"-1\" is negative"},
        {HEADER "a,0,nan,1,1,q,", "t.csv:2: duration_s: \"nan\" is not a number"},
        {HEADER "a,0,12 34,1,1,q,", "t.csv:2: duration_s: \"12 34\" is not a number"},
        {HEADER "a,0,1e11,1,1,q,",
         "t.csv:2: duration_s: 1e11 is more than the limit of 10000000000"},
        {HEADER "a,0,,1,1,q,", "t.csv:2: duration_s: is empty"},
        {HEADER ",0,1,1,1,q,", "t.csv:2: name: is empty"},
        {HEADER "a,0,1,0,1,q,", "t.csv:2: pods: 0 is not a whole number of 1 or more"},
        {HEADER "a,0,1,1,0.5,q,", "t.csv:2: gpus_per_pod: 0.5 is not a whole number"},
        {HEADER "a,0,1,1,1,Q,",
         "t.csv:2: queue: there is no LocalQueue \"Q\" (did you mean \"q\"?)"},
        {HEADER "a,0,1,1,1,x/q,",
         "t.csv:2: queue: there is no LocalQueue \"q\" in the namespace \"x\""},
        {HEADER "a,0,1,5,1,1,q,60", "t.csv:2: the row has 8 cells, but the header has 7"},
        {HEADER "a,0,1,1,1,q,\n\"b,0,1,1,1,q,\nc,0,1,1,1,q,\n",
         "t.csv:3: a quotation mark is not closed"},
        {HEADER "caf\xE9,0,1,1,1,q,", "t.csv:2: name: the text is not UTF-8"},
        {"priority_class," HEADER "hihg,a,0,1,1,1,q,",
         "t.csv:2: priority_class: there is no WorkloadPriorityClass"},
        {"memory_per_pod," HEADER "lots,a,0,1,1,1,q,", "t.csv:2: memory_per_pod: "},
    };
    struct rig *rig = with_queue(state);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_int_equal(rig_read(rig, cases[index][0], 0), -1);
        assert_contains(rig->error.message, cases[index][1]);
    }
    const struct trace_source utf16 = {"t.csv", "\xFF\xFEn\0a\0", 6, 0};
    assert_int_equal(trace_read(&rig->trace, &utf16, &rig->setup, NULL, &rig->error), -1);
    assert_contains(rig->error.message, "save it as \"CSV UTF-8\"");
}

static void a_misspelt_optional_column_draws_a_warning(void **state)
{
    struct rig *rig = with_queue(state);
    const char *file =
        "name,submit_s,duration_s,pods,gpus_per_pod,queue,expectd_s\na,0,1,1,1,q,5\n";
    assert_succeeds(rig_read(rig, file, 0), &rig->error);
    assert_contains(tree_as_string(json_array_get(rig->findings.warnings, 0)),
                    "t.csv:1: the column \"expectd_s\" is ignored (is it expected_s?)");
}

static void the_optional_columns_reach_the_shape(void **state)
{
    struct rig *rig = with_queue(state);
    const char *file =
        "limit_s,priority_class,cpu_per_pod,memory_per_pod,gpu_resource,"
        "cluster_selector," HEADER "90,high,1.5,2Gi,amd.com/gpu,zone=a,a,0,1,3,2,q,\n";
    assert_succeeds(rig_read(rig, file, 0), &rig->error);
    const struct trace_shape *shape = &rig->trace.shapes[0];
    json_auto_t *requests = requests_encode(&shape->shape.demand.pod_sets[0].requests);
    assert_json(requests, "{'cpu': '1500m', 'memory': '2Gi', 'amd.com/gpu': '2'}");
    assert_string_equal(shape->shape.workload_priority_class, "high");
    assert_string_equal(shape->shape.cluster_selector, "zone=a");
    assert_int_equal(shape->gpus, 6);
    assert_int_equal(rig->trace.jobs[0].run.limit, 90000);
}

static void a_queue_needs_its_namespace_only_if_several_have_it(void **state)
{
    struct rig *rig = with_queue(state);
    for (const char *const *namespace = TREE_PATH("one", "two"); *namespace; namespace ++) {
        rig_add(rig, test_json("{'apiVersion': 'kueue.x-k8s.io/v1beta1', 'kind': 'LocalQueue', "
                               "'metadata': {'name': 'own', 'namespace': '%s'}, "
                               "'spec': {'clusterQueue': 'q'}}",
                               *namespace));
        int result = rig_read(rig, HEADER "a,0,1,1,1,own,\n", 0);
        assert_int_equal(result, text_equal(*namespace, "one") ? 0 : -1);
    }
    assert_contains(rig->error.message, "write NAMESPACE/own");
    assert_succeeds(rig_read(rig, "namespace," HEADER "two,a,0,1,1,1,own,\n", 0), &rig->error);
    assert_string_equal(rig->trace.shapes[0].shape.namespace, "two");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_way_to_save_a_sheet_gives_the_same_jobs),
        TEST(a_number_with_two_readings_needs_the_decimal_mark),
        TEST(an_error_names_the_line_the_column_and_the_cause),
        TEST(a_misspelt_optional_column_draws_a_warning),
        TEST(the_optional_columns_reach_the_shape),
        TEST(a_queue_needs_its_namespace_only_if_several_have_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
