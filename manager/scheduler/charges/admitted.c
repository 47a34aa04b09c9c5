#include "manager/scheduler/charges/admitted.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/scheduler/charges/forecast.h"

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

enum {
    VISIT_WORK = 50,   /* to look at an attempt */
    CHANGE_WORK = 600, /* to move it in the order of preemption */
};

struct scheduler_attempt {
    RB_ENTRY(scheduler_attempt) order_link; /* unless it is an orphan */
    struct admitted_entry entry;
    struct booking booking;
    struct local_queue *local;
    struct forecast *forecast;
    enum object_kind class_kind;
    char *class_name; /* NULL if it names none */
    void *owner;
    LIST_ENTRY(scheduler_attempt) link;

    /* Set from the choice to evict it until that has been taken. */
    char *eviction;
    int64_t preemptor;
    TAILQ_ENTRY(scheduler_attempt) eviction_link;
};

/* The attempts that are stopping on one cluster. */
struct stopping_sum {
    struct capacity *cluster;
    charge_list charges;
    size_t count;
};

struct admitted {
    struct configuration *configuration;
    int64_t *work;
    RB_HEAD(attempt_tree, scheduler_attempt) order;
    LIST_HEAD(, scheduler_attempt) all; /* newest first */
    TAILQ_HEAD(, scheduler_attempt) evictions;
    struct map *stopping; /* of struct stopping_sum, by cluster */
    /* Where each part of a review has got to in `all`. NULL once it is done. */
    struct scheduler_attempt *next_to_follow;
    struct scheduler_attempt *next_to_drain;
};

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
    return ORDER(left->booking.stopping, right->booking.stopping);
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

/* These come before and after every real entry. */
static const struct admitted_entry first_entry = {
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
    struct scheduler_attempt probe = {.entry = first_entry, .booking.cluster = cluster};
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
    if (previous)
        probe.booking = previous->booking;
    return seek(admitted, queue, &probe);
}

/* Attempts that are stopping */

static void sum_destroy(void *value)
{
    struct stopping_sum *sum = value;
    free(sum->charges.items);
    free(sum);
}

static void count_stopping(struct admitted *admitted, const struct booking *booking, int sign)
{
    const char *name = capacity_name(booking->cluster);
    struct stopping_sum *sum = map_get(admitted->stopping, name);
    if (!sum) {
        sum = memory_allocate(sizeof(*sum));
        sum->cluster = booking->cluster;
        map_put(admitted->stopping, name, sum);
    }
    ARRAY_EACH (charge, booking->charges)
        charge_list_add(&sum->charges, charge->quota, sign * charge->amount);
    sum->count += (size_t)sign;
    if (sum->count == 0)
        sum_destroy(map_remove(admitted->stopping, name));
}

static size_t shift_stopping(struct admitted *admitted, int sign)
{
    size_t count = 0;
    MAP_EACH (struct stopping_sum, sum, admitted->stopping) {
        if (!capacity_facts(sum->cluster)->online)
            continue;
        charge_list_use(&sum->charges, sign);
        capacity_swap_views(sum->cluster);
        count += sum->count;
        *admitted->work += VISIT_WORK + 5 * (int64_t)sum->charges.count;
    }
    return count;
}

size_t admitted_lift_stopping(struct admitted *admitted)
{
    return shift_stopping(admitted, -1);
}

void admitted_restore_stopping(struct admitted *admitted)
{
    shift_stopping(admitted, 1);
}

static void cancel_eviction(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    if (attempt->eviction)
        TAILQ_REMOVE(&admitted->evictions, attempt, eviction_link);
    free(TAKE(attempt->eviction));
}

