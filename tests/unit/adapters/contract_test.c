/* What adapter.h promises, for every kind. */
#include <string.h>

#include "adapters/comparison.h"
#include "adapters/kind.h"
#include "adapters/submit.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "common/kube/amounts.h"
#include "common/model/marks.h"
#include "tests/unit/adapters/fixtures.h"
#include "tests/unit/adapters/round_trip.h"

typedef void kind_check(const struct adapter *adapter, json_t *job, const json_t *related);

static void for_every_kind(kind_check *check)
{
    json_auto_t *definition = fixture_definition();
    struct error error;
    assert_non_null(adapter_register(definition, &error));
    json_auto_t *related = fixture_runtimes(false);
    for (size_t index = 0; index < adapter_count(); index++) {
        const struct adapter *adapter = adapter_at(index);
        print_message("%s\n", adapter_kind(adapter)->kind);
        json_auto_t *job = fixture_sample(adapter_kind(adapter)->kind);
        assert_ptr_equal(adapter_of(job), adapter);
        check(adapter, job, related);
    }
}

static int64_t total_of(const json_t *job, const json_t *related, const char *resource)
{
    json_auto_t *demand = fixture_demand(job, related);
    json_auto_t *total = json_object();
    TREE_EACH_ITEM (set, tree_get(demand, "podSets"))
        amounts_add(total, tree_get(set, "requests"), tree_integer(set, 0, "count"));
    return amounts_get(total, resource);
}

static void check_validation(const struct adapter *adapter, json_t *job, const json_t *related)
{
    json_auto_t *before = json_deep_copy(job);
    SCOPED(findings_release) struct findings findings = {0};
    struct error error;
    assert_succeeds(adapter_validate(adapter, job, &findings, &error), &error);
    assert_null(findings.unknown_fields);
    assert_null(findings.warnings);
    assert_int_equal(total_of(job, related, "cpu"), 3000);
    assert_true(json_equal(job, before));
    tree_set_string(job, "Not_A_Name", "metadata", "name");
    fixture_refuse(json_incref(job), related, "metadata.name");
    tree_remove(before, "spec");
    fixture_refuse(json_incref(before), related, "spec");
}

static void validation_is_stable_and_every_pod_is_charged(void **state)
{
    (void)state;
    for_every_kind(check_validation);
}

static void check_mirror(const struct adapter *adapter, json_t *job, const json_t *related)
{
    json_auto_t *metadata =
        test_json("{'resourceVersion':'7','ownerReferences':[{}],'finalizers':['a/b'],"
                  "'labels':{'team':'a','" LABEL_QUEUE "':'q'},'annotations':{'" ANNOTATION_STATE
                  "':'Placed','note':'n'}}");
    json_object_update(tree_get(job, "metadata"), metadata);
    adapter_set_suspended(adapter, job, true);
    adapter_set_managed_by(adapter, job, MANAGED_BY);
    assert_string_equal(adapter_managed_by(adapter, job),
                        adapter_has_managed_by(adapter) ? MANAGED_BY : "");
    fixture_translate(job, (struct adapter_view){.state = JOB_PENDING});
    json_auto_t *before = json_deep_copy(job);

    json_auto_t *placement = fixture_demand(job, related);
    TREE_EACH_ITEM (set, tree_get(placement, "podSets")) {
        tree_set_string(set, "cheap", "nodeSelector", "flavor");
        tree_set(set, test_json("[{'key':'flavor'}]"), "tolerations");
    }
    SCOPED(placement_release) struct placement placed = placement_decode(placement);
    json_auto_t *encoded = placement_encode(&placed);
    SCOPED_FREE char *text = tree_dump(encoded);
    json_auto_t *mirror = fixture_mirror(job, related, text);
    assert_true(json_equal(job, before));
    assert_false(adapter_is_suspended(adapter, mirror));
    assert_string_equal(adapter_managed_by(adapter, mirror), "");
    assert_null(tree_get(mirror, "status"));
    assert_int_equal(json_object_size(tree_get(mirror, "metadata")), 4);
    assert_json(tree_get(mirror, "metadata", "labels"),
                "{'team':'a','" LABEL_ATTEMPT "':'a1b2','" LABEL_ORIGIN_UID "':'u1','" LABEL_MANAGER
                "':'m1'}");
    const json_t *annotations = tree_get(mirror, "metadata", "annotations");
    assert_null(tree_get(annotations, ANNOTATION_STATE));
    assert_string_equal(tree_string(annotations, "note"), "n");
    assert_string_equal(tree_string(annotations, ANNOTATION_ATTEMPT_NUMBER), "2");
    assert_string_equal(tree_string(annotations, ANNOTATION_PLACEMENT), text);

    struct error error;
    assert_succeeds(adapter_validate(adapter, mirror, NULL, &error), &error);
    assert_int_equal(total_of(mirror, NULL, "cpu"), 3000);
    json_auto_t *demand = fixture_demand(mirror, NULL);
    TREE_EACH_ITEM (set, tree_get(demand, "podSets")) {
        assert_string_equal(tree_string(set, "nodeSelector", "flavor"), "cheap");
        assert_non_null(tree_find(tree_get(set, "tolerations"), "key", "flavor"));
    }
    SCOPED_FREE char *whole = tree_dump(mirror);
    assert_contains(whole, LABEL_POD_SET);
    assert_contains(whole, VARIABLE_ATTEMPT);
    assert_null(strstr(whole, "ttlSecondsAfterFinished"));
}

