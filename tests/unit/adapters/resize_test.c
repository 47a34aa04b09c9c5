/* Which pod sets can change size while they run, and what that does to a mirror. */
#include "adapters/resize.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "common/model/marks.h"
#include "tests/unit/adapters/fixtures.h"

#define ELASTIC(policy, worker, more)                                                              \
    "{'elasticPolicy':{" policy                                                                    \
    "},'pytorchReplicaSpecs':{'Worker':{'replicas':3,'template':" TEMPLATE("pytorch") worker       \
        "}}" more "}"
#define RANGE "'minReplicas':2,'maxReplicas':6"
#define GROUP(name, sizes) "{'groupName':'" name "'," sizes ",'template':" TEMPLATE("c") "}"
#define RAY(autoscales, groups)                                                                    \
    "{'enableInTreeAutoscaling':" #autoscales                                                      \
    ",'headGroupSpec':{'template':" TEMPLATE("c") "},'workerGroupSpecs':[" groups "]}"
#define TWO_GROUPS                                                                                 \
    RAY(true, GROUP("fixed", "'replicas':2,'minReplicas':2,'maxReplicas':2") "," GROUP(            \
                  "gpu", "'replicas':4,'minReplicas':1,'maxReplicas':8,'idleTimeoutSeconds':9"))

static json_t *shrinkable_job(void)
{
    json_t *job = fixture_valid("Job", "{'parallelism':4,'completions':4," JOB_TEMPLATE "}");
    tree_set_string(job, "2", "metadata", "annotations", "kueue.x-k8s.io/job-min-parallelism");
    return job;
}

/* Of its last pod set. Drops `job`. */
static int64_t growth_limit(json_t *job)
{
    json_auto_t *demand = fixture_demand(job, NULL);
    json_decref(job);
    const json_t *sets = tree_get(demand, "podSets");
    return tree_integer(json_array_get(sets, json_array_size(sets) - 1), 0, "growthLimit");
}

static void check_warning(const char *kind, const char *spec, const char *expected)
{
    json_auto_t *job = fixture_job(kind, spec);
    SCOPED(findings_release) struct findings findings = {0};
    struct error error;
    assert_succeeds(adapter_validate(adapter_of(job), job, &findings, &error), &error);
    if (expected)
        assert_contains(tree_as_string(json_array_get(findings.warnings, 0)), expected);
    else
        assert_null(findings.warnings);
}

/* The job's demand, with this count for the set that can be resized. */
static struct placement place(const json_t *job, int64_t count, int64_t generation)
{
    json_auto_t *demand = fixture_demand(job, NULL);
    TREE_EACH_ITEM (set, tree_get(demand, "podSets")) {
        if (!tree_get(set, "growthLimit"))
            continue;
        tree_set(set, json_true(), "resizable");
        tree_set(set, json_integer(count), "count");
    }
    tree_set(demand, json_integer(generation), "generation");
    return placement_decode(demand);
}

/* As a worker would have it. */
static json_t *start(const json_t *job, int64_t count)
{
    SCOPED(placement_release) struct placement placement = place(job, count, 0);
    struct error error;
    json_t *mirror = adapter_mirror(adapter_of(job), job, NULL, &placement, &fixture_stamp, &error);
    assert_succeeds(mirror ? 0 : -1, &error);
    tree_set_string(mirror, "m1", "metadata", "uid");
    tree_set(mirror, json_integer(1), "metadata", "generation");
    return mirror;
}

