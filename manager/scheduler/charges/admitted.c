#include "manager/scheduler/charges/admitted.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/scheduler/charges/attempt.h"

/* The order of preemption */

int admitted_compare(const struct admitted_entry *left, const struct admitted_entry *right)
{
    if (left->priority != right->priority)
        return ORDER(left->priority, right->priority);
    if (left->placed_at != right->placed_at)
        return ORDER(right->placed_at, left->placed_at);
    return ORDER(right->job_id, left->job_id);
}

static int compare_groups(const struct scheduler_attempt *left,
                          const struct scheduler_attempt *right)
{
    if (left->entry.queue != right->entry.queue)
        return ORDER((uintptr_t)left->entry.queue, (uintptr_t)right->entry.queue);
    if (left->booking.cluster != right->booking.cluster)
        return ORDER((uintptr_t)left->booking.cluster, (uintptr_t)right->booking.cluster);
    return ORDER(left->entry.stopping, right->entry.stopping);
}

static int compare_attempts(const struct scheduler_attempt *left,
                            const struct scheduler_attempt *right)
{
    int order = compare_groups(left, right);
    if (order == 0)
        order = admitted_compare(&left->entry, &right->entry);
    return order ? order : ORDER((uintptr_t)left, (uintptr_t)right);
}

SEARCH_TREE_FUNCTIONS(attempt_tree, scheduler_attempt, order_link, compare_attempts)

const struct admitted_entry admitted_first_entry = {
    .priority = INT32_MIN, .placed_at = INT64_MAX, .job_id = INT64_MAX};
static const struct admitted_entry last_entry = {
    .priority = INT32_MAX, .placed_at = INT64_MIN, .job_id = INT64_MIN};

static struct scheduler_attempt *seek(struct admitted *admitted, struct queue *queue,
                                      struct scheduler_attempt *probe)
{
    probe->entry.queue = queue;
    *admitted->work += VISIT_WORK;
    struct scheduler_attempt *found = RB_NFIND(attempt_tree, &admitted->order, probe);
    return found && found->entry.queue == queue ? found : NULL;
}

struct scheduler_attempt *admitted_first_running(struct admitted *admitted, struct queue *queue,
                                                 struct capacity *cluster)
{
    struct scheduler_attempt probe = {.entry = admitted_first_entry, .booking.cluster = cluster};
    struct scheduler_attempt *found = seek(admitted, queue, &probe);
    return found && compare_groups(found, &probe) == 0 ? found : NULL;
}

struct scheduler_attempt *admitted_next_in_group(struct scheduler_attempt *attempt)
{
    struct scheduler_attempt *next = RB_NEXT(attempt_tree, NULL, attempt);
    return next && compare_groups(next, attempt) == 0 ? next : NULL;
}

struct scheduler_attempt *admitted_next_group(struct admitted *admitted, struct queue *queue,
                                              const struct scheduler_attempt *previous)
{
    struct scheduler_attempt probe = {.entry = last_entry};
    if (previous) {
        probe.booking.cluster = previous->booking.cluster;
        probe.entry.stopping = previous->entry.stopping;
    }
    return seek(admitted, queue, &probe);
}

struct scheduler_attempt *admitted_newest(struct admitted *admitted)
{
    return LIST_FIRST(&admitted->all);
}

struct scheduler_attempt *admitted_older(struct scheduler_attempt *attempt)
{
    return LIST_NEXT(attempt, link);
}

/* Attempts that are stopping */

static void cancel_eviction(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    if (attempt->eviction)
        TAILQ_REMOVE(&admitted->evictions, attempt, eviction_link);
    free(TAKE(attempt->eviction));
}