void admitted_set_stopping(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    cancel_eviction(admitted, attempt);
    if (attempt->booking.stopping)
        return;
    if (attempt->entry.queue)
        RB_REMOVE(attempt_tree, &admitted->order, attempt);
    booking_lift(&attempt->booking);
    attempt->booking.stopping = true;
    booking_apply(&attempt->booking);
    if (attempt->entry.queue)
        RB_INSERT(attempt_tree, &admitted->order, attempt);
    count_stopping(admitted, &attempt->booking, 1);
    *admitted->work += CHANGE_WORK + 10 * (int64_t)attempt->booking.holdings.count;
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
    attempt->entry.priority = priority;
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
        if (attempt->entry.queue && !attempt->booking.stopping)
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

static void charge_pod_set(struct scheduler_attempt *attempt, const struct pod_set_placement *set)
{
    struct account *account = queue_account(attempt->entry.queue);
    for (size_t i = 0; i < set->flavor_count; i++) {
        const char *resource = set->flavors[i].resource;
        tally each = text_equal(resource, "pods") ? 1 : requests_amount(&set->requests, resource);
        charge_list_add(&attempt->booking.charges,
                        account_quota(account, set->flavors[i].flavor, resource),
                        each * set->count);
    }
}

static void count_in_queues(const struct scheduler_attempt *attempt, int sign)
{
    struct account *usage = local_queue_facts(attempt->local)->usage;
    ARRAY_EACH (charge, attempt->booking.charges) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        quota_use(account_quota(usage, figures->flavor, figures->resource), sign * charge->amount);
    }
    local_queue_count(attempt->local, 0, sign);
    queue_count(attempt->entry.queue, 0, sign);
}

static void charge_queue(struct admitted *admitted, struct scheduler_attempt *attempt,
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
    for (size_t i = 0; i < placement->pod_set_count; i++)
        charge_pod_set(attempt, &placement->pod_sets[i]);
    ARRAY_TRIM(attempt->booking.charges);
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
    attempt->entry =
        (struct admitted_entry){NULL, placement->priority, job_id, placed_at, setbacks};
    attempt->booking.cluster = cluster;
    attempt->forecast = forecast_create(placement);
    LIST_INSERT_HEAD(&admitted->all, attempt, link);
    capacity_count_attempt(cluster, 1);
    if (placement->cluster_queue)
        charge_queue(admitted, attempt, placement);
    attempt->booking.holdings = forecast_follow(attempt->forecast, cluster, NULL, 0);
    booking_apply(&attempt->booking);
    *admitted->work += CHANGE_WORK + 10 * (int64_t)attempt->booking.holdings.count;
    return attempt;
}

bool admitted_set_pods(struct admitted *admitted, struct scheduler_attempt *attempt,
                       const struct pod_group *groups, size_t count)
{
    struct booking *booking = &attempt->booking;
    holding_list next = forecast_follow(attempt->forecast, booking->cluster, groups, count);
    *admitted->work += VISIT_WORK + 10 * (int64_t)next.count;
    if (holdings_equal(&next, &booking->holdings)) {
        holdings_release(&next, booking->cluster);
        return false;
    }
    booking_lift(booking);
    holdings_release(&booking->holdings, booking->cluster);
    booking->holdings = next;
    booking_apply(booking);
    configuration_touch_cluster(admitted->configuration, capacity_name(booking->cluster));
    return true;
}

void admitted_remove(struct admitted *admitted, struct scheduler_attempt *attempt)
{
    struct capacity *cluster = attempt->booking.cluster;
    cancel_eviction(admitted, attempt);
    if (attempt->booking.stopping)
        count_stopping(admitted, &attempt->booking, -1);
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

struct booking *admitted_booking(struct scheduler_attempt *attempt)
{
    return &attempt->booking;
}

struct admitted *admitted_create(struct configuration *configuration, int64_t *work)
{
    struct admitted *admitted = memory_allocate(sizeof(*admitted));
    admitted->configuration = configuration;
    admitted->work = work;
    admitted->stopping = map_create();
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
    map_destroy(admitted->stopping, NULL);
    free(admitted);
}