/* Resizes `*mirror` by its patch, which must agree with the copy and stamp the placement. */
static void resize(const json_t *job, json_t **mirror, int64_t count, const struct pod_list *pods)
{
    int64_t generation = adapter_resize_generation(*mirror) + 1;
    SCOPED(placement_release) struct placement placement = place(job, count, generation);
    const struct adapter *adapter = adapter_of(*mirror);
    struct error error;
    json_auto_t *old = *mirror;
    json_auto_t *copy = adapter_resize(adapter, old, &placement, pods, &error);
    json_auto_t *patch = adapter_resize_patch(adapter, old, &placement, pods, &error);
    assert_succeeds(patch ? 0 : -1, &error);
    *mirror = patch_json(old, patch, &error);
    assert_succeeds(*mirror ? 0 : -1, &error);
    assert_true(json_equal(*mirror, copy));
    assert_int_equal(adapter_resize_generation(*mirror), generation);
    json_auto_t *encoded = placement_encode(&placement);
    SCOPED_FREE char *text = tree_dump(encoded);
    assert_string_equal(tree_string(*mirror, "metadata", "annotations", ANNOTATION_PLACEMENT),
                        text);
    json_auto_t *repeated = adapter_resize(adapter, *mirror, &placement, pods, &error);
    assert_true(json_equal(repeated, *mirror));
}

static void a_job_changes_its_parallelism_and_keeps_its_work(void **state)
{
    (void)state;
    json_auto_t *job = shrinkable_job();
    assert_int_equal(growth_limit(json_incref(job)), 4);
    json_auto_t *mirror = start(job, 3);
    json_auto_t *expected = json_deep_copy(tree_get(mirror, "spec"));
    for (int64_t count = 4; count >= 2; count -= 2) {
        resize(job, &mirror, count, NULL);
        tree_set(expected, json_integer(count), "parallelism");
        assert_true(json_equal(tree_get(mirror, "spec"), expected));
    }
    assert_json(tree_get(mirror, "spec", "completions"), "4");

    tree_set_string(job, "true", "metadata", "annotations",
                    "kueue.x-k8s.io/job-completions-equal-parallelism");
    assert_int_equal(growth_limit(json_incref(job)), 0);
    assert_int_equal(growth_limit(fixture_sample("Job")), 0);
}

static void a_patch_fits_only_the_object_that_it_was_made_for(void **state)
{
    (void)state;
    json_auto_t *job = shrinkable_job();
    json_auto_t *mirror = start(job, 4);
    SCOPED(placement_release) struct placement placement = place(job, 2, 1);
    struct error error;
    json_auto_t *patch = adapter_resize_patch(adapter_of(job), mirror, &placement, NULL, &error);
    const char *const changes[] = {"{'status':{'active':4},'metadata':{'resourceVersion':'9'}}",
                                   "{'metadata':{'uid':'m2'}}", "{'metadata':{'generation':2}}"};
    for (size_t index = 0; index < COUNT_OF(changes); index++) {
        json_auto_t *change = test_json("%s", changes[index]);
        json_auto_t *changed = patch_merge(mirror, change);
        json_auto_t *patched = patch_json(changed, patch, &error);
        assert_int_equal(patched != NULL, index == 0);
    }
}

static void check_refusal(const json_t *mirror, const char *encoded, const char *expected)
{
    json_auto_t *parsed = test_json("{'podSets':[{'resizable':true,%s}]}", encoded);
    SCOPED(placement_release) struct placement placement = placement_decode(parsed);
    struct error error;
    assert_null(adapter_resize_patch(adapter_of(mirror), mirror, &placement, NULL, &error));
    assert_int_equal(error.kind, ERROR_INVALID);
    assert_contains(error.message, expected);
}

static void what_cannot_be_resized_is_refused(void **state)
{
    (void)state;
    json_auto_t *job = fixture_sample("Job");
    check_refusal(job, "'name':'other','count':1", "no pod set other");
    check_refusal(job, "'name':'main','count':100001", "cannot run with 100001 pods");
    json_auto_t *cluster = fixture_sample("RayCluster");
    check_refusal(cluster, "'name':'head','count':2", "no pod set head");
    json_auto_t *job_set = fixture_sample("JobSet");
    check_refusal(job_set, "'name':'w','count':1", "a JobSet cannot be resized");
    json_auto_t *tf_job = fixture_sample("TFJob");
    check_refusal(tf_job, "'name':'worker','count':1", "a TFJob cannot be resized");
}

