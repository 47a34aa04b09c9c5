/* What has been placed: its charges, the room that it takes, and its eviction. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "manager/scheduler/agenda.h"

static void hold_pods(struct booking *booking, const char *node_name, const json_t *requests,
                      int64_t pods)
{
    if (pods <= 0)
        return;
    struct node *node = capacity_node(booking->cluster, node_name);
    booking_hold(booking, node, "pods", pods);
    TREE_EACH_MEMBER (resource, quantity, requests)
        if (!text_equal(resource, "pods"))
            booking_hold(booking, node, resource,
                         (tally)quantity_amount(resource, quantity) * pods);
}

static bool takes_room(const json_t *pod)
{
    const char *phase = tree_string(pod, "phase");
    return *tree_string(pod, "node") &&
           (text_equal(phase, "Pending") || text_equal(phase, "Running"));
}

static int64_t pods_alike(const json_t *pod)
{
    return (int64_t)tally_max(0, tally_min(tree_integer(pod, 1, "alike"), INT32_MAX));
}

static void count_on_node(json_t *nodes, const char *node, int64_t change)
{
    int64_t count = tree_integer(nodes, 0, node) + change;
    tree_set(nodes, count > 0 ? json_integer(count) : NULL, node);
}

/* A bound pod replaces one of the forecast: on its own node if there is one, else the first. The
 * forecast moves with it, so that while the pod is being replaced its node is not given away. */
static void hold_unbound(struct booking *booking, const json_t *pod_set, const json_t *pods)
{
    json_t *forecast = tree_get(pod_set, "nodes");
    json_auto_t *unbound = json_copy(forecast);
    json_auto_t *elsewhere = json_object();
    TREE_EACH_ITEM (pod, pods) {
        if (!takes_room(pod) ||
            !text_equal(tree_string(pod, "podSet"), tree_string(pod_set, "name")))
            continue;
        const char *node = tree_string(pod, "node");
        int64_t foreseen = (int64_t)tally_min(pods_alike(pod), tree_integer(unbound, 0, node));
        count_on_node(unbound, node, -foreseen);
        count_on_node(elsewhere, node, pods_alike(pod) - foreseen);
    }
    TREE_EACH_MEMBER (node, count, unbound) {
        int64_t left = json_integer_value(count);
        for (const char *other; left > 0 && (other = tree_first_key(elsewhere));) {
            int64_t moved = (int64_t)tally_min(left, tree_integer(elsewhere, 0, other));
            count_on_node(forecast, node, -moved);
            count_on_node(forecast, other, moved);
            count_on_node(elsewhere, other, -moved);
            left -= moved;
        }
        hold_pods(booking, node, tree_get(pod_set, "requests"), left);
    }
}

static void book_room(struct booking *booking, const json_t *forecast, const json_t *pods)
{
    TREE_EACH_ITEM (pod, pods)
        if (takes_room(pod))
            hold_pods(booking, tree_string(pod, "node"), tree_get(pod, "requests"),
                      pods_alike(pod));
    TREE_EACH_ITEM (pod_set, forecast)
        hold_unbound(booking, pod_set, pods);
}

static bool same_room(const struct booking *left, const struct booking *right)
{
    if (left->holdings.count != right->holdings.count)
        return false;
    for (size_t i = 0; i < left->holdings.count; i++) {
        const struct holding *first = &left->holdings.items[i];
        const struct holding *second = &right->holdings.items[i];
        if (first->node != second->node || first->column != second->column ||
            first->amount != second->amount)
            return false;
    }
    return true;
}

void scheduler_attempt_set_pods(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                const struct pod_group *groups, size_t count)
{
    json_auto_t *pods = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(pods,
                              json_pack("{s:s*,s:s*,s:s,s:o,s:I}", "podSet", groups[i].pod_set,
                                        "node", groups[i].node, "phase", "Running", "requests",
                                        requests_encode(&groups[i].requests), "alike",
                                        (json_int_t)groups[i].count));
    struct booking next = {.cluster = attempt->booking.cluster};
    book_room(&next, attempt->forecast, pods);
    if (same_room(&next, &attempt->booking)) {
        booking_release(&next);
        return;
    }
    ARRAY_EACH (charge, attempt->booking.charges)
        charges_add(&next.charges, charge->quota, charge->amount);
    booking_release(&attempt->booking);
    attempt->booking = next;
    booking_apply(&attempt->booking);
    next.cluster->status_changed = true;
    scheduler->room_freed = true;
}

