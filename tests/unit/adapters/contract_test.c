/* What adapter.h promises, for every kind. */
#include <string.h>

#include "adapters/comparison.h"
#include "adapters/submit.h"
#include "common/base/clock.h"
#include "common/base/text.h"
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
    SCOPED_FREE char *text = tree_dump(placement);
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
        cmocka_unit_test(submit_flags_work_for_any_kind),
        cmocka_unit_test(a_damaged_spec_is_refused_or_still_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