static void a_pytorch_job_is_resizable_only_if_it_outlives_a_worker(void **state)
{
    (void)state;
    const struct {
        const char *spec;
        int64_t limit;
        const char *warning;
    } cases[] = {
        {ELASTIC(RANGE, "", ""), 6, NULL},
        {ELASTIC("'minReplicas':1,'maxReplicas':2", "", ""), 3, NULL},
        {ELASTIC("'minReplicas':1,'maxReplicas':2000000000", "", ""), 100000, NULL},
        {ELASTIC("", "", ""), 0, NULL},
        {ELASTIC(RANGE ",'maxRestarts':9", "", ",'runPolicy':{'backoffLimit':3}"), 6, NULL},
        {ELASTIC(RANGE, "", ",'runPolicy':{'backoffLimit':3}"), 0, "backoffLimit"},
        {ELASTIC(RANGE ",'maxRestarts':9", "", ",'runPolicy':{'backoffLimit':0}"), 0,
         "backoffLimit"},
        {ELASTIC(RANGE, ",'restartPolicy':'Never'", ""), 0, "restartPolicy"},
        {ELASTIC(RANGE, ",'restartPolicy':'ExitCode'", ""), 0, "restartPolicy"},
        {ELASTIC(RANGE ",'standalone':true", "", ""), 0, "standalone"},
        {ELASTIC(RANGE ",'rdzvBackend':'static'", "", ""), 0, "static"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_int_equal(growth_limit(fixture_valid("PyTorchJob", cases[index].spec)),
                         cases[index].limit);
        check_warning("PyTorchJob", cases[index].spec, cases[index].warning);
    }
}

static void a_pytorch_jobs_rendezvous_takes_in_every_size_that_it_may_get(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "PyTorchJob",
        ELASTIC(RANGE, "", ",'runPolicy':{'schedulingPolicy':{'minResources':{'cpu':3}}}"));
    json_auto_t *mirror = start(job, 3);
    resize(job, &mirror, 6, NULL);
    assert_json(path_get(mirror, "spec.pytorchReplicaSpecs.Worker.replicas"), "6");
    resize(job, &mirror, 2, NULL);
    assert_json(path_get(mirror, "spec.pytorchReplicaSpecs.Worker.replicas"), "2");
    assert_json(path_get(mirror, "spec.elasticPolicy"), "{" RANGE "}");
    assert_null(path_get(mirror, "spec.runPolicy.schedulingPolicy.minResources"));

    /* A restored manager makes the mirror of an attempt that has grown. */
    json_auto_t *adopted = start(job, 6);
    assert_json(path_get(adopted, "spec.pytorchReplicaSpecs.Worker.replicas"), "6");
    struct error error;
    assert_null(fixture_try_mirror(job, NULL, "{'podSets':[{'name':'worker','count':7}]}", &error));

    json_auto_t *fixed =
        fixture_valid("PyTorchJob", ELASTIC(RANGE, ",'restartPolicy':'Never'", ""));
    json_auto_t *bounded = fixture_mirror(fixed, NULL, "{}");
    assert_json(path_get(bounded, "spec.elasticPolicy"), "{'minReplicas':2,'maxReplicas':3}");
}

static json_t *group_of(const json_t *mirror, const char *name)
{
    const json_t *spec = path_get(mirror, "spec.rayClusterSpec");
    return tree_find(tree_get(spec ? spec : tree_get(mirror, "spec"), "workerGroupSpecs"),
                     "groupName", name);
}

static void check_group(const json_t *mirror, const char *name, const char *expected)
{
    const json_t *group = group_of(mirror, name);
    SCOPED_FREE char *text = text_format("%d<=%d<=%d", (int)tree_integer(group, -1, "minReplicas"),
                                         (int)tree_integer(group, -1, "replicas"),
                                         (int)tree_integer(group, -1, "maxReplicas"));
    assert_string_equal(text, expected);
}