static void read_pod_set(struct scheduler_attempt *attempt, const json_t *pod_set)
{
    json_t *requests = tree_get(pod_set, "requests");
    TREE_EACH_MEMBER (resource, flavor, tree_get(pod_set, "flavors")) {
        tally each = text_equal(resource, "pods") ? 1 : amounts_get(requests, resource);
        charges_add(&attempt->booking.charges,
                    account_quota(&attempt->queue->account, tree_as_string(flavor), resource),
                    each * tree_integer(pod_set, 0, "count"));
    }
    json_array_append_new(attempt->forecast,
                          json_pack("{s:s,s:o*,s:o*}", "name", tree_string(pod_set, "name"),
                                    "requests", json_copy(requests), "nodes",
                                    json_copy(tree_get(pod_set, "nodes"))));
}

static void count_locally(struct scheduler *scheduler, struct scheduler_attempt *attempt, int sign)
{
    attempt->local->attempts += (size_t)sign;
    ARRAY_EACH (charge, attempt->booking.charges)
        quota_use(
            account_quota(&attempt->local->usage, charge->quota->flavor, charge->quota->resource),
            sign * charge->amount);
    status_note_change(scheduler, attempt->queue, attempt->local);
}

/* Waiting jobs follow their class. If attempts did not, raising it would have the jobs of one class
 * preempt one another. An attempt's priority does not fall, since no edit may cost it its place. */
static void follow_class(const struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    int32_t priority;
    if (!facts_priority(scheduler, attempt->class_kind, attempt->class_name, &priority) ||
        priority <= attempt->priority)
        return;
    heap_remove(&attempt->queue->attempts, &attempt->order);
    attempt->order.key = attempt->priority = priority;
    heap_add(&attempt->queue->attempts, &attempt->order);
}

void attempts_follow_classes(struct scheduler *scheduler)
{
    MAP_EACH (struct capacity, cluster, scheduler->clusters) {
        struct scheduler_attempt *attempt;
        LIST_FOREACH (attempt, &cluster->attempts, link)
            if (attempt->queue)
                follow_class(scheduler, attempt);
    }
}

static void charge_queue(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                         const json_t *placement)
{
    attempt->queue = queues_use(scheduler, tree_string(placement, "clusterQueue"));
    attempt->local = facts_use_local_queue(scheduler, tree_string(placement, "namespace"),
                                           tree_string(placement, "queue"));
    attempt->priority = (int32_t)tree_integer(placement, 0, "priority");
    attempt->order.key = attempt->priority;
    attempt->class_name = text_copy(facts_priority_class(placement, &attempt->class_kind));
    attempt->forecast = json_array();
    TREE_EACH_ITEM (pod_set, tree_get(placement, "podSets"))
        read_pod_set(attempt, pod_set);
    heap_add(&attempt->queue->attempts, &attempt->order);
    follow_class(scheduler, attempt);
    count_locally(scheduler, attempt, 1);
    /* Once a queue borrows, all of its jobs may become fair game for the rest of its cohort. */
    if (attempt->queue->account.parent && charges_borrow(&attempt->booking.charges))
        agenda_wake_tree(scheduler, attempt->queue);
}

/* Why the attempt must be drained, for the caller to free; or NULL. */
static char *drain_cause(const struct scheduler *scheduler, const struct scheduler_attempt *attempt)
{
    const struct capacity *cluster = attempt->booking.cluster;
    if (!attempt->queue)
        return NULL;
    if (tree_is_true(cluster->object, "spec", "drain"))
        return text_format("cluster %s is being drained", cluster->name);
    if (attempt->queue->rules.draining)
        return text_format("ClusterQueue %s is being drained", attempt->queue->account.name);
    const json_t *local = facts_local_queue(scheduler, attempt->local);
    if (text_equal(tree_string(local, "spec", "stopPolicy"), "HoldAndDrain"))
        return text_format("LocalQueue %s is being drained", attempt->local->name);
    return NULL;
}

