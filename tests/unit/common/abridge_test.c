#include "common/model/abridge.h"
#include "tests/unit/support.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/report.h"

static void abridge_attempt(json_t *attempt)
{
    SCOPED(attempt_report_release) struct attempt_report report = attempt_report_decode(attempt);
    json_auto_t *encoded = attempt_report_encode(&report);
    json_object_update_existing(attempt, encoded);
}

/* "start", then about this many bytes of characters that take three each, then "end". */
static json_t *long_text(size_t bytes)
{
    SCOPED(buffer_release) struct buffer text = {0};
    for (buffer_append_text(&text, "start"); text.length < bytes;)
        buffer_append_text(&text, "\xe2\x82\xac");
    return json_sprintf("%send", text.bytes);
}

static void long_messages_keep_both_ends_and_shared_trees_stay_whole(void **state)
{
    (void)state;
    json_auto_t *text = long_text(100000);
    json_auto_t *status =
        json_pack("{s[{sO}] sO}", "conditions", "message", text, "completedIndexes", text);
    json_auto_t *attempt =
        json_pack("{sO s[{sO}] sO}", "message", text, "pods", "message", text, "status", status);
    json_auto_t *whole = json_deep_copy(status);
    abridge_attempt(attempt);
    assert_true(json_equal(status, whole));
    assert_true(json_equal(tree_get(attempt, "status", "completedIndexes"), text));
    const json_t *const holders[] = {attempt, json_array_get(tree_get(attempt, "pods"), 0),
                                     json_array_get(tree_get(attempt, "status", "conditions"), 0)};
    for (size_t index = 0; index < COUNT_OF(holders); index++) {
        const char *message = tree_string(holders[index], "message");
        assert_in_range(strlen(message), ABRIDGE_TEXT_BYTES - 8, ABRIDGE_TEXT_BYTES);
        assert_true(text_starts_with(message, "start") && text_ends_with(message, "end"));
    }
    json_auto_t *once = json_deep_copy(attempt);
    abridge_attempt(attempt);
    assert_true(json_equal(attempt, once));
}

static void a_status_loses_only_its_deep_and_its_largest_members(void **state)
{
    (void)state;
    json_t *deep = json_object();
    for (int level = 0; level < ABRIDGE_STATUS_LEVELS; level++)
        deep = json_pack("[o]", deep);
    json_auto_t *attempt = json_pack("{s{so so so si}}", "status", "deep", deep, "largest",
                                     long_text(400000), "large", long_text(300000), "active", 1);
    abridge_attempt(attempt);
    assert_non_null(tree_get(attempt, "status", "large"));
    tree_remove(attempt, "status", "large");
    assert_json(attempt, "{'status':{'active':1}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_messages_keep_both_ends_and_shared_trees_stay_whole),
        cmocka_unit_test(a_status_loses_only_its_deep_and_its_largest_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