static void a_mirror_is_stamped_confined_and_as_large_as_the_charge(void **state)
{
    (void)state;
    for_every_kind(check_mirror);
}

static void check_same_job(const json_t *sent, const json_t *related)
{
    const struct adapter *adapter = adapter_of(sent);
    json_auto_t *returned = round_trip(sent);
    assert_false(json_equal(returned, sent));
    assert_true(comparison_same_spec(adapter, returned, sent));
    SCOPED(findings_release) struct findings findings = {0};
    struct error error;
    assert_succeeds(adapter_validate(adapter, returned, &findings, &error), &error);
    assert_succeeds(adapter_check_runnable(adapter, returned, &error), &error);
    assert_null(findings.unknown_fields);
    assert_true(comparison_same_spec(adapter, returned, sent));
    json_auto_t *asked = fixture_demand(sent, related);
    json_auto_t *asked_again = fixture_demand(returned, related);
    assert_true(json_equal(asked, asked_again));

    assert_succeeds(
        submit_apply_flags(adapter, returned, &(struct submit_flags){.memory = "2G"}, &error),
        &error);
    assert_false(comparison_same_spec(adapter, returned, sent));
}

static void check_round_trip(const struct adapter *adapter, json_t *job, const json_t *related)
{
    round_trip_make_awkward(job);
    struct error error;
    assert_succeeds(adapter_validate(adapter, job, NULL, &error), &error);
    assert_int_equal(total_of(job, related, "cpu"), 1500);
    assert_int_equal(total_of(job, related, "nvidia.com/gpu"), 3);
    check_same_job(job, related);
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    check_same_job(mirror, NULL);
}

static void an_awkward_job_and_its_mirror_survive_a_typed_round_trip(void **state)
{
    (void)state;
    for_every_kind(check_round_trip);
}

static void check_no_pod_is_shown(const json_t *value)
{
    TREE_EACH_ITEM (item, value)
        check_no_pod_is_shown(item);
    TREE_EACH_MEMBER (key, member, value) {
        if (text_equal(key, "active") || text_starts_with(key, "ready"))
            assert_int_equal(tree_as_integer(member, 0), 0);
        check_no_pod_is_shown(member);
    }
}

