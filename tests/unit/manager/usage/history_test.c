#include "tests/unit/support.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/usage/history.h"

#define START (1000 * CLOCK_DAY)

static void note(struct history *history, const char *name, int64_t waiting, int64_t now)
{
    json_auto_t *queue = json_pack("{s{ss} s{sI}}", "metadata", "name", name, "status",
                                   "pendingWorkloads", (json_int_t)waiting);
    history_note(history, queue, now);
}

static void a_queue_is_sampled_in_whole_units(void **state)
{
    (void)state;
    struct history *history = history_create(START);
    json_auto_t *queue = test_json(
        "{'metadata': {'name': 'a'}, 'status': {'pendingWorkloads': 3, 'admittedWorkloads': 2, "
        "'flavorsUsage': [{'resources': [{'name': 'cpu', 'total': '500m'}, "
        "{'name': 'memory', 'total': '1Gi'}, {'name': 'nvidia.com/gpu', 'total': '8'}]}, "
        "{'resources': [{'name': 'cpu', 'total': '2'}, {'name': 'amd.com/gpu', 'total': '4'}]}]}}");
    history_note(history, queue, START + CLOCK_SECOND);
    note(history, "gone", 1, START);
    history_forget(history, "gone");
    note(history, "a", 0, START + 3 * CLOCK_SECOND);
    json_auto_t *reply = history_read(history, 3600, START + 3 * CLOCK_SECOND);
    assert_json(reply, "{'stepSeconds': 1, 'times': [86400000, 86400001, 86400002, 86400003], "
                       "'queues': [{'name': 'a', 'waiting': [0, 3, 3, 0], 'running': [0, 2, 2, 0], "
                       "'usage': {'nvidia.com/gpu': [0, 8, 8, 0], 'cpu': [0, 2.5, 2.5, 0], "
                       "'amd.com/gpu': [0, 4, 4, 0]}}]}");
    history_destroy(history);
}

static void thinning_changes_no_reply(void **state)
{
    (void)state;
    const int64_t gap = 13; /* seconds between changes, each to the number of its second */
    struct history *history = history_create(START);
    int64_t now = START;
    for (; now < START + 9 * CLOCK_DAY; now += gap * CLOCK_SECOND)
        note(history, "a", (now - START) / CLOCK_SECOND, now);
    now -= CLOCK_SECOND;
    const int64_t spans[] = {0, 60, 180, 181, 900, 3600, 5400, 21600, 86400, 604800, INT64_MAX};
    for (size_t index = 0; index < COUNT_OF(spans); index++) {
        json_auto_t *reply = history_read(history, spans[index], now);
        const json_t *waiting = tree_get(json_array_get(tree_get(reply, "queues"), 0), "waiting");
        assert_in_range(json_array_size(waiting), spans[index] ? 30 : 1, 181);
        TREE_EACH_ITEM (time, tree_get(reply, "times")) {
            int64_t elapsed = json_integer_value(time) - START / CLOCK_SECOND;
            assert_int_equal(json_integer_value(json_array_get(waiting, time_index)),
                             elapsed - elapsed % gap);
        }
    }
    history_destroy(history);
}

static void many_queues_get_fewer_times(void **state)
{
    (void)state;
    struct history *history = history_create(START);
    for (int index = 0; index < 1000; index++) {
        SCOPED_FREE char *name = text_format("queue-%d", index);
        note(history, name, 1, START);
    }
    json_auto_t *reply = history_read(history, 180, START + CLOCK_HOUR);
    assert_int_equal(json_array_size(tree_get(reply, "queues")), 1000);
    assert_in_range(json_array_size(tree_get(reply, "times")), 2, 20);
    history_destroy(history);
}

static void the_present_stays_true_when_the_clock_is_set_back(void **state)
{
    (void)state;
    struct history *history = history_create(START);
    note(history, "a", 1, START);
    note(history, "a", 2, START - CLOCK_HOUR);
    json_auto_t *reply = history_read(history, 60, START - CLOCK_HOUR);
    assert_json(tree_get(json_array_get(tree_get(reply, "queues"), 0), "waiting"), "[2]");
    history_destroy(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_is_sampled_in_whole_units),
        cmocka_unit_test(thinning_changes_no_reply),
        cmocka_unit_test(many_queues_get_fewer_times),
        cmocka_unit_test(the_present_stays_true_when_the_clock_is_set_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
