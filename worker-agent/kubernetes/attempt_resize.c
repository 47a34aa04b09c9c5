#include "worker-agent/kubernetes/attempt_resize.h"

#include "adapters/resize.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/attempt_calls.h"
#include "worker-agent/kubernetes/attempt_ending.h"

#define ACTION "cannot resize the job"

static void aim_at(struct attempt *attempt, const struct placement *placement)
{
    struct resizing *resizing = &attempt->resizing;
    placement_release(&resizing->wanted);
    resizing->wanted = placement_copy(placement);
    resizing->ending = (struct ending){0};
    resizing->settles_at = 0;
    resizing->is_counted = false;
}

void attempt_take_resize(struct attempt *attempt, const struct order *order)
{
    struct resizing *resizing = &attempt->resizing;
    if (order->resized->generation > resizing->wanted.generation)
        aim_at(attempt, order->resized);
    if (order->resized->generation == resizing->wanted.generation)
        ending_follow(&resizing->ending, order);
}

void attempt_observe_size(struct attempt *attempt, const json_t *mirror)
{
    struct resizing *resizing = &attempt->resizing;
    const char *stamp = tree_string(mirror, "metadata", "annotations", ANNOTATION_PLACEMENT);
    if (resizing->has_read_stamp && text_equal(stamp, attempt->origin.placement))
        return;
    resizing->has_read_stamp = true;
    SCOPED(placement_release) struct placement stamped = attempt_parse_placement(stamp);
    if (stamped.generation <= resizing->stamped)
        return;
    resizing->stamped = stamped.generation;
    text_replace(&attempt->origin.placement, stamp); /* a restored manager charges what it says */
    if (stamped.generation <= resizing->wanted.generation)
        return;
    /* An earlier agent wrote it, and may not have lived to resize the child. */
    aim_at(attempt, &stamped);
    if (!adapter_resizes_child(attempt->adapter))
        resizing->done = stamped.generation;
}

static bool is_open(const struct attempt *attempt)
{
    return attempt->goal < GOAL_STOP && attempt->mirror == PRESENCE_PRESENT &&
           !attempt->disturbance && !job_state_is_finished(attempt->state);
}

/* Each answer leads to a fresh read, which tells how far the resize has got. */
static void patch_answered(void *context, const struct kube_reply *reply,
                           const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (!failure)
        return;
    /* A patch whose test has failed gets a 422, just as one that is invalid does. */
    bool has_lost_race = attempt_is_gone_or_changed(reply) || reply->code == 422;
    if (has_lost_race && attempt->backoff < ATTEMPT_LONGEST_BACKOFF_MS)
        attempt_back_off(attempt);
    else
        attempt_retry_later(attempt, ACTION, failure->message);
}

/* `job` is the mirror or its child. */
static void send_patch(struct attempt *attempt, const struct adapter *adapter, const json_t *job)
{
    struct error error;
    SCOPED(pod_list_release) struct pod_list pods = attempt_list_pods(attempt);
    json_auto_t *patch =
        adapter_resize_patch(adapter, job, &attempt->resizing.wanted, &pods, &error);
    if (!patch) {
        attempt_retry_later(attempt, ACTION, error.message);
        return;
    }
    const struct adapter_kind *kind = adapter_kind(adapter);
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, kind->api_version, kind->plural, attempt->origin.namespace,
              tree_string(job, "metadata", "name"));
    kube_path_query(&path, "fieldManager", "ferry");
    attempt_start_call(attempt,
                       (struct kube_request){.method = "PATCH",
                                             .path = path.bytes,
                                             .body = patch,
                                             .content_type = "application/json-patch+json"},
                       patch_answered);
}