static void check_life(const struct adapter *adapter, json_t *job, const json_t *related)
{
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    assert_int_equal(adapter_observe(adapter, mirror).state, JOB_PLACED);
    json_auto_t *running = adapter_simulate_status(adapter, mirror, JOB_RUNNING, 0, CLOCK_HOUR);
    json_auto_t *failed = adapter_simulate_status(adapter, mirror, JOB_FAILED, 0, CLOCK_HOUR);
    json_auto_t *succeeded = adapter_simulate_status(adapter, mirror, JOB_SUCCEEDED, 0, CLOCK_HOUR);
    const struct adapter_view life[] = {
        {.state = JOB_PENDING},
        {.state = JOB_PLACED},
        {JOB_RUNNING, .remote = running},
        /* A failure that Ferry's own stop caused must not reach the origin. */
        {JOB_STOPPING, failed, .reason = "Preempted", .message = "for another job"},
        {JOB_HELD, .remote = running},
        {.state = JOB_PLACED},
        {JOB_RUNNING, .remote = running},
    };
    for (size_t index = 0; index < COUNT_OF(life); index++) {
        struct adapter_view view = life[index];
        view.now = (int64_t)index * CLOCK_DAY;
        fixture_translate(job, view);
        assert_false(job_state_is_finished(adapter_observe(adapter, job).state));
        if (view.state == JOB_RUNNING)
            assert_int_equal(adapter_observe(adapter, job).state, JOB_RUNNING);
        if (job_state_is_waiting(view.state))
            check_no_pod_is_shown(tree_get(job, "status"));
    }
    const struct adapter_view ends[] = {
        {JOB_SUCCEEDED, .remote = succeeded},
        {JOB_FAILED, .remote = failed},
        {JOB_FAILED, running, .reason = "OutOfTime", .message = "too slow"},
        {JOB_FAILED, .reason = "Invalid", .message = "refused everywhere"},
    };
    for (size_t index = 0; index < COUNT_OF(ends); index++) {
        json_auto_t *origin = json_deep_copy(job);
        fixture_translate(origin, ends[index]);
        check_no_pod_is_shown(tree_get(origin, "status"));
        struct adapter_observation seen = adapter_observe(adapter, origin);
        assert_int_equal(seen.state, adapter_ends(adapter) ? ends[index].state : JOB_PLACED);
        if (adapter_ends(adapter) && ends[index].message)
            assert_string_equal(seen.message, ends[index].message);
    }
}

static void a_status_follows_the_verdict_through_an_eviction(void **state)
{
    (void)state;
    for_every_kind(check_life);
}

static void check_stands_in(const struct adapter *adapter, const json_t *outline, const json_t *job)
{
    assert_ptr_equal(adapter_of(outline), adapter);
    assert_int_equal(adapter_is_suspended(adapter, outline), adapter_is_suspended(adapter, job));
    assert_int_equal(adapter_ttl_seconds(adapter, outline), adapter_ttl_seconds(adapter, job));
    assert_true(tree_equal(tree_get(outline, "status"), tree_get(job, "status")));
}

static void show_view(json_t *origin, struct adapter_view view)
{
    fixture_translate(origin, view);
    adapter_set_suspended(adapter_of(origin), origin, job_state_is_waiting(view.state));
    tree_set_string(origin, job_state_name(view.state), "metadata", "annotations",
                    ANNOTATION_STATE);
}

static void check_outline(const struct adapter *adapter, json_t *job, const json_t *related)
{
    json_auto_t *metadata = test_json(
        "{'name':'train','namespace':'ml','uid':'u1','labels':{'team':'a'},'generation':4,"
        "'creationTimestamp':'2026-01-01T00:00:00Z','annotations':{'" ANNOTATION_STATE
        "':'Held','" ANNOTATION_MESSAGE "':'m','" ANNOTATION_CLUSTER
        "':'c','" ANNOTATION_STALE_SINCE "':'s','" ANNOTATION_FINISHED_AT "':'f'}}");
    tree_set(job, json_deep_copy(metadata), "metadata");
    tree_set_string(job, "bulk", "metadata", "annotations", "note");
    path_set(job, adapter->ttl, json_integer(60));
    adapter_set_suspended(adapter, job, true);
    json_auto_t *first = adapter_outline(adapter, job);
    assert_true(json_equal(tree_get(first, "metadata"), metadata));
    assert_in_range(json_dumpb(first, NULL, 0, JSON_COMPACT), 1, 500);
    assert_int_equal(adapter_ttl_seconds(adapter, first), adapter->ttl ? 60 : -1);

    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    /* A life that starts in each state, with a mirror's status and without. */
    const enum job_state states[] = {JOB_PENDING,  JOB_HELD,      JOB_PLACED, JOB_RUNNING,
                                     JOB_STOPPING, JOB_SUCCEEDED, JOB_FAILED};
    for (size_t turn = 0; turn < 2 * COUNT_OF(states); turn++) {
        json_auto_t *whole = json_deep_copy(job);
        for (size_t step = 0; step < COUNT_OF(states); step++) {
            enum job_state state = states[(turn + step) % COUNT_OF(states)];
            json_auto_t *remote = adapter_simulate_status(
                adapter, mirror, job_state_is_finished(state) ? state : JOB_RUNNING, 0, CLOCK_HOUR);
            json_auto_t *before = json_deep_copy(whole);
            const struct adapter_view view = {state, turn < COUNT_OF(states) ? remote : NULL,
                                              tree_get(before, "status"),
                                              .now = (int64_t)step * CLOCK_DAY};
            json_auto_t *outline = adapter_outline(adapter, whole);
            check_stands_in(adapter, outline, whole);
            show_view(outline, view);
            assert_true(json_equal(whole, before));
            show_view(whole, view);
            check_stands_in(adapter, outline, whole);
        }
    }
}

