#include "manager/dispatch/kept_logs.h"

#include "common/base/crypto.h"
#include "common/base/log_tail.h"
#include "common/base/text.h"
#include "manager/dispatch/transition.h"
#include "manager/store/log_tail_table.h"
#include "schema/protocol.h"

/* Only the pod of a tail that was kept at a stop has this member. */
#define LOG_CONTAINER "logContainer"

static bool has_phase(const json_t *pod, const char *phase)
{
    return text_equal(tree_string(pod, "phase"), phase);
}

const char *kept_logs_container(const json_t *pod)
{
    const json_t *name = tree_get(pod, LOG_CONTAINER);
    if (!name)
        name = tree_get(pod, "container");
    return tree_as_string(name ? name : json_array_get(tree_get(pod, "containers"), 0));
}

bool kept_logs_same_pod(const json_t *left, const json_t *right)
{
    return left && right && tree_equal(tree_get(left, "createdAt"), tree_get(right, "createdAt"));
}

/* New reference. */
static json_t *index_by_name(const json_t *pods)
{
    json_t *index = json_object();
    TREE_EACH_ITEM (pod, pods)
        json_object_set(index, tree_string(pod, "name"), pod);
    return index;
}

/* It stands for the pod if the attempt's own list has lost that. */
static json_t *describe_stopped_pod(const json_t *tail)
{
    const char *container = tree_string(tail, "container");
    return json_pack("{ss ss sO* s[s] ss ss ss sb}", "name", tree_string(tail, "name"), "podSet",
                     tree_string(tail, "podSet"), "createdAt", tree_get(tail, "createdAt"),
                     "containers", container, LOG_CONTAINER, container, "phase", "Failed", "reason",
                     "Stopped", "terminating", true);
}

int kept_logs_take_report(struct store *store, const struct attempt_row *attempt,
                          const json_t *report, struct error *error)
{
    const json_t *tails = tree_get(report, "tails");
    if (json_array_size(tails) == 0)
        return 0;
    json_auto_t *stored = log_tail_table_pods(store, attempt->job_id, attempt->id, error);
    if (!stored)
        return -1;
    json_auto_t *by_name = index_by_name(stored);
    /* A crash loop counts as a failure once its job has failed. */
    bool has_failed = text_equal(tree_string(report, "state"), "Failed");
    TREE_EACH_ITEM (tail, tails) {
        /* The tail of a failure is from the container that failed, which says more. */
        const json_t *earlier = tree_get(by_name, tree_string(tail, "name"));
        bool is_kept = kept_logs_same_pod(earlier, tail) && tree_is_true(earlier, "logKept") &&
                       (has_phase(earlier, "Failed") || has_failed);
        SCOPED(buffer_release) struct buffer bytes = {0};
        if (is_kept || tail_index >= PROTOCOL_TAILS ||
            !crypto_base64_decode(tree_string(tail, "text"), &bytes))
            continue;
        SCOPED(buffer_release) struct buffer text = {0};
        log_tail_append(&text, LOG_TAIL_BYTES, buffer_text(&bytes), bytes.length);
        json_auto_t *pod = describe_stopped_pod(tail);
        const struct log_tail_row row = {attempt->job_id, attempt->id, pod, buffer_text(&text)};
        if (log_tail_table_save(store, &row, error) < 0)
            return -1;
    }
    return log_tail_table_prune(store, attempt->job_id, error);
}

void kept_logs_acknowledge(struct dispatch *dispatch, const struct attempt_row *attempt,
                           const json_t *report)
{
    if (!tree_get(report, "tails") || attempt->life.order != ORDER_STOP)
        return;
    json_auto_t *order = transition_order_head(attempt, lifecycle_order_name(ORDER_STOP));
    tree_set(order, json_true(), "tailsKept");
    SCOPED_FREE char *text = tree_dump(order);
    fleet_send(dispatch->fleet, attempt->cluster, text);
}

/* The pods that have a tail to show, by name. One that was last seen in a crash loop may have
 * recovered, so it is shown only if its job failed, and then as having failed. */
static json_t *read_kept(struct store *store, const struct attempt_row *attempt,
                         struct error *error)
{
    json_auto_t *stored = log_tail_table_pods(store, attempt->job_id, attempt->id, error);
    json_t *kept = stored ? json_object() : NULL;
    TREE_EACH_ITEM (pod, stored) {
        if (!has_phase(pod, "Failed") && attempt->life.progress == JOB_FAILED) {
            tree_set_string(pod, "Failed", "phase");
            tree_set(pod, json_incref(tree_get(pod, "exitReason")), "reason");
            tree_remove(pod, "message");
            tree_remove(pod, "waiting");
        }
        if (has_phase(pod, "Failed") && tree_is_true(pod, "logKept"))
            json_object_set(kept, tree_string(pod, "name"), pod);
    }
    return kept;
}

/* The pod as it is to be shown, given the one that was stored with its tail. New reference. */
static json_t *join(const struct attempt_row *attempt, json_t *pod, json_t *kept)
{
    if (!kept_logs_same_pod(kept, pod))
        return json_incref(pod);
    if (tree_get(kept, LOG_CONTAINER)) {
        json_t *joined = json_copy(pod);
        tree_set(joined, json_true(), "logKept");
        tree_set_string(joined, kept_logs_container(kept), LOG_CONTAINER);
        return joined;
    }
    bool is_over =
        has_phase(pod, "Failed") || (!attempt->life.charged && !has_phase(pod, "Succeeded"));
    return json_incref(is_over ? kept : pod);
}

json_t *kept_logs_list_pods(struct store *store, const struct attempt_row *attempt,
                            struct error *error)
{
    json_auto_t *kept = read_kept(store, attempt, error);
    if (!kept)
        return NULL;
    json_t *pods = json_array();
    TREE_EACH_ITEM (pod, attempt->pods) {
        const char *name = tree_string(pod, "name");
        json_array_append_new(pods, join(attempt, pod, tree_get(kept, name)));
        json_object_del(kept, name);
    }
    TREE_EACH_MEMBER (name, pod, kept)
        json_array_append(pods, pod);
    return pods;
}