/* Until an operator has heard of a shrink, it may make pods for the old count. */
static void settle(struct attempt *attempt)
{
    const struct placement *wanted = &attempt->resizing.wanted;
    bool shrinks = false;
    for (size_t index = 0; index < wanted->pod_set_count; index++)
        shrinks |= wanted->pod_sets[index].leaving > 0;
    attempt->resizing.settles_at = clock_monotonic() + (shrinks ? ATTEMPT_OPERATOR_LAG_MS : 0);
    attempt->resizing.is_counted = !shrinks;
    attempt_note_progress(attempt);
}

static void child_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    const json_t *child = reply->object;
    if (failure)
        attempt_retry_later(attempt, ACTION, failure->message);
    else if (!adapter_of(child) ||
             !tree_find(tree_get(child, "metadata", "ownerReferences"), "uid", attempt->uid))
        attempt_retry_later(attempt, ACTION, "what its status names belongs to another");
    else if (adapter_resize_generation(child) >= attempt->resizing.wanted.generation)
        settle(attempt);
    else if (is_open(attempt))
        send_patch(attempt, adapter_of(child), child);
}

static void read_child(struct attempt *attempt, const json_t *mirror)
{
    json_auto_t *place = adapter_resized_child(attempt->adapter, mirror);
    if (!place) {
        attempt_back_off(attempt);
        return;
    }
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, tree_string(place, "apiVersion"), tree_string(place, "plural"),
              attempt->origin.namespace, tree_string(place, "name"));
    attempt_start_call(attempt, (struct kube_request){.path = path.bytes}, child_read);
}

static void mirror_read(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    const json_t *mirror = reply->object;
    if (failure || !text_equal(tree_string(mirror, "metadata", "uid"), attempt->uid)) {
        attempt->needs_read = true;
        attempt_back_off(attempt);
        return;
    }
    attempt_observe(attempt, mirror);
    if (!is_open(attempt))
        return;
    if (adapter_resize_generation(mirror) < attempt->resizing.wanted.generation)
        send_patch(attempt, attempt->adapter, mirror);
    else if (adapter_resizes_child(attempt->adapter))
        read_child(attempt, mirror);
    else
        settle(attempt);
}

static bool has_surplus(const struct attempt *attempt)
{
    const struct placement *wanted = &attempt->resizing.wanted;
    for (size_t index = 0; index < wanted->pod_set_count; index++) {
        const struct pod_set_placement *set = &wanted->pod_sets[index];
        int64_t live = 0;
        const struct member *pod;
        TAILQ_FOREACH (pod, attempt->pods, link)
            live += text_equal(pod->report.pod_set, set->name) && pod_status_is_live(&pod->report);
        if (set->resizable && live > set->count)
            return true;
    }
    return false;
}

bool attempt_resize_awaits_count(struct attempt *attempt)
{
    const struct resizing *resizing = &attempt->resizing;
    return is_open(attempt) && resizing->done < resizing->wanted.generation &&
           resizing->settles_at && !resizing->is_counted &&
           attempt_has_come(attempt, resizing->settles_at);
}

void attempt_resize(struct attempt *attempt)
{
    struct resizing *resizing = &attempt->resizing;
    if (!is_open(attempt))
        return;
    if (resizing->done < resizing->wanted.generation && !resizing->settles_at) {
        SCOPED(buffer_release) struct buffer path = {0};
        attempt_mirror_path(&path, attempt, attempt->origin.name);
        attempt_start_call(attempt, (struct kube_request){.path = path.bytes}, mirror_read);
        return;
    }
    if (resizing->done < resizing->wanted.generation &&
        attempt_has_come(attempt, resizing->settles_at) && resizing->is_counted) {
        resizing->done = resizing->wanted.generation;
        log_info("%s/%s has the size of generation %lld", attempt->origin.namespace,
                 attempt->origin.name, (long long)resizing->done);
        attempt_notify(attempt);
    }
    if (resizing->ending.has_grace_limit && has_surplus(attempt))
        attempt_shorten_next_pod(attempt, &resizing->ending);
    else if (resizing->done == resizing->wanted.generation)
        resizing->ending = (struct ending){0};
}
