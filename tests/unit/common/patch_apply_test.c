#include "common/document/patch.h"
#include "tests/unit/support.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

static json_t *thing(const char *metadata, const char *spec)
{
    return test_json("{'apiVersion':'v1','kind':'Thing','metadata':{'name':'t'%s%s},'spec':{%s}}",
                     *metadata ? "," : "", metadata, spec);
}

/* Takes over `manifest`, and replaces `*live` if the apply succeeds. */
static int try_apply(json_t **live, json_t *manifest, const char *manager, bool force,
                     struct error *error)
{
    static int64_t now;
    now += 5000;
    struct patch_writer writer = {manager, force, .ignore_status = true, .now = now};
    json_t *result = patch_apply(*live, manifest, &writer, error);
    json_decref(manifest);
    if (!result)
        return -1;
    json_decref(*live);
    *live = result;
    return 0;
}

static void apply(json_t **live, const char *manager, json_t *manifest)
{
    struct error error;
    assert_succeeds(try_apply(live, manifest, manager, false, &error), &error);
}

static void edit(json_t **live, const char *manager, const char *text)
{
    json_auto_t *old = *live;
    json_auto_t *patch = test_json("%s", text);
    *live = patch_merge(old, patch);
    patch_record_update(old, *live, &(struct patch_writer){.manager = manager});
}

static json_t *owned_by(const json_t *object, const char *manager)
{
    const json_t *entries = tree_get(object, "metadata", "managedFields");
    return tree_get(tree_find(entries, "manager", manager), "fieldsV1");
}

static void records_fields_v1_and_is_repeatable(void **state)
{
    (void)state;
    const char *metadata = "'finalizers':['f'],'creationTimestamp':null";
    const char *spec = "'containers':[{'name':'c','args':['x'],'ports':[{'containerPort':80}]}]";
    json_auto_t *live = NULL;
    apply(&live, "a", thing(metadata, spec));
    assert_json(
        owned_by(live, "a"),
        "{'f:metadata':{'f:finalizers':{'v:\\'f\\'':{}}},'f:spec':{'f:containers':{"
        "'k:{\\'name\\':\\'c\\'}':{'.':{},'f:name':{},'f:args':{},'f:ports':{"
        "'k:{\\'containerPort\\':80,\\'protocol\\':\\'TCP\\'}':{'.':{},'f:containerPort':{}}"
        "}}}}}");
    json_auto_t *first = json_deep_copy(live);
    apply(&live, "a", thing(metadata, spec));
    assert_true(json_equal(live, first));
}

static void removes_only_what_nobody_else_wants(void **state)
{
    (void)state;
    json_auto_t *live = NULL;
    apply(&live, "a",
          thing("'annotations':{'a':'1'}", "'x':1,'y':2,'z':{'w':3},'volumes':[{'name':'a'}]"));
    apply(&live, "b", thing("", "'y':2,'volumes':[{'name':'b'}]"));
    tree_set_string(live, "Running", "metadata", "annotations", "state");
    tree_set_string(live, "default", "spec", "z", "filled");
    apply(&live, "a", thing("", "'x':1"));
    assert_json(tree_get(live, "spec"), "{'x':1,'y':2,'volumes':[{'name':'b'}]}");
    assert_json(tree_get(live, "metadata", "annotations"), "{'state':'Running'}");
}

static void an_item_that_another_manager_uses_keeps_its_key(void **state)
{
    (void)state;
    json_auto_t *live = NULL;
    apply(&live, "a", thing("", "'containers':[{'name':'c','image':'1','args':[]}]"));
    edit(&live, "editor", "{'spec':{'containers':[{'name':'c','image':'2','args':[]}]}}");
    apply(&live, "a", thing("", ""));
    assert_json(tree_get(live, "spec"), "{'containers':[{'name':'c','image':'2'}]}");
}

static void selectors_change_whole(void **state)
{
    (void)state;
    json_auto_t *live = NULL;
    apply(&live, "a", thing("", "'namespaceSelector':{'matchLabels':{'team':'a'}}"));
    struct error error;
    assert_int_equal(try_apply(&live, thing("", "'namespaceSelector':{}"), "b", false, &error), -1);
    apply(&live, "a", thing("", ""));
    assert_json(tree_get(live, "spec"), "{}");
}

