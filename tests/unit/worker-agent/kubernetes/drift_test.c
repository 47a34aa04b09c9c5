/* Which edits to a mirror's containers end its run. */
#include "tests/unit/support.h"
#include "worker-agent/kubernetes/drift.h"

#define MAIN(image, more) "{'name':'c','image':'" image "'" more "}"
#define ASKS(amounts) ",'resources':{'limits':{" amounts "}}"
#define GPU ASKS("'nvidia.com/gpu':1,'memory':'2048Mi'")
#define SIDECAR(image, more) "{'name':'proxy','image':'" image "'" more "}"

enum {
    MOST_STATES = 3
};

/* Each history is the states of a RayJob's head containers. Only the last may be a change. */
static void check_history(const char *const states[MOST_STATES], bool ends_changed)
{
    struct drift drift = {0};
    bool changed = false;
    for (int index = 0; index < MOST_STATES && states[index]; index++) {
        assert_false(changed);
        json_auto_t *mirror = test_json(
            "{'apiVersion':'ray.io/v1','kind':'RayJob','metadata':{'generation':%d},'spec':{"
            "'submissionMode':'HTTPMode','rayClusterSpec':{'headGroupSpec':{'template':{'spec':{"
            "'containers':[%s]}}}}}}",
            index + 1, states[index]);
        drift_check(&drift, adapter_of(mirror), mirror);
        changed = drift.finding != NULL;
    }
    drift_release(&drift);
    if (changed != ends_changed)
        fail_msg("%s became %s", states[0], states[states[2] ? 2 : 1]);
}

static void what_operators_and_webhooks_write_is_let_be(void **state)
{
    (void)state;
    static const char *const histories[][MOST_STATES] = {
        {MAIN("i", GPU), MAIN("i", ASKS("'nvidia.com/gpu':'1','memory':'2Gi'"))},
        {MAIN("i", ",'args':[]"), MAIN("i", ",'resources':{}")},
        {MAIN("i", ASKS("'cpu':8")),
         MAIN("i", ",'resources':{'limits':{'cpu':8},'requests':{'cpu':8}}")},
        {MAIN("i", ""), MAIN("i", ASKS("'cpu':'100m','memory':'128Mi'"))},
        {MAIN("i", ""), MAIN("docker.io/library/i:latest", "")},
        {MAIN("h:5000/i:1", ""), MAIN("h:5000/i:1@sha256:a", ""), MAIN("h:5000/i@sha256:a", "")},
        {MAIN("i", GPU), SIDECAR("p:1", ASKS("'cpu':1")) "," MAIN("i", GPU),
         MAIN("i", GPU) "," SIDECAR("p:2", "")},
    };
    for (size_t index = 0; index < COUNT_OF(histories); index++)
        check_history(histories[index], false);
}

static void a_real_change_is_noticed(void **state)
{
    (void)state;
    static const char *const histories[][MOST_STATES] = {
        {MAIN("i", GPU), MAIN("i", ASKS("'nvidia.com/gpu':2,'memory':'2Gi'"))},
        {MAIN("i", GPU), MAIN("i", "")},
        {MAIN("i", ""), MAIN("i", ASKS("'cpu':8"))},
        {MAIN("i", ""), MAIN("i", ",'args':['x']")},
        {MAIN("i", ",'command':['a']"), MAIN("i", ",'args':['a']")},
        {MAIN("i:1", ""), MAIN("i:2@sha256:a", "")},
        {MAIN("i:1", ""), MAIN("i", "")},
        {MAIN("i", ""), MAIN("elsewhere.example.com/i", "")},
        {MAIN("i", ""), MAIN("i@sha256:a", ""), MAIN("i@sha256:b", "")},
        {MAIN("i", ""), MAIN("i", "") "," SIDECAR("p", ASKS("'nvidia.com/gpu':1"))},
        {MAIN("i", "") "," SIDECAR("p", ""), MAIN("i", "")},
    };
    for (size_t index = 0; index < COUNT_OF(histories); index++)
        check_history(histories[index], true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_operators_and_webhooks_write_is_let_be),
        cmocka_unit_test(a_real_change_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
