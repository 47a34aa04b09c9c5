#include "adapters/local/local_run.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    FIRST_PAUSE = 250,
    MOST_DOUBLINGS = 7
};

void local_run_fail(struct local_outcome *outcome, const char *reason, const char *format, ...)
{
    if (outcome->state == JOB_FAILED)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_format_list(format, arguments);
    va_end(arguments);
    outcome->state = JOB_FAILED;
    outcome->reason = reason;
    text_store(outcome->message, sizeof outcome->message, message);
}

/* Room for one more. The array doubles whenever its count reaches a power of two. */
static void *make_room(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : memory_resize(items, count * 2, size);
}

json_t *local_run_create_pod(struct adapter_step *step, const json_t *mirror,
                             const json_t *template, const char *name)
{
    json_t *pod = json_deep_copy(template);
    tree_set_string(pod, "v1", "apiVersion");
    tree_set_string(pod, "Pod", "kind");
    tree_set_string(pod, name, "metadata", "name");
    tree_set_string(pod, tree_string(mirror, "metadata", "namespace"), "metadata", "namespace");
    step->create = make_room(step->create, step->create_count, sizeof(json_t *));
    step->create[step->create_count++] = pod;
    return pod;
}

void local_run_remove_pod(struct adapter_step *step, const char *name)
{
    step->remove = make_room(step->remove, step->remove_count, sizeof(char *));
    step->remove[step->remove_count++] = text_copy(name);
}

void local_run_count(json_t *counts, const char *key)
{
    tree_set(counts, json_integer(tree_integer(counts, 0, key) + 1), key);
}

static void wake_by(struct adapter_step *step, int64_t instant)
{
    if (instant < step->wake_at)
        step->wake_at = instant;
}

void local_run_check_deadline(struct adapter_step *step, const struct adapter_run *run,
                              int64_t seconds, struct local_outcome *outcome)
{
    if (seconds <= 0 || job_state_is_finished(outcome->state))
        return;
    int64_t deadline = run->started + seconds * CLOCK_SECOND;
    if (run->now < deadline)
        wake_by(step, deadline);
    else
        local_run_fail(outcome, "DeadlineExceeded",
                       "The job was active for longer than its deadline of %" PRId64 " s.",
                       seconds);
}

bool local_run_may_retry(struct adapter_step *step, const struct adapter_run *run, const char *key,
                         int64_t failures)
{
    if (failures == 0)
        return true;
    json_t *note = tree_ensure(step->status, LOCAL_RUN_NOTES, key);
    if (failures > tree_integer(note, 0, "failures")) {
        int64_t doublings = failures <= MOST_DOUBLINGS ? failures - 1 : MOST_DOUBLINGS;
        tree_set(note, json_integer(failures), "failures");
        tree_set(note, json_integer(run->now + ((int64_t)FIRST_PAUSE << doublings)), "retryAt");
    }
    int64_t retry_at = tree_integer(note, 0, "retryAt");
    if (run->now < retry_at)
        wake_by(step, retry_at);
    return run->now >= retry_at;
}

void local_run_report(const struct adapter *adapter, const json_t *mirror,
                      const struct adapter_run *run, const struct local_outcome *outcome,
                      json_t *counts, struct adapter_step *step)
{
    const struct adapter_view view = {.state = outcome->state,
                                      .remote = counts,
                                      .reason = outcome->reason,
                                      .message = outcome->message,
                                      .now = run->now};
    json_t *status = step->status;
    json_t *notes = json_incref(tree_get(status, LOCAL_RUN_NOTES));
    adapter->operations->translate(adapter, mirror, &view, status);
    tree_set(status, notes, LOCAL_RUN_NOTES);
}