void admitted_set_stopping(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    cancel_eviction(admitted, attempt);
    if (attempt->entry.stopping)
        return;
    if (attempt->entry.queue)
        RB_REMOVE(attempt_tree, &admitted->order, attempt);
    attempt_unbook(admitted, attempt);
    resizes_forbid(attempt);
    attempt_set_stuck(attempt, false);
    timeline_remove(admitted, attempt);
    attempt->entry.stopping = true;
    attempt_book(admitted, attempt);
    if (attempt->entry.queue)
        RB_INSERT(attempt_tree, &admitted->order, attempt);
    *admitted->work += CHANGE_WORK;
}

bool admitted_set_stuck(struct admitted *admitted, struct scheduler_attempt *attempt, bool stuck)
{
    if (attempt->stuck == stuck)
        return false;
    resizes_unlist(attempt);
    attempt_unbook(admitted, attempt);
    attempt_set_stuck(attempt, stuck);
    attempt_book(admitted, attempt);
    resizes_list(attempt);
    return true;
}

void admitted_evict(struct admitted *admitted, struct scheduler_attempt *attempt, int64_t preemptor,
                    char *message)
{
    admitted_set_stopping(admitted, attempt);
    attempt->eviction = message;
    attempt->preemptor = preemptor;
    TAILQ_INSERT_TAIL(&admitted->evictions, attempt, eviction_link);
}

bool admitted_has_evictions(const struct admitted *admitted)
{
    return !TAILQ_EMPTY(&admitted->evictions);
}

struct admitted_eviction admitted_take_eviction(struct admitted *admitted)
{
    struct scheduler_attempt *attempt = TAILQ_FIRST(&admitted->evictions);
    TAILQ_REMOVE(&admitted->evictions, attempt, eviction_link);
    return (struct admitted_eviction){attempt, attempt->owner, attempt->preemptor,
                                      TAKE(attempt->eviction)};
}

/* Reviews */

/* Waiting jobs follow their class. If attempts did not, raising it would have the jobs of one class
 * preempt one another. An attempt's priority does not fall, since no edit may cost it its place. */
static void follow_class(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    struct priority_class class = {attempt->class_kind, attempt->class_name};
    int32_t priority;
    if (!settings_priority(configuration_settings(admitted->configuration), class, &priority) ||
        priority <= attempt->entry.priority)
        return;
    RB_REMOVE(attempt_tree, &admitted->order, attempt);
    resizes_unlist(attempt);
    attempt->entry.priority = priority;
    resizes_list(attempt);
    RB_INSERT(attempt_tree, &admitted->order, attempt);
    *admitted->work += CHANGE_WORK;
}

/* Why the attempt must be drained, for the caller to free; or NULL. */
static char *drain_cause(const struct scheduler_attempt *attempt)
{
    const struct capacity_facts *cluster = capacity_facts(attempt->booking.cluster);
    const struct queue *queue = attempt->entry.queue;
    if (cluster->draining)
        return text_format("cluster %s is being drained", cluster->name);
    if (queue_rules(queue)->draining)
        return text_format("ClusterQueue %s is being drained", queue_name(queue));
    if (local_queue_facts(attempt->local)->draining)
        return text_format("LocalQueue %s is being drained", local_queue_name(attempt->local));
    return NULL;
}

void admitted_begin_review(struct admitted *admitted, bool priorities_changed)
{
    if (priorities_changed)
        admitted->next_to_follow = LIST_FIRST(&admitted->all);
    if (configuration_began_drain(admitted->configuration))
        admitted->next_to_drain = LIST_FIRST(&admitted->all);
}

/* Passes over orphans and those that are stopping. NULL at the end, or at the limit. */
static struct scheduler_attempt *review_next(struct admitted *admitted,
                                             struct scheduler_attempt **cursor, int64_t limit)
{
    while (*cursor && *admitted->work < limit) {
        struct scheduler_attempt *attempt = *cursor;
        *cursor = LIST_NEXT(attempt, link);
        *admitted->work += VISIT_WORK;
        if (attempt->entry.queue && !attempt->entry.stopping)
            return attempt;
    }
    return NULL;
}

