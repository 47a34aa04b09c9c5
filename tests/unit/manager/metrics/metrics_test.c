#include "tests/unit/support.h"

#include "common/base/text.h"
#include "manager/metrics/metrics.h"

static char *written(void)
{
    struct buffer out = {0};
    metrics_write(&out);
    return buffer_take(&out);
}

static void buckets_add_up_and_include_their_bound(void **state)
{
    (void)state;
    const double values[] = {-3, 5, 5.5, 1e6};
    for (size_t index = 0; index < COUNT_OF(values); index++)
        metrics_observe(METRIC_START_SECONDS, "east", NULL, values[index]);
    SCOPED_FREE char *text = written();
    assert_contains(text, "ferry_cluster_start_seconds_bucket{le=\"1\",cluster=\"east\"} 1\n"
                          "ferry_cluster_start_seconds_bucket{le=\"5\",cluster=\"east\"} 2\n"
                          "ferry_cluster_start_seconds_bucket{le=\"15\",cluster=\"east\"} 3\n");
    assert_contains(text, "{le=\"604800\",cluster=\"east\"} 3\n"
                          "ferry_cluster_start_seconds_bucket{le=\"+Inf\",cluster=\"east\"} 4\n"
                          "ferry_cluster_start_seconds_sum{cluster=\"east\"} 1000010.5\n"
                          "ferry_cluster_start_seconds_count{cluster=\"east\"} 4\n");
}

static void a_label_stays_text(void **state)
{
    (void)state;
    metrics_count(METRIC_FINISHED_JOBS, "a\"} 9\n\\", "Failed");
    SCOPED_FREE char *text = written();
    assert_contains(text, "_total{queue=\"a\\\"} 9\\n\\\\\",result=\"Failed\"} 1\n");
}

static bool is_seventh(void *context, const char *subject)
{
    (void)context;
    return text_equal(subject, "queue-7");
}

static void subjects_are_bounded_and_can_be_dropped(void **state)
{
    (void)state;
    for (int index = 0; index < METRICS_MOST_SUBJECTS + 5; index++) {
        SCOPED_FREE char *name = text_format("queue-%d", index);
        metrics_count(METRIC_PREEMPTIONS, name, NULL);
    }
    metrics_count(METRIC_STOPPED_ATTEMPTS, "west", "Held");
    metrics_retain("queue", is_seventh, NULL);
    SCOPED_FREE char *text = written();
    assert_contains(text, "counter\nferry_queue_preemptions_total{queue=\"queue-7\"} 1\n"
                          "ferry_queue_preemptions_total{queue=\"(other)\"} 5\n#");
    assert_contains(text, "{cluster=\"west\",reason=\"Held\"} 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_add_up_and_include_their_bound),
        cmocka_unit_test(a_label_stays_text),
        cmocka_unit_test(subjects_are_bounded_and_can_be_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
