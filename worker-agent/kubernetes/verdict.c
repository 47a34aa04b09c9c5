#include "worker-agent/kubernetes/verdict.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    DEVICE_PATIENCE_MS = 12000,
    /* Longer than it takes to give up a watch that has gone silent. */
    WATCH_PATIENCE_MS = 90000,
    /* An operator draws its conclusion from a pod's exit within this time. */
    CONCLUSION_MS = 30000
};

void verdict_release(struct verdict *verdict)
{
    free(verdict->status);
}

void verdict_follow_pods(struct verdict *verdict, const struct adapter *adapter,
                         const struct member_list *pods)
{
    const struct member *member;
    TAILQ_FOREACH (member, pods, link) {
        const struct pod_status *pod = &member->report;
        if (verdict->has_real_success)
            return;
        if (pod->phase != POD_SUCCEEDED || !adapter_pod_set_ends(adapter, pod->pod_set))
            continue;
        if (!pod->terminating)
            verdict->has_real_success = true;
        else if (pod->disrupted)
            verdict->obeyed_at = clock_monotonic();
        else
            verdict->dismissed_at = clock_monotonic();
    }
}

bool verdict_doubts_success(const struct verdict *verdict)
{
    return verdict->obeyed_at && !verdict->has_real_success &&
           clock_monotonic() - verdict->obeyed_at < CONCLUSION_MS;
}

bool verdict_awaits_hardware(const struct member_list *pods)
{
    bool is_unexplained = false;
    const struct member *member;
    TAILQ_FOREACH (member, pods, link) {
        const struct pod_status *pod = &member->report;
        if (pod_failure_of_infrastructure(pod).kind != POD_FAILURE_NONE)
            return false;
        is_unexplained |= member->has_devices && pod->exit_code != 0 && !pod->terminating;
    }
    return is_unexplained;
}

static void hold(struct verdict *verdict, int64_t duration, enum job_state state,
                 const char *status)
{
    verdict->held_until = clock_monotonic() + duration;
    verdict->state = state;
    text_replace(&verdict->status, status);
}

void verdict_hold_failure(struct verdict *verdict, const struct member_list *pods,
                          enum job_state state, const char *status)
{
    if (verdict_awaits_hardware(pods))
        hold(verdict, DEVICE_PATIENCE_MS, state, status);
}

bool verdict_awaits_exit(const struct verdict *verdict, const struct adapter *adapter,
                         const struct member_list *pods)
{
    if (verdict->has_real_success ||
        (verdict->dismissed_at && clock_monotonic() - verdict->dismissed_at < CONCLUSION_MS))
        return false;
    bool has_live_rank = false;
    const struct member *member;
    TAILQ_FOREACH (member, pods, link) {
        const struct pod_status *pod = &member->report;
        if (pod->phase == POD_SUCCEEDED)
            return false;
        has_live_rank |= pod_status_is_live(pod) && adapter_pod_set_ends(adapter, pod->pod_set);
    }
    return has_live_rank;
}

void verdict_hold_success(struct verdict *verdict, const struct adapter *adapter,
                          const struct member_list *pods, enum job_state state, const char *status)
{
    if (verdict_awaits_exit(verdict, adapter, pods))
        hold(verdict, WATCH_PATIENCE_MS, state, status);
}

void verdict_let_go(struct verdict *verdict)
{
    verdict->held_until = 0;
    free(TAKE(verdict->status));
}
