#include "manager/api/replicas.h"
#include "tests/unit/support.h"

static const struct standby_facts sound = {.name = "second",
                                           .url = "https://second",
                                           .version = FERRY_VERSION,
                                           .problem = "",
                                           .url_problem = "",
                                           .other_flags = "",
                                           .is_connected = true,
                                           .lag = 300};

/* Of the last finding, which must be the only one that is not ok. */
static void expect(struct standby_facts standby, const char *level, const char *words)
{
    json_auto_t *findings = json_array();
    replicas_check_standby(standby, findings);
    const json_t *last = json_array_get(findings, json_array_size(findings) - 1);
    assert_ptr_equal(tree_find(findings, "level", level), last);
    assert_contains(tree_string(last, "message"), words);
}

static void each_state_of_a_standby_is_told_apart(void **state)
{
    (void)state;
    struct standby_facts standby = sound;
    expect(standby, "ok", "second is in step (0.3 s behind)");
    standby.lag = 45 * CLOCK_SECOND;
    expect(standby, "warning", "second is 45s behind");
    standby.is_copying = true;
    expect(standby, "warning", "copying the leader's database for 45s");
    standby.url_problem = "refused";
    expect(standby, "fault", "follow it if it led: refused");
    standby.is_connected = false;
    standby.silence = 20 * CLOCK_SECOND;
    expect(standby, "warning", "not been heard for 20s");
    standby.problem = "the disk is full";
    expect(standby, "warning", "cannot keep its copy: the disk is full");
}

static void another_version_matters_only_while_the_standby_is_there(void **state)
{
    (void)state;
    struct standby_facts standby = sound;
    standby.version = "9.9.9";
    expect(standby, "warning", "has version 9.9.9, and the leader " FERRY_VERSION);
    standby.is_connected = false;
    expect(standby, "warning", "not been heard");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_of_a_standby_is_told_apart),
        cmocka_unit_test(another_version_matters_only_while_the_standby_is_there)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
