#include "worker-agent/kubernetes/attempt_ending.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/kubernetes/attempt_calls.h"
#include "worker-agent/kubernetes/node_health.h"

enum {
    /* A pod that belongs to a child of the mirror comes back if it is deleted before that child. */
    CASCADE_PATIENCE_MS = 30000
};

/* The one that the request was about; NULL if it has gone since. */
static struct member *find_subject(const struct attempt *attempt)
{
    struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (text_equal(pod->uid, attempt->subject.uid))
            break;
    return pod;
}

/* Deleting */

static void deletion_answered(void *context, const struct kube_reply *reply,
                              const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    struct member *pod = find_subject(attempt);
    if (pod)
        pod->is_hurried = false; /* the mirror's deletion does not wait for a second try */
    if (failure && !attempt_is_gone_or_changed(reply)) {
        attempt_retry_later(attempt, "cannot delete a pod", failure->message);
        return;
    }
    attempt_note_progress(attempt);
    if (!pod)
        return;
    pod->deleting = true;
    if (attempt->subject.grace_seconds != ATTEMPT_OWN_GRACE)
        pod->grace_seconds = attempt->subject.grace_seconds;
    if (attempt->subject.grace_seconds == 0)
        pod_groups_abandon(pod);
}

static void delete_pod(struct attempt *attempt, const struct member *pod, int64_t grace_seconds)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "v1", "pods", attempt->origin.namespace, pod->report.name);
    text_replace(&attempt->subject.uid, pod->uid);
    attempt->subject.grace_seconds = grace_seconds;
    attempt_start_delete(attempt, (struct deletion){path.bytes, pod->uid, NULL, grace_seconds},
                         deletion_answered);
}

/* Never 0, with which the pod would be gone before its kubelet had ended it. */
static int64_t allowed_grace(const struct ending *ending, const struct member *pod)
{
    int64_t allowed = ending_grace_seconds(ending, pod->grace_seconds);
    allowed = allowed > 0 ? allowed : 1;
    return allowed < pod->grace_seconds ? allowed : ATTEMPT_OWN_GRACE;
}

static bool takes_too_long(const struct ending *ending, const struct member *pod)
{
    return pod_status_is_live(&pod->report) && pod->report.node &&
           allowed_grace(ending, pod) != ATTEMPT_OWN_GRACE;
}

bool attempt_shorten_next_pod(struct attempt *attempt, const struct ending *ending)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod->deleting && takes_too_long(ending, pod))
            break;
    if (pod)
        delete_pod(attempt, pod, allowed_grace(ending, pod));
    return pod != NULL;
}

/* Hurrying */

static void mark_answered(void *context, const struct kube_reply *reply,
                          const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    attempt->needs_read = true;
    if (!failure || attempt_is_gone_or_changed(reply))
        return;
    log_warning("the pods of %s/%s may take their whole grace period: %s",
                attempt->origin.namespace, attempt->origin.name, failure->message);
    attempt->has_hurried = true;
}

/* The operator may take the loss of its pods for an outcome, and a later agent must know better. */
static void mark_mirror(struct attempt *attempt)
{
    json_auto_t *patch =
        json_pack("{s{ss ss s{ss}}}", "metadata", "uid", attempt->uid, "resourceVersion",
                  attempt->version, "annotations", ANNOTATION_STOPPING, "true");
    SCOPED(buffer_release) struct buffer path = {0};
    attempt_mirror_path(&path, attempt, attempt->origin.name);
    kube_path_query(&path, "fieldManager", "ferry");
    attempt_start_call(attempt,
                       (struct kube_request){.method = "PATCH",
                                             .path = path.bytes,
                                             .body = patch,
                                             .content_type = "application/merge-patch+json"},
                       mark_answered);
}

/* The pods are chosen once, since the operator may replace them as fast as they go. */
bool attempt_hurry_pods(struct attempt *attempt)
{
    struct member *pod;
    if (!attempt->has_hurried) {
        TAILQ_FOREACH (pod, attempt->pods, link) {
            bool is_chosen = !pod->deleting && takes_too_long(&attempt->ending, pod);
            if (is_chosen && !attempt->is_marked && !job_state_is_finished(attempt->state)) {
                mark_mirror(attempt);
                return true;
            }
            pod->is_hurried = is_chosen;
            attempt->has_hurried |= is_chosen;
        }
    }
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod->is_hurried && takes_too_long(&attempt->ending, pod))
            break;
    if (pod)
        delete_pod(attempt, pod, allowed_grace(&attempt->ending, pod));
    return pod != NULL;
}

/* Abandoning */

void attempt_give_up_pods(struct attempt *attempt, const json_t *nodes_by_pod)
{
    struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        pod->is_given_up |=
            pod_status_is_stranded(&pod->report) &&
            text_equal(tree_string(nodes_by_pod, pod->report.name), pod->report.node);
}

/* While a job runs, a retired node's pods are left to the collector, which tells the operator why
 * they ended. */
static bool may_abandon(const struct attempt *attempt, const struct member *pod,
                        const char *node_problem, bool is_retired)
{
    return node_problem &&
           (pod->is_given_up || (is_retired && pod->deleting && attempt->closed_at));
}

static void node_listed(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct attempt *attempt = attempt_end_call(context);
    if (failure || !*tree_string(reply->object, "metadata", "resourceVersion")) {
        attempt_retry_later(attempt, "cannot check a lost node",
                            failure ? failure->message : "the answer is not a list");
        return;
    }
    SCOPED(node_health_release) struct node_health health = {0};
    node_health_update(&health, json_array_get(tree_get(reply->object, "items"), 0));
    const struct member *pod = find_subject(attempt);
    if (!pod || !may_abandon(attempt, pod, health.problem, health.is_retired)) {
        attempt_back_off(attempt);
        return;
    }
    log_warning("giving up pod %s/%s, whose node %s is lost", attempt->origin.namespace,
                pod->report.name, pod->report.node);
    delete_pod(attempt, pod, 0);
}

/* The watch may lag behind a node that has come back. This is a list, because the agent has no
 * right to get a node. */
static void check_node(struct attempt *attempt, const struct member *pod)
{
    SCOPED(buffer_release) struct buffer path = {0};
    SCOPED_FREE char *selector = text_format("metadata.name=%s", pod->report.node);
    kube_path(&path, "v1", "nodes", NULL, NULL);
    kube_path_query(&path, "fieldSelector", selector);
    text_replace(&attempt->subject.uid, pod->uid);
    attempt_start_call(attempt, (struct kube_request){.path = path.bytes}, node_listed);
}

bool attempt_end_next_pod(struct attempt *attempt)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link) {
        if (!pod_status_is_live(&pod->report) || pod->deleting ||
            (attempt_may_replace(attempt, pod) &&
             !attempt_has_come(attempt, attempt->closed_at + CASCADE_PATIENCE_MS)))
            continue;
        delete_pod(attempt, pod, allowed_grace(&attempt->ending, pod));
        return true;
    }
    return attempt_shorten_next_pod(attempt, &attempt->ending) || attempt_abandon_next_pod(attempt);
}

bool attempt_abandon_next_pod(struct attempt *attempt)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod_status_is_live(&pod->report) &&
            may_abandon(attempt, pod, pod->report.node_problem, pod->node_is_retired))
            break;
    if (pod)
        check_node(attempt, pod);
    return pod != NULL;
}