static void conflicts_are_reported_unless_forced(void **state)
{
    (void)state;
    json_auto_t *live = NULL;
    apply(&live, "a", thing("", "'x':1,'containers':[{'name':'c','image':'1'}]"));
    const char *spec = "'containers':[{'name':'c','image':'2'}]";
    struct error error;
    assert_int_equal(try_apply(&live, thing("", spec), "b", false, &error), -1);
    assert_int_equal(error.kind, ERROR_CONFLICT);
    assert_string_equal(error.message, "Apply failed with 1 conflict: conflict with \"a\": "
                                       ".spec.containers[name=\"c\"].image");
    assert_succeeds(try_apply(&live, thing("", spec), "b", true, &error), &error);
    apply(&live, "a", thing("", "'x':1"));
    assert_json(tree_get(live, "spec"), "{'x':1,'containers':[{'name':'c','image':'2'}]}");

    edit(&live, "editor", "{'spec':{'x':5},'metadata':{'managedFields':null}}");
    assert_null(owned_by(live, "a"));
    assert_int_equal(try_apply(&live, thing("", "'x':1"), "a", false, &error), -1);
    assert_contains(error.message, "conflict with \"editor\" using v1: .spec.x");
}

static void lists_follow_the_manifest_and_keep_repeats(void **state)
{
    (void)state;
    json_auto_t *live = NULL;
    apply(&live, "a", thing("", "'volumes':[{'name':'a'},{'name':'b'},{'name':'a','n':2}]"));
    apply(&live, "b", test_json("{'apiVersion':'v1','kind':'Thing','status':{'forged':true}}"));
    assert_null(tree_get(live, "status"));
    assert_json(tree_get(live, "spec", "volumes"),
                "[{'name':'a'},{'name':'b'},{'name':'a','n':2}]");
    apply(&live, "a", thing("", "'volumes':[{'name':'b'},{'name':'c'},{'name':'a'}]"));
    assert_json(tree_get(live, "spec", "volumes"), "[{'name':'b'},{'name':'c'},{'name':'a'}]");
}

static void tracking_starts_at_the_first_apply(void **state)
{
    (void)state;
    json_auto_t *live = thing("", "'x':1");
    edit(&live, "editor", "{'spec':{'x':2}}");
    assert_null(tree_get(live, "metadata", "managedFields"));
    struct error error;
    assert_int_equal(try_apply(&live, thing("", "'x':3"), "a", false, &error), -1);
    assert_contains(error.message, "before-first-apply");
    apply(&live, "a", thing("", "'y':1"));
    edit(&live, "editor", "{'metadata':{'managedFields':[{}]}}");
    assert_null(tree_get(live, "metadata", "managedFields"));
}

static void client_side_apply_owns_only_its_manifest(void **state)
{
    (void)state;
    json_auto_t *live = thing("'labels':{'by-hand':'1'}", "'x':1,'y':2");
    tree_set_string(live, "{\"spec\":{\"x\":1,\"y\":2}}", "metadata", "annotations", LAST_APPLIED);
    struct error error;
    assert_int_equal(try_apply(&live, thing("", "'x':7"), "other", false, &error), -1);
    apply(&live, "kubectl", thing("", "'x':7"));
    assert_json(owned_by(live, "kubectl-client-side-apply"),
                "{'f:spec':{'f:y':{}},'f:metadata':{'f:annotations':{'f:" LAST_APPLIED "':{}}}}");
    assert_contains(tree_string(live, "metadata", "annotations", LAST_APPLIED), "{\"x\":7}");
}

static void bad_manifests_are_refused(void **state)
{
    (void)state;
    json_auto_t *live = NULL;
    struct error error;
    assert_int_equal(try_apply(&live, test_json("[]"), "a", false, &error), -1);
    assert_contains(error.message, "needs apiVersion and kind");
    assert_int_equal(try_apply(&live, thing("'managedFields':[{}]", ""), "a", false, &error), -1);
    assert_int_equal(error.kind, ERROR_BAD_REQUEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_fields_v1_and_is_repeatable),
        cmocka_unit_test(removes_only_what_nobody_else_wants),
        cmocka_unit_test(an_item_that_another_manager_uses_keeps_its_key),
        cmocka_unit_test(selectors_change_whole),
        cmocka_unit_test(conflicts_are_reported_unless_forced),
        cmocka_unit_test(lists_follow_the_manifest_and_keep_repeats),
        cmocka_unit_test(tracking_starts_at_the_first_apply),
        cmocka_unit_test(client_side_apply_owns_only_its_manifest),
        cmocka_unit_test(bad_manifests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