void admitted_follow_classes(struct admitted *admitted, int64_t limit)
{
    struct scheduler_attempt *attempt;
    while ((attempt = review_next(admitted, &admitted->next_to_follow, limit)))
        follow_class(admitted, attempt);
}

void admitted_drain(struct admitted *admitted, int64_t limit)
{
    struct scheduler_attempt *attempt;
    while ((attempt = review_next(admitted, &admitted->next_to_drain, limit))) {
        char *cause = drain_cause(attempt);
        if (cause)
            admitted_evict(admitted, attempt, 0, cause);
    }
}

bool admitted_is_reviewed(const struct admitted *admitted)
{
    return !admitted->next_to_follow && !admitted->next_to_drain;
}

/* Attempts */

static void count_in_queues(const struct scheduler_attempt *attempt, int sign)
{
    local_queue_count(attempt->local, 0, sign);
    queue_count(attempt->entry.queue, 0, sign);
}

void admitted_touch(struct admitted *admitted, const struct scheduler_attempt *attempt)
{
    configuration_touch_cluster(admitted->configuration, capacity_name(attempt->booking.cluster));
    if (attempt->entry.queue)
        count_in_queues(attempt, 0);
}

static void join_queue(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct placement *placement)
{
    struct priority_class class =
        settings_choose_class(placement->workload_priority_class, placement->priority_class);
    attempt->entry.queue =
        queues_use(configuration_queues(admitted->configuration), placement->cluster_queue);
    attempt->local = local_queues_use(configuration_local_queues(admitted->configuration),
                                      placement->namespace, placement->queue);
    attempt->class_kind = class.kind;
    attempt->class_name = text_copy(class.name);
    RB_INSERT(attempt_tree, &admitted->order, attempt);
    follow_class(admitted, attempt);
    count_in_queues(attempt, 1);
    SCOPED_FREE char *cause = drain_cause(attempt);
    if (cause)
        admitted->next_to_drain = attempt;
}

struct scheduler_attempt *admitted_add(struct admitted *admitted, const struct placement *placement,
                                       int64_t job_id, int64_t placed_at, struct setbacks setbacks)
{
    struct scheduler_attempt *attempt = memory_allocate(sizeof(*attempt));
    struct capacity *cluster = configuration_touch_cluster(
        admitted->configuration, placement->cluster ? placement->cluster : "");
    attempt->entry = (struct admitted_entry){
        NULL, placement->priority, false, job_id, placed_at, setbacks, .expected_end = CLOCK_NEVER};
    timeline_add(admitted, attempt, placement);
    attempt->booking.cluster = cluster;
    attempt->forecast = forecast_create(placement);
    LIST_INSERT_HEAD(&admitted->all, attempt, link);
    capacity_count_attempt(cluster, 1);
    if (placement->cluster_queue)
        join_queue(admitted, attempt, placement);
    attempt_set_placement(attempt, placement, false);
    attempt->booking.holdings = forecast_follow(attempt->forecast, cluster, NULL, 0);
    attempt_book(admitted, attempt);
    *admitted->work += CHANGE_WORK;
    return attempt;
}

static bool same_holdings(const holding_list *left, const holding_list *right,
                          const struct scheduler_attempt *attempt)
{
    const struct sizing *sizing = attempt->sizing;
    return !(sizing && (sizing->leaving.applied || sizing->held_up.applied)) &&
           holdings_equal(left, right);
}

bool admitted_set_pods(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct pod_group *groups, size_t count)
{
    struct booking *booking = &attempt->booking;
    holding_list next = forecast_follow(attempt->forecast, booking->cluster, groups, count);
    bool has_changed = !same_holdings(&next, &booking->holdings, attempt);
    *admitted->work += VISIT_WORK + 10 * (int64_t)next.count;
    resizes_unlist(attempt);
    if (has_changed) {
        attempt_unbook(admitted, attempt);
        holdings_release(&booking->holdings, booking->cluster);
        booking->holdings = next;
        forecast_forget_orders(attempt->forecast);
        attempt_book(admitted, attempt);
        configuration_touch_cluster(admitted->configuration, capacity_name(booking->cluster));
    } else {
        holdings_release(&next, booking->cluster);
    }
    resizes_list(attempt);
    return has_changed;
}

