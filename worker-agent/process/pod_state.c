#include "worker-agent/process/pod_state.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/members.h"

void pod_state_release(struct pod_state *state)
{
    pod_status_release(&state->status);
    for (size_t index = 0; index < state->done_count; index++)
        free(state->done[index]);
    free(state->done);
    *state = (struct pod_state){0};
}

json_t *pod_state_encode(const struct pod_state *state)
{
    json_t *encoded = pod_status_encode(&state->status);
    for (const char *const *key = TREE_PATH("name", "podSet", "containers", "requests"); *key;
         key++)
        json_object_del(encoded, *key);
    member_put_text(encoded, "outcome", state->has_outcome ? pod_phase_name(state->outcome) : NULL);
    member_put_flag(encoded, "stopped", state->stopped);
    member_put_flag(encoded, "unknown", state->unknown);
    member_put_flag(encoded, "gpusChecked", state->gpus_checked);
    json_t *done = json_array();
    for (size_t index = 0; index < state->done_count; index++)
        json_array_append_new(done, tree_new_string(state->done[index]));
    member_put(encoded, "done", done);
    return encoded;
}

struct pod_state pod_state_decode(const json_t *encoded)
{
    json_t *containers = json_array();
    TREE_EACH_MEMBER (name, run, tree_get(encoded, "runs"))
        json_array_append_new(containers, tree_new_string(name));
    json_auto_t *pod = json_pack("{ss so}", "phase", "Pending", "containers", containers);
    json_object_update(pod, (json_t *)encoded);

    const char *outcome = tree_string(encoded, "outcome");
    struct pod_state state = {
        .status = pod_status_decode(pod),
        .has_outcome = *outcome != '\0',
        .outcome = text_equal(outcome, pod_phase_name(POD_SUCCEEDED)) ? POD_SUCCEEDED : POD_FAILED,
        .stopped = tree_is_true(encoded, "stopped"),
        .unknown = tree_is_true(encoded, "unknown"),
        .gpus_checked = tree_is_true(encoded, "gpusChecked")};
    TREE_EACH_ITEM (name, tree_get(encoded, "done"))
        pod_state_mark_done(&state, tree_as_string(name));
    return state;
}

void pod_state_explain(struct pod_state *state, const char *reason, const char *message)
{
    text_replace(&state->status.reason, reason);
    text_replace(&state->status.message, message);
}

void pod_state_set_exit_code(struct pod_state *state, int64_t exit_code)
{
    state->status.has_exit_code = true;
    state->status.exit_code = exit_code;
}

void pod_state_mark_done(struct pod_state *state, const char *container)
{
    state->done = memory_resize(state->done, state->done_count + 1, sizeof *state->done);
    state->done[state->done_count++] = text_copy(container);
}

bool pod_state_is_done(const struct pod_state *state, const char *container)
{
    for (size_t index = 0; index < state->done_count; index++)
        if (text_equal(state->done[index], container))
            return true;
    return false;
}

static struct container_status *ensure_container(struct pod_state *state, const char *name)
{
    struct container_status *container = pod_status_find_container(&state->status, name);
    return container ? container : pod_status_add_container(&state->status, name, false);
}

/* Replaces the container's run with one that remembers the last run to have ended. */
static struct container_run *next_run(struct pod_state *state, const char *name)
{
    struct container_status *container = ensure_container(state, name);
    struct container_run *last = container->run;
    struct container_run *run = container->run = memory_allocate(sizeof *run);
    if (!last)
        return run;
    run->restarts = last->restarts;
    run->counts_restarts = last->counts_restarts;
    if (last->has_exit_code) {
        container_run_destroy(TAKE(last->previous));
        run->previous = last;
    } else {
        run->previous = TAKE(last->previous);
        container_run_destroy(last);
    }
    return run;
}

void pod_state_wait(struct pod_state *state, const char *container, const char *reason)
{
    next_run(state, container)->waiting = text_copy(reason);
}

void pod_state_start_run(struct pod_state *state, const char *container, int64_t restarts,
                         int64_t now)
{
    struct container_run *run = next_run(state, container);
    run->counts_restarts = true;
    run->restarts = restarts;
    run->started_at = now;
}

void pod_state_end_run(struct pod_state *state, const char *container, int64_t exit_code,
                       int64_t now)
{
    struct container_status *status = ensure_container(state, container);
    if (!status->run)
        status->run = memory_allocate(sizeof *status->run);
    status->run->ended_at = now;
    status->run->has_exit_code = true;
    status->run->exit_code = exit_code;
    text_replace(&status->run->reason, exit_code == 0 ? "Completed" : "Error");
}

void pod_state_close_runs(struct pod_state *state, const struct pod_status *pod, int64_t now)
{
    const struct pod_status *status = &state->status;
    for (size_t index = 0; index < pod->container_count; index++) {
        const char *name = pod->containers[index].name;
        struct container_status *container = ensure_container(state, name);
        struct container_run *run = container->run;
        bool blameless = !run && status->container && !text_equal(name, status->container);
        if (run && run->waiting && run->previous) {
            container->run = TAKE(run->previous);
            container_run_destroy(run);
        } else if (status->has_exit_code && !(run && (run->waiting || run->has_exit_code))) {
            pod_state_end_run(state, name, blameless ? 0 : status->exit_code, now);
        }
    }
}

void pod_state_report(const struct pod_state *state, struct pod_status *report)
{
    SCOPED(pod_status_release) struct pod_status status = pod_status_copy(&state->status);
    report->phase = status.phase;
    report->counts_restarts = status.counts_restarts;
    report->restarts = status.restarts;
    report->has_exit_code = status.has_exit_code;
    report->exit_code = status.exit_code;
    report->waiting = text_equal(status.reason, POD_REASON_BACK_OFF) ||
                      text_equal(status.reason, POD_REASON_SHORTAGE);
    report->terminating = state->stopped || state->unknown || status.disrupted;
    report->disrupted = status.disrupted;
    report->device_problem = TAKE(status.device_problem);
    report->reason = TAKE(status.reason);
    report->message = TAKE(status.message);
    report->container = TAKE(status.container);
    for (size_t index = 0; index < report->container_count; index++) {
        struct container_status *own =
            pod_status_find_container(&status, report->containers[index].name);
        report->containers[index].run = own ? TAKE(own->run) : NULL;
    }
}
