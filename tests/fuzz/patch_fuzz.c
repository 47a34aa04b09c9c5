/* Input: [object, patch, patch..]. Each patch is tried in all four ways on the object, and
 * server-side apply, by two managers in turn, carries its result on to the next. */
#include "common/document/patch.h"
#include "tests/fuzz/support.h"

static void check_update(const json_t *object, json_t *result)
{
    if (!result)
        return;
    if (json_is_object(result))
        patch_record_update(object, result, &(struct patch_writer){.manager = "editor"});
    fuzz_require_storable(result);
    /* Had the result shared this with an argument, the caller would see that change. */
    json_object_clear(tree_get(result, "spec"));
    json_decref(result);
}

static json_t *check_apply(const json_t *object, const json_t *patch, size_t turn)
{
    struct error error;
    struct patch_writer writer = {
        .manager = turn % 2 ? "odd" : "even", .force = turn > 2, .ignore_status = turn % 2};
    json_decref(patch_apply(NULL, patch, &writer, &error));
    json_t *applied = patch_apply(object, patch, &writer, &error);
    if (applied) {
        fuzz_require_storable(applied);
        json_decref(patch_apply(applied, patch, &writer, &error));
    }
    return applied;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *input = fuzz_tree(data, size);
    if (!json_is_object(json_array_get(input, 0)))
        return 0;
    json_auto_t *untouched = json_deep_copy(input);
    json_auto_t *object = json_incref(json_array_get(input, 0));
    for (size_t turn = 1; turn < json_array_size(input); turn++) {
        struct error error;
        const json_t *patch = json_array_get(input, turn);
        json_t *merged = patch_merge(object, patch);
        json_auto_t *twice = patch_merge(merged, patch);
        fuzz_require_equal("a merge patch can be repeated", merged, twice);
        check_update(object, merged);
        check_update(object, patch_json(object, patch, &error));
        check_update(object, patch_strategic(object, patch, &error));
        json_t *applied = json_is_object(patch) ? check_apply(object, patch, turn) : NULL;
        if (applied) {
            json_decref(object);
            object = applied;
        }
    }
    fuzz_require_equal("patches leave their arguments alone", input, untouched);
    return 0;
}