static void an_outline_stands_in_for_its_job_and_leaves_it_alone(void **state)
{
    (void)state;
    for_every_kind(check_outline);
}

static void check_suspension_patch(const struct adapter *adapter, json_t *job,
                                   const json_t *related)
{
    (void)related;
    const bool values[] = {false, true, true, false};
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        json_auto_t *patch = json_object();
        adapter_set_suspended(adapter, patch, values[index]);
        json_auto_t *patched = patch_merge(job, patch);
        adapter_set_suspended(adapter, job, values[index]);
        assert_true(json_equal(patched, job));
        assert_int_equal(adapter_is_suspended(adapter, patched), values[index] && adapter->suspend);
    }
}

static void suspending_an_empty_object_gives_a_merge_patch(void **state)
{
    (void)state;
    for_every_kind(check_suspension_patch);
}

/* Gives every pod of the job something in each place that a mirror edits. */
static void furnish_pods(json_t *value)
{
    TREE_EACH_ITEM (item, value)
        furnish_pods(item);
    TREE_EACH_MEMBER (key, member, value)
        furnish_pods(member);
    TREE_EACH_ITEM (container, tree_get(value, "containers")) {
        json_auto_t *more = test_json(
            "{'env':[{'name':'A','value':'1'},{'name':'" VARIABLE_ATTEMPT "'}],"
            "'ports':[{'containerPort':80}],'volumeMounts':[{'name':'v','mountPath':'/v'}]}");
        json_object_update(container, more);
        tree_set(container, json_integer(1), "resources", "requests", "nvidia.com/gpu");
        json_auto_t *spec = test_json(
            "{'nodeSelector':{'a':'b'},'tolerations':[{'key':'k'}],'volumes':[{'name':'v'}]}");
        json_object_update(value, spec);
    }
}

static void check_job_is_left_alone(const struct adapter *adapter, json_t *job,
                                    const json_t *runtimes)
{
    furnish_pods(job);
    json_auto_t *files = test_json("{'train.py':'text'}");
    struct error error;
    assert_succeeds(
        submit_apply_flags(adapter, job, &(struct submit_flags){.files = files}, &error), &error);
    json_auto_t *related = json_deep_copy(runtimes);
    json_array_append_new(related, test_json("{'kind':'LimitRange','spec':{'limits':[{'type':'"
                                             "Container','default':{'memory':'1Gi'}}]}}"));
    json_auto_t *related_before = json_deep_copy(related);
    json_auto_t *before = json_deep_copy(job);

    json_auto_t *placement = fixture_demand(job, related);
    TREE_EACH_ITEM (set, tree_get(placement, "podSets")) {
        tree_set(set, test_json("{'flavor':'cheap'}"), "nodeSelector");
        tree_set(set, test_json("[{'key':'flavor'}]"), "tolerations");
    }
    json_auto_t *overrides =
        test_json("[{'imageRegistry':'example.com'},{'template':{'spec':{'nodeSelector':{'a':'c'},"
                  "'volumes':[{'name':'v','emptyDir':{}}],'containers':[{'name':'*','env':[{'name':"
                  "'A','value':'2'}]}]}}}]");
    json_decref(fixture_references(job, related, overrides));
    for (int overridden = 0; overridden < 2; overridden++) {
        tree_set(placement, overridden ? json_incref(overrides) : NULL, "overrides");
        SCOPED_FREE char *text = tree_dump(placement);
        json_decref(fixture_mirror(job, related, text));
    }
    assert_true(json_equal(job, before));
    assert_true(json_equal(related, related_before));
}

