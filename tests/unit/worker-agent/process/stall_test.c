/* What a process worker takes for a stall. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "tests/unit/worker-agent/process/rig.h"

#define TALKS_ON_DEMAND                                                                            \
    "pwd >$SCRATCH/work; while :; do [ -e $SCRATCH/talk ] && echo; sleep 0.01; done"

static void run(struct rig *rig, const char *id, json_t *job, int timeout)
{
    rig_order(rig, "run", id,
              json_pack("{so s{si}}", "mirror", job, "placement", "stallTimeout", timeout));
}

static bool is_stalled(const struct rig *rig, const char *id)
{
    return tree_is_true(rig_report(rig, id), "stalled");
}

static void silence_counts_until_any_container_writes(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    rig_run(rig, "unwatched", rig_job(rig_container("main", "exec sleep 600")));
    run(rig, "patient", rig_job(rig_container("main", "exec sleep 600")), 3600000);
    json_t *job = rig_job(rig_container("main", "exec sleep 600"));
    json_array_append_new(tree_get(rig_spec(job), "containers"),
                          rig_container("other", TALKS_ON_DEMAND));
    run(rig, "a", job, 200);
    RIG_UNTIL(rig, is_stalled(rig, "a"));
    assert_contains(tree_string(rig_report(rig, "a"), "message"), "no pod has written any output");
    assert_false(is_stalled(rig, "unwatched") || is_stalled(rig, "patient"));

    rig_close(rig);
    rig_open(rig);
    RIG_UNTIL(rig, is_stalled(rig, "a"));
    rig_write(rig, "talk", "");
    RIG_UNTIL(rig, !is_stalled(rig, "a"));
}

static void a_log_that_cannot_be_seen_is_not_silence(void **state)
{
    struct rig *rig = *state;
    rig_open(rig);
    run(rig, "a", rig_job(rig_container("main", TALKS_ON_DEMAND)), 100);
    SCOPED_FREE char *work = rig_read(rig, "work");
    RIG_UNTIL(rig, is_stalled(rig, "a"));
    work[strcspn(work, "\n")] = '\0';
    SCOPED_FREE char *log = text_format("%s/../main.log", work);
    assert_int_equal(remove(log), 0);
    RIG_UNTIL(rig, !is_stalled(rig, "a"));

    run(rig, "later", rig_job(rig_container("main", "exec sleep 600")), 400);
    RIG_UNTIL(rig, is_stalled(rig, "later"));
    assert_false(is_stalled(rig, "a"));
}

int main(int count, char **arguments)
{
    if (rig_is_supervisor(count, arguments))
        return process_supervise(arguments[2]);
    const struct CMUnitTest tests[] = {
        RIG_TEST(silence_counts_until_any_container_writes),
        RIG_TEST(a_log_that_cannot_be_seen_is_not_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
