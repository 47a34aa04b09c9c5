/* The node affinity with which a mirror's pods follow the placement. */
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"
#include "tests/unit/adapters/fixtures.h"

#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define LIKES(hosts)                                                                               \
    "{'weight':100,'preference':{'matchExpressions':[{'key':'kubernetes.io/hostname',"             \
    "'operator':'In','values':[" hosts "]}]}}"
#define NOT(node) "{'key':'metadata.name','operator':'NotIn','values':['" node "']}"
#define JOB_WITH(more) "{'template':" TEMPLATE_WITH("c", ",'restartPolicy':'Never'" more) "}"

/* Every pod set prefers `hosts`. Takes over both lists. */
static json_t *steer(const json_t *job, const json_t *related, json_t *hosts, json_t *barred)
{
    json_auto_t *before = json_deep_copy(job);
    json_auto_t *demand = fixture_demand(job, related);
    SCOPED(placement_release) struct placement placement = placement_decode(demand);
    placement.steering = (struct steering){json_object(), barred};
    for (size_t index = 0; index < placement.pod_set_count; index++)
        tree_set(placement.steering.preferred, json_incref(hosts), placement.pod_sets[index].name);
    json_decref(hosts);
    struct error error;
    json_t *mirror =
        adapter_mirror(adapter_of(job), job, related, &placement, &fixture_stamp, &error);
    assert_succeeds(mirror ? 0 : -1, &error);
    assert_true(json_equal(job, before));
    return mirror;
}

static void check_affinity(const json_t *mirror, const char *expected)
{
    json_auto_t *sets = served_pods_templates(adapter_of(mirror), mirror, NULL);
    assert_true(json_array_size(sets) > 0);
    TREE_EACH_ITEM (set, sets) {
        const json_t *affinity = tree_get(set, "template", "spec", "affinity");
        if (expected)
            assert_json(affinity, expected);
        else
            assert_null(affinity);
    }
}

static json_t *many_names(int count)
{
    json_t *names = json_array();
    for (int index = 0; index < count; index++)
        json_array_append_new(names, json_sprintf("a-node-with-quite-a-long-name-%d", index));
    return names;
}

static void the_pods_of_every_kind_are_steered(void **state)
{
    (void)state;
    json_auto_t *definition = fixture_definition();
    struct error error;
    assert_non_null(adapter_register(definition, &error));
    json_auto_t *related = fixture_runtimes(true);
    for (size_t index = 0; index < adapter_count(); index++) {
        const char *kind = adapter_kind(adapter_at(index))->kind;
        json_auto_t *job = fixture_sample(kind);
        json_auto_t *plain = steer(job, related, json_array(), NULL);
        check_affinity(plain, NULL);
        /* Knative refuses affinity unless it has been set up to allow it. */
        if (text_equal(kind, "Service")) {
            json_auto_t *spared = steer(job, related, test_json("['h1']"), test_json("['n1']"));
            check_affinity(spared, NULL);
            tree_set(job, test_json("{'nodeAffinity':{}}"), "spec", "template", "spec", "affinity");
        }
        json_auto_t *mirror =
            steer(job, related, test_json("['h1','h2']"), test_json("['n1','n2']"));
        check_affinity(mirror,
                       "{'nodeAffinity':{'" PREFERRED
                       "':[" LIKES("'h1','h2'") "],'" REQUIRED
                                                "':{'nodeSelectorTerms':[{'matchFields':[" NOT(
                                                    "n1") "," NOT("n2") "]}]}}}");
    }
}

#define ZONE "'matchExpressions':[{'key':'zone','operator':'Exists'}]"
#define NAMED "{'key':'metadata.name','operator':'In','values':['n9']}"
#define OWN_LIKING "{'weight':5,'preference':{" ZONE "}}"
#define AFFINITY(likings, terms)                                                                   \
    "{'podAffinity':{},'nodeAffinity':{'" PREFERRED "':[" likings "],'" REQUIRED                   \
    "':{'nodeSelectorTerms':[" terms "]}}}"

static void the_jobs_own_affinity_holds_and_admits_no_more_nodes(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "Job",
        JOB_WITH(",'affinity':" AFFINITY(OWN_LIKING, "{" ZONE "},{},{'matchFields':[" NAMED "]}")));
    json_auto_t *mirror = steer(job, NULL, test_json("['h1']"), test_json("['n1']"));
    check_affinity(mirror, AFFINITY(OWN_LIKING "," LIKES("'h1'"),
                                    "{" ZONE ",'matchFields':[" NOT(
                                        "n1") "]},{},{'matchFields':[" NAMED "," NOT("n1") "]}"));

    json_auto_t *pinned = fixture_valid("Job", JOB_WITH(",'nodeName':'n1'"));
    json_auto_t *unsteered = steer(pinned, NULL, test_json("['h1']"), test_json("['n1']"));
    check_affinity(unsteered, NULL);
}

static void each_pod_set_prefers_its_own_nodes(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("PyTorchJob");
    SCOPED(placement_release)
    struct placement placement = {.steering.preferred = test_json("{'worker':['h2']}")};
    struct error error;
    json_auto_t *mirror =
        adapter_mirror(adapter_of(job), job, NULL, &placement, &fixture_stamp, &error);
    assert_null(path_get(mirror, "spec.pytorchReplicaSpecs.Master.template.spec.affinity"));
    assert_json(path_get(mirror, "spec.pytorchReplicaSpecs.Worker.template.spec.affinity"),
                "{'nodeAffinity':{'" PREFERRED "':[" LIKES("'h2'") "]}}");
}

static void a_name_that_a_cluster_would_refuse_is_left_out(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("Job");
    json_auto_t *mirror =
        steer(job, NULL, test_json("['no good','',7,'h1']"), test_json("['No_Good',null]"));
    check_affinity(mirror, "{'nodeAffinity':{'" PREFERRED "':[" LIKES("'h1'") "]}}");
}

static void long_lists_lose_their_ends(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("PyTorchJob");
    tree_set(path_get(job, "spec.pytorchReplicaSpecs.Worker.template.spec"),
             test_json(AFFINITY("", "{" ZONE "},{" ZONE "},{" ZONE "}")), "affinity");
    json_auto_t *mirror = steer(job, NULL, many_names(5000), many_names(5000));
    SCOPED_FREE char *text = tree_dump(mirror);
    assert_in_range(strlen(text), 90 * 1024, 100 * 1024);
    assert_contains(text, "\"In\",\"values\":[\"a-node-with-quite-a-long-name-0\",");
    assert_contains(text, "\"NotIn\",\"values\":[\"a-node-with-quite-a-long-name-0\"]");
}

static void a_runtime_with_no_room_for_steering_runs_without(void **state)
{
    (void)state;
    json_auto_t *related = fixture_runtimes(false);
    json_auto_t *job = fixture_sample("TrainJob");
    tree_set(job, json_pack("[o]", json_sprintf("%*s", 150 * 1024, "")), "spec", "trainer", "args");
    json_auto_t *mirror = steer(job, related, many_names(5000), many_names(5000));
    check_affinity(mirror, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pods_of_every_kind_are_steered),
        cmocka_unit_test(the_jobs_own_affinity_holds_and_admits_no_more_nodes),
        cmocka_unit_test(each_pod_set_prefers_its_own_nodes),
        cmocka_unit_test(a_name_that_a_cluster_would_refuse_is_left_out),
        cmocka_unit_test(long_lists_lose_their_ends),
        cmocka_unit_test(a_runtime_with_no_room_for_steering_runs_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