static void an_autoscaling_ray_group_asks_for_its_replicas_and_may_grow(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid(
        "RayCluster",
        RAY(true, GROUP("a", "'maxReplicas':4") "," GROUP("b", "'replicas':2,'maxReplicas':3")));
    json_auto_t *demand = fixture_demand(job, NULL);
    assert_true(tree_is_true(demand, "elastic"));
    assert_json(json_array_get(tree_get(demand, "podSets"), 1),
                "{'name':'a','count':0,'minCount':0,'growthLimit':4,'scalesItself':true,'requests':"
                "{'cpu':'1'}}");
    assert_json(json_array_get(tree_get(demand, "podSets"), 2),
                "{'name':'b','count':2,'minCount':0,'shrinkLimit':1,'growthLimit':3,'scalesItself':"
                "true,'requests':{'cpu':'1'}}");

    const struct {
        const char *spec;
        int64_t limit;
        const char *warning;
    } cases[] = {
        {RAY(true, GROUP("a", "'replicas':1") "," GROUP("b", "'replicas':2")), 50000, NULL},
        {RAY(false, GROUP("a", "'maxReplicas':4")), 0, NULL},
        {RAY(true, GROUP("a", "'maxReplicas':4,'suspend':true")), 0, NULL},
        {RAY(true, GROUP("a", "'maxReplicas':4,'minReplicas':4")), 0, NULL},
        {RAY(true, GROUP("a", "'maxReplicas':4,'numOfHosts':2")), 0, "numOfHosts"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_int_equal(growth_limit(fixture_valid("RayCluster", cases[index].spec)),
                         cases[index].limit);
        check_warning("RayCluster", cases[index].spec, cases[index].warning);
    }
}

static void a_ray_groups_count_is_its_autoscalers_ceiling(void **state)
{
    (void)state;
    json_auto_t *job = fixture_valid("RayCluster", TWO_GROUPS);
    json_auto_t *mirror = start(job, 3);
    check_group(mirror, "gpu", "1<=3<=3");
    assert_json(tree_get(group_of(mirror, "gpu"), "idleTimeoutSeconds"), "9");
    resize(job, &mirror, 8, NULL);
    check_group(mirror, "gpu", "1<=3<=8");
    resize(job, &mirror, 1, NULL);
    check_group(mirror, "gpu", "1<=1<=1");
    resize(job, &mirror, 2, NULL);
    check_group(mirror, "gpu", "1<=1<=2");
    check_group(mirror, "fixed", "2<=2<=2");

    /* As for a job that was sized by a release in which no group could scale. */
    json_auto_t *rigid =
        fixture_mirror(job, NULL, "{'podSets':[{'name':'gpu','count':4,'minCount':4}]}");
    check_group(rigid, "gpu", "4<=4<=4");
}

static struct pod_list ray_pods(void)
{
    const struct {
        const char *name, *pod_set, *node;
        int64_t created_at;
        enum pod_phase phase;
    } rows[] = {
        {"old", "gpu", "n", 1, POD_RUNNING},      {"new", "gpu", "n", 9, POD_RUNNING},
        {"middle", "gpu", "n", 5, POD_RUNNING},   {"starting", "gpu", "n", 3, POD_PENDING},
        {"waiting", "gpu", NULL, 2, POD_PENDING}, {"idle", "gpu", "n", 0, POD_RUNNING},
        {"ending", "gpu", "n", 0, POD_RUNNING},   {"ended", "gpu", "n", 0, POD_FAILED},
        {"other", "fixed", NULL, 0, POD_PENDING},
    };
    struct pod_list pods = {.items = memory_allocate_array(COUNT_OF(rows), sizeof *pods.items),
                            .count = COUNT_OF(rows)};
    for (size_t index = 0; index < pods.count; index++)
        pods.items[index] =
            (struct pod_status){.name = text_copy(rows[index].name),
                                .pod_set = text_copy(rows[index].pod_set),
                                .node = text_copy(rows[index].node),
                                .created_at = rows[index].created_at,
                                .phase = rows[index].phase,
                                .terminating = text_equal(rows[index].name, "ending")};
    return pods;
}

static void a_ray_jobs_cluster_is_told_which_workers_to_lose(void **state)
{
    (void)state;
    SCOPED(pod_list_release) struct pod_list pods = ray_pods();
    json_auto_t *job =
        fixture_valid("RayJob", "{'submissionMode':'HTTPMode','rayClusterSpec':" TWO_GROUPS "}");
    const struct adapter *adapter = adapter_of(job);
    json_auto_t *mirror = start(job, 6);
    json_auto_t *child =
        json_pack("{s:s, s:s, s:o, s:o}", "apiVersion", "ray.io/v1", "kind", "RayCluster",
                  "metadata", json_deep_copy(tree_get(mirror, "metadata")), "spec",
                  json_deep_copy(tree_get(mirror, "spec", "rayClusterSpec")));
    assert_true(adapter_resizes_child(adapter));
    assert_false(adapter_resizes_child(adapter_of(child)));
    assert_null(adapter_resized_child(adapter, mirror));
    tree_set_string(mirror, "train-x", "status", "rayClusterName");
    json_auto_t *place = adapter_resized_child(adapter, mirror);
    assert_json(place, "{'apiVersion':'ray.io/v1','plural':'rayclusters','name':'train-x'}");

    resize(job, &mirror, 2, &pods);
    check_group(mirror, "gpu", "1<=2<=2");
    assert_null(tree_get(group_of(mirror, "gpu"), "scaleStrategy"));
    /* The autoscaler has already chosen one. */
    tree_set(group_of(child, "gpu"), test_json("['idle']"), "scaleStrategy", "workersToDelete");
    resize(job, &child, 2, &pods);
    check_group(child, "gpu", "1<=2<=2");
    assert_json(tree_get(group_of(child, "gpu"), "scaleStrategy", "workersToDelete"),
                "['idle','waiting','starting','new']");
}

/* Of a set "w" that is charged for so many pods. The result has a word for each: its node or "-",
 * after "!" if it frees nothing, or "$" if it frees only room. */
static void check_order(const char *api_version, const char *kind, int64_t count, int64_t leaving,
                        const char *encoded, const char *expected)
{
    json_auto_t *list = test_json("[%s]", encoded);
    SCOPED(pod_list_release) struct pod_list pods = pod_list_decode(list);
    char name[] = "w";
    const struct pod_set_placement set = {.name = name, .count = count, .leaving = leaving};
    struct dismissal_order order =
        adapter_dismissal_order(adapter_find(api_version, kind), &set, &pods);
    SCOPED(buffer_release) struct buffer text = {0};
    for (size_t index = 0; index < order.count; index++) {
        const struct dismissal *item = &order.items[index];
        buffer_format(&text, "%s%s%s", index ? " " : "",
                      item->keeps_room    ? "!"
                      : item->keeps_quota ? "$"
                                          : "",
                      item->node ? item->node : "-");
    }
    free(order.items);
    assert_string_equal(buffer_text(&text), expected);
}

#define POD(name, node, more)                                                                      \
    "{'name':'" name "','podSet':'w','phase':'Running','node':'" node "'" more "}"
#define STRANDED ",'nodeProblem':'NodeNotReady'"
#define ENDING ",'terminating':true"

static void numbered_pods_go_from_the_highest(void **state)
{
    (void)state;
    const char *pods = POD("j-w-10", "k", STRANDED) "," POD("j-w-0", "a", "") "," POD(
        "j-w-2", "c", STRANDED) "," POD("j-w-3", "d", "");
    check_order("kubeflow.org/v1", "PyTorchJob", 4, 2, pods, "!k - d !c - a");
    check_order("batch/v1", "Job", 4, 1, pods, "!k d !c - a");
    check_order("kubeflow.org/v1", "PyTorchJob", 2, 0, "", "");
    json_auto_t *list = test_json("[%s]", pods);
    SCOPED(pod_list_release) struct pod_list decoded = pod_list_decode(list);
    char name[] = "w";
    assert_int_equal(
        adapter_count_leavers(&(struct pod_set_placement){.name = name, .count = 3}, &decoded), 2);
}

static void other_pods_go_after_those_that_are_ending_or_absent(void **state)
{
    (void)state;
    const char *pods = POD("j-x", "a", "") "," POD("j-y", "b", STRANDED ENDING) "," POD(
        "j-z", "c", "") "," POD("j-q", "d", ENDING);
    check_order("ray.io/v1", "RayCluster", 4, 1, pods, "d !b - c a");
    check_order("ray.io/v1", "RayJob", 2, 1, pods, "$d c a");
}

static void a_jobs_pods_go_as_its_controller_chooses(void **state)
{
    (void)state;
    static const struct {
        const char *node;
        enum pod_phase phase;
        int started; /* in seconds */
        bool unready;
        int restarts;
    } rows[] = {
        {"old", POD_RUNNING, 10, false, 9},    {"unready", POD_RUNNING, 5, true, 0},
        {NULL, POD_PENDING, 0, false, 0},      {"new", POD_RUNNING, 90, false, 0},
        {"pending", POD_PENDING, 0, false, 0}, {"crashing", POD_RUNNING, 1, true, 3},
        {"a", POD_RUNNING, 51, false, 0},      {"a", POD_RUNNING, 51, false, 0},
        {"b", POD_RUNNING, 50, false, 0},      {"b", POD_RUNNING, 50, false, 0},
        {"b", POD_RUNNING, 50, false, 0},
    };
    SCOPED(pod_list_release) struct pod_list pods = {0};
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        struct pod_status *pod =
            pod_list_add(&pods, (struct pod_status){.name = text_format("j-x%zu", index),
                                                    .pod_set = text_copy("w"),
                                                    .node = text_copy(rows[index].node),
                                                    .phase = rows[index].phase,
                                                    .restarts = rows[index].restarts});
        struct container_status *container = pod_status_add_container(pod, "c", false);
        container->unready = rows[index].unready;
        container->run = memory_allocate(sizeof *container->run);
        container->run->started_at = rows[index].started * CLOCK_SECOND;
    }
    json_auto_t *encoded = pod_list_encode(&pods);
    SCOPED_FREE char *text = tree_dump(encoded);
    text[strlen(text) - 1] = '\0';
    /* Its choice among the pods on a and b is unknown, so neither is counted on to empty early. */
    check_order("batch/v1", "Job", 11, 0, text + 1, "- pending crashing unready new b b a b a old");
    check_order("batch/v1", "Job", 2, 0, POD("j-x", "a", STRANDED) "," POD("j-y", "b", ""), "!a b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_changes_its_parallelism_and_keeps_its_work),
        cmocka_unit_test(a_patch_fits_only_the_object_that_it_was_made_for),
        cmocka_unit_test(what_cannot_be_resized_is_refused),
        cmocka_unit_test(a_pytorch_job_is_resizable_only_if_it_outlives_a_worker),
        cmocka_unit_test(a_pytorch_jobs_rendezvous_takes_in_every_size_that_it_may_get),
        cmocka_unit_test(an_autoscaling_ray_group_asks_for_its_replicas_and_may_grow),
        cmocka_unit_test(a_ray_groups_count_is_its_autoscalers_ceiling),
        cmocka_unit_test(a_ray_jobs_cluster_is_told_which_workers_to_lose),
        cmocka_unit_test(numbered_pods_go_from_the_highest),
        cmocka_unit_test(other_pods_go_after_those_that_are_ending_or_absent),
        cmocka_unit_test(a_jobs_pods_go_as_its_controller_chooses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