static void what_a_mirror_shares_with_its_job_is_never_edited(void **state)
{
    (void)state;
    for_every_kind(check_job_is_left_alone);
}

static void check_flags(const struct adapter *adapter, json_t *job, const json_t *related)
{
    json_auto_t *command = test_json("['run-me','now']");
    json_auto_t *files = test_json("{'train.py':'shipped-text'}");
    const struct submit_flags flags = {
        .image = "new-image", .nodes = 5, .gpus = "2", .command = command, .files = files};
    struct error error;
    assert_succeeds(submit_apply_flags(adapter, job, &flags, &error), &error);
    assert_succeeds(adapter_validate(adapter, job, NULL, &error), &error);
    /* A parameter server, and the lead of a flock, come on top of the nodes. */
    const char *kind = adapter_kind(adapter)->kind;
    int64_t pods = text_equal(kind, "TFJob") || text_equal(kind, "Flock") ? 6 : 5;
    assert_int_equal(total_of(job, related, "nvidia.com/gpu"), 2 * pods);
    json_auto_t *mirror = fixture_mirror(job, related, "{}");
    SCOPED_FREE char *whole = tree_dump(mirror);
    assert_contains(whole, "new-image");
    assert_contains(whole, "run-me");
    assert_contains(whole, "shipped-text");
}

static void submit_flags_work_for_any_kind(void **state)
{
    (void)state;
    for_every_kind(check_flags);
}

/* Puts each wrong value in the place of `key`, and then in each place beneath it. */
static void damage(const struct adapter *adapter, json_t *job, const json_t *related,
                   json_t *parent)
{
    json_auto_t *wrong = test_json("[null,-1,9223372036854775807,0.5,'',[],[[]],{}]");
    json_auto_t *members = json_copy(parent);
    json_auto_t *intact = json_deep_copy(job);
    TREE_EACH_ITEM (item, parent)
        damage(adapter, job, related, item);
    TREE_EACH_MEMBER (key, value, members) {
        TREE_EACH_ITEM (substitute, wrong) {
            json_object_set(parent, key, substitute);
            json_auto_t *copy = json_deep_copy(job);
            json_auto_t *flagged = json_deep_copy(job);
            struct error error = {0};
            comparison_same_spec(adapter, copy, intact);
            submit_apply_flags(adapter, flagged, &(struct submit_flags){.nodes = 2, .cpu = "1"},
                               &error);
            if (adapter_validate(adapter, copy, NULL, &error) < 0)
                assert_int_equal(error.kind, ERROR_INVALID);
            else
                json_decref(fixture_mirror(copy, related, "{}"));
        }
        json_object_set(parent, key, value);
        damage(adapter, job, related, value);
    }
}

static void check_damage(const struct adapter *adapter, json_t *job, const json_t *related)
{
    damage(adapter, job, related, tree_get(job, "spec"));
}

static void a_damaged_spec_is_refused_or_still_works(void **state)
{
    (void)state;
    for_every_kind(check_damage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validation_is_stable_and_every_pod_is_charged),
        cmocka_unit_test(a_mirror_is_stamped_confined_and_as_large_as_the_charge),
        cmocka_unit_test(an_awkward_job_and_its_mirror_survive_a_typed_round_trip),
        cmocka_unit_test(a_status_follows_the_verdict_through_an_eviction),
        cmocka_unit_test(an_outline_stands_in_for_its_job_and_leaves_it_alone),
        cmocka_unit_test(suspending_an_empty_object_gives_a_merge_patch),
        cmocka_unit_test(what_a_mirror_shares_with_its_job_is_never_edited),
        cmocka_unit_test(submit_flags_work_for_any_kind),
        cmocka_unit_test(a_damaged_spec_is_refused_or_still_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