struct scheduler_attempt *scheduler_attempt_add(struct scheduler *scheduler,
                                                const struct placement *source, int64_t job_id,
                                                int64_t placed_at)
{
    json_auto_t *placement = placement_encode(source);
    facts_refresh(scheduler);
    struct scheduler_attempt *attempt = memory_allocate(sizeof(*attempt));
    struct capacity *cluster = facts_cluster(scheduler, tree_string(placement, "cluster"));
    attempt->booking.cluster = cluster;
    attempt->job_id = job_id;
    attempt->placed_at = placed_at;
    LIST_INSERT_HEAD(&cluster->attempts, attempt, link);
    cluster->attempt_count++;
    if (tree_get(placement, "clusterQueue"))
        charge_queue(scheduler, attempt, placement);
    book_room(&attempt->booking, attempt->forecast, NULL);
    booking_apply(&attempt->booking);
    SCOPED_FREE char *cause = drain_cause(scheduler, attempt);
    if (cause)
        scheduler->drain_due = true;
    return attempt;
}

void scheduler_attempt_set_owner(struct scheduler_attempt *attempt, void *owner)
{
    attempt->owner = owner;
}

static void cancel_eviction(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    if (attempt->eviction)
        TAILQ_REMOVE(&scheduler->evictions, attempt, eviction_link);
    free(TAKE(attempt->eviction));
}

void scheduler_attempt_set_stopping(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    cancel_eviction(scheduler, attempt);
    attempt->stopping = true;
    LIST_REMOVE(attempt, link);
    LIST_INSERT_HEAD(&attempt->booking.cluster->stopping, attempt, link);
}

static void attempt_destroy(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    cancel_eviction(scheduler, attempt);
    booking_release(&attempt->booking);
    json_decref(attempt->forecast);
    free(attempt->class_name);
    LIST_REMOVE(attempt, link);
    free(attempt);
}

void scheduler_attempt_remove(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    if (attempt->queue) {
        heap_remove(&attempt->queue->attempts, &attempt->order);
        count_locally(scheduler, attempt, -1);
        agenda_wake_tree(scheduler, attempt->queue);
    }
    attempt->booking.cluster->attempt_count--;
    attempt->booking.cluster->status_changed = true;
    scheduler->room_freed = true;
    attempt_destroy(scheduler, attempt);
}

void attempts_evict(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                    int64_t preemptor, char *message)
{
    scheduler_attempt_set_stopping(scheduler, attempt);
    attempt->eviction = message;
    attempt->preemptor = preemptor;
    TAILQ_INSERT_TAIL(&scheduler->evictions, attempt, eviction_link);
}

bool attempts_next_eviction(struct scheduler *scheduler, struct scheduler_decision *decision)
{
    struct scheduler_attempt *attempt = TAILQ_FIRST(&scheduler->evictions);
    if (!attempt)
        return false;
    *decision = (struct scheduler_decision){.type = attempt->preemptor ? SCHEDULER_PREEMPT
                                                                       : SCHEDULER_DRAIN,
                                            .job_id = attempt->preemptor,
                                            .attempt = attempt,
                                            .owner = attempt->owner};
    text_store(decision->message, sizeof(decision->message), attempt->eviction);
    cancel_eviction(scheduler, attempt);
    return true;
}

void attempts_drain(struct scheduler *scheduler)
{
    scheduler->drain_due = false;
    MAP_EACH (struct capacity, cluster, scheduler->clusters) {
        for (struct scheduler_attempt *attempt = LIST_FIRST(&cluster->attempts), *next; attempt;
             attempt = next) {
            next = LIST_NEXT(attempt, link);
            char *cause = drain_cause(scheduler, attempt);
            if (cause)
                attempts_evict(scheduler, attempt, 0, cause);
        }
    }
}

void attempts_release(struct scheduler *scheduler)
{
    MAP_EACH (struct capacity, cluster, scheduler->clusters) {
        struct scheduler_attempt *lists[] = {LIST_FIRST(&cluster->attempts),
                                             LIST_FIRST(&cluster->stopping)};
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            for (struct scheduler_attempt *attempt = lists[i], *next; attempt; attempt = next) {
                next = LIST_NEXT(attempt, link);
                attempt_destroy(scheduler, attempt);
            }
        }
    }
}