static bool keeps_as_many(const struct placement *before, const struct placement *after,
                          bool with_leavers)
{
    for (size_t i = 0; i < before->pod_set_count; i++) {
        const struct pod_set_placement *old = &before->pod_sets[i];
        const struct pod_set_placement *new = &after->pod_sets[i];
        if (old->count != new->count || old->released != new->released ||
            (with_leavers && old->leaving != new->leaving))
            return false;
    }
    return true;
}

bool admitted_recharge(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct placement *placement, bool resizable)
{
    const struct sizing *sizing = attempt->sizing;
    bool is_same = sizing && keeps_as_many(&sizing->placement, placement, true);
    resizes_unlist(attempt);
    attempt_unbook(admitted, attempt);
    if (sizing && !keeps_as_many(&sizing->placement, placement, false))
        resizes_break_pledges(attempt);
    attempt_set_placement(attempt, placement, resizable || (sizing && sizing->resizable));
    attempt_book(admitted, attempt);
    resizes_list(attempt);
    if (!is_same)
        admitted_touch(admitted, attempt);
    return !is_same;
}

void admitted_remove(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    struct capacity *cluster = attempt->booking.cluster;
    cancel_eviction(admitted, attempt);
    attempt_unbook(admitted, attempt);
    resizes_forbid(attempt);
    attempt_drop_sizing(attempt);
    timeline_remove(admitted, attempt);
    if (attempt->entry.queue) {
        RB_REMOVE(attempt_tree, &admitted->order, attempt);
        count_in_queues(attempt, -1);
        local_queue_let_go(attempt->local);
        queue_let_go(attempt->entry.queue);
    }
    if (admitted->next_to_follow == attempt)
        admitted->next_to_follow = LIST_NEXT(attempt, link);
    if (admitted->next_to_drain == attempt)
        admitted->next_to_drain = LIST_NEXT(attempt, link);
    LIST_REMOVE(attempt, link);
    capacity_count_attempt(cluster, -1);
    configuration_touch_cluster(admitted->configuration, capacity_name(cluster));
    booking_release(&attempt->booking);
    forecast_destroy(attempt->forecast);
    free(attempt->class_name);
    free(attempt);
}

void admitted_set_owner(struct scheduler_attempt *attempt, void *owner)
{
    attempt->owner = owner;
}

const struct admitted_entry *admitted_entry(const struct scheduler_attempt *attempt)
{
    return &attempt->entry;
}

const struct local_queue *admitted_local_queue(const struct scheduler_attempt *attempt)
{
    return attempt->local;
}

struct booking *admitted_booking(struct scheduler_attempt *attempt)
{
    return &attempt->booking;
}

struct admitted *admitted_create(struct configuration *configuration, struct run_times *run_times,
                                 int64_t *work)
{
    struct admitted *admitted = memory_allocate(sizeof(*admitted));
    admitted->configuration = configuration;
    admitted->run_times = run_times;
    admitted->work = work;
    admitted->ending = map_create();
    admitted->resizes = resizes_create(admitted);
    TAILQ_INIT(&admitted->evictions);
    return admitted;
}

void admitted_destroy(struct admitted *admitted)
{
    for (struct scheduler_attempt *attempt = LIST_FIRST(&admitted->all), *next; attempt;
         attempt = next) {
        next = LIST_NEXT(attempt, link);
        admitted_remove(admitted, attempt);
    }
    map_destroy(admitted->ending, NULL);
    free(admitted->held_up.items);
    resizes_destroy(admitted->resizes);
    free(admitted);
}
