#include "manager/scheduler/preemption.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/claims.h"

enum {
    CLUSTER_CHOICES = 4 /* how many workable clusters are compared */
};

struct hunt {
    struct search *search;
    const charge_list *charges;
    charge_list contested; /* the charges that are short, or all of them if only room is */
    bool within_nominal;   /* the job must end up not borrowing */
    attempt_list candidates;
    bool saw_stopping; /* one more would be a candidate if it were not stopping already */
    struct plan *plan; /* for the cluster in hand; its victims are lifted */
};

static void hunt_release(struct hunt *hunt)
{
    free(hunt->contested.items);
    free(hunt->candidates.items);
}

size_t preemption_lift_stopping(struct search *search)
{
    size_t count = 0;
    MAP_EACH (struct capacity, cluster, search->scheduler->clusters) {
        struct scheduler_attempt *attempt;
        if (!cluster->online)
            continue;
        LIST_FOREACH (attempt, &cluster->stopping, link) {
            search_lift(search, &attempt->booking);
            count++;
        }
    }
    return count;
}

/* Who may be preempted */

/* Whether the job stays within what its queue, or a cohort that `other` is outside of, owns. */
static bool is_entitled(const struct hunt *hunt, const struct account *other)
{
    const struct account *account = &hunt->search->queue->account;
    bool entitled = false;
    charges_use(hunt->charges, 1);
    for (; !entitled && !account_contains(account, other); account = account->parent) {
        entitled = true;
        ARRAY_EACH (charge, *hunt->charges) {
            const struct quota *quota = charge->quota;
            while (quota->account != account)
                quota = quota->parent;
            entitled = entitled && !quota_is_borrowing(quota);
        }
    }
    charges_use(hunt->charges, -1);
    return entitled;
}

/* Whether `quota` and `wanted` meet in a cohort, with all on the way up from `quota` borrowing. */
static bool borrows_against(const struct quota *quota, const struct quota *wanted)
{
    for (; quota_is_borrowing(quota); quota = quota->parent)
        for (const struct quota *above = wanted->parent; above; above = above->parent)
            if (above == quota->parent)
                return true;
    return false;
}

static bool uses_borrowed(const struct hunt *hunt, const struct scheduler_attempt *attempt)
{
    ARRAY_EACH (charge, attempt->booking.charges)
        ARRAY_EACH (wanted, hunt->contested)
            if (borrows_against(charge->quota, wanted->quota))
                return true;
    return false;
}

/* The highest priority that may be preempted in another queue. */
static int64_t cohort_ceiling(const struct hunt *hunt, const struct queue *other)
{
    const struct search *search = hunt->search;
    const struct queue_rules *rules = &search->queue->rules;
    int64_t lower = (int64_t)search->shape->priority - 1;
    bool borrowing = false;
    MAP_EACH (struct quota, quota, other->account.quotas)
        borrowing = borrowing || quota_is_borrowing(quota);
    if (!borrowing || rules->reclaim == PREEMPT_NEVER)
        return INT64_MIN;
    if (search->scheduler->fair_sharing || hunt->within_nominal ||
        is_entitled(hunt, &other->account))
        return rules->reclaim == PREEMPT_ANY ? INT64_MAX : lower;
    return lower < rules->borrow_threshold ? lower : rules->borrow_threshold;
}

static int64_t own_ceiling(const struct search *search)
{
    enum preemption_policy policy = search->queue->rules.within_queue;
    if (policy == PREEMPT_NEVER)
        return INT64_MIN;
    return (int64_t)search->shape->priority - (policy == PREEMPT_LOWER_OR_NEWER ? 0 : 1);
}

static void consider(struct hunt *hunt, struct scheduler_attempt *attempt)
{
    struct search *search = hunt->search;
    if (attempt->queue != search->queue
            ? !uses_borrowed(hunt, attempt)
            : attempt->priority == search->shape->priority && attempt->job_id < search->job_id)
        return;
    int64_t minimum_run = attempt->queue->rules.minimum_run;
    tally protected_until = (tally)attempt->placed_at + minimum_run;
    if (attempt->stopping) {
        hunt->saw_stopping = true;
    } else if (minimum_run > 0 && protected_until > search->now) {
        search->met_protected = true;
        search->retry_at = (int64_t)tally_min(search->retry_at, protected_until);
    } else {
        ARRAY_ADD(hunt->candidates, attempt);
    }
}

/* The heap has the lowest priority on top, so whole branches of it are passed over. */
static void collect_from(struct hunt *hunt, const struct heap *attempts, size_t index,
                         int64_t ceiling)
{
    if (index >= attempts->count || attempts->items[index]->key > ceiling)
        return;
    hunt->search->scheduler->work += 20;
    consider(hunt, CONTAINER_OF(attempts->items[index], struct scheduler_attempt, order));
    collect_from(hunt, attempts, 2 * index + 1, ceiling);
    collect_from(hunt, attempts, 2 * index + 2, ceiling);
}

static void collect(struct hunt *hunt, struct account *account)
{
    struct account *child;
    SLIST_FOREACH (child, &account->children, sibling)
        collect(hunt, child);
    if (!account->is_queue)
        return;
    const struct queue *queue = queue_of(account);
    collect_from(hunt, &queue->attempts, 0,
                 queue == hunt->search->queue ? own_ceiling(hunt->search)
                                              : cohort_ceiling(hunt, queue));
}

/* Other queues' jobs go first, then the lowest priority, then the latest to start. */
static int compare_candidates(const void *left, const void *right, void *own_queue)
{
    const struct scheduler_attempt *first = *(struct scheduler_attempt *const *)left;
    const struct scheduler_attempt *second = *(struct scheduler_attempt *const *)right;
    if ((first->queue == own_queue) != (second->queue == own_queue))
        return first->queue == own_queue ? 1 : -1;
    if (first->priority != second->priority)
        return first->priority < second->priority ? -1 : 1;
    if (first->placed_at != second->placed_at)
        return first->placed_at > second->placed_at ? -1 : 1;
    return (first->job_id < second->job_id) - (first->job_id > second->job_id);
}

/* Taking victims on one cluster */

static bool job_fits(struct hunt *hunt)
{
    struct search *search = hunt->search;
    if (!charges_fit(hunt->charges) || (hunt->within_nominal && charges_borrow(hunt->charges)))
        return false;
    struct packing_request request = search_request(search, 0, ROOM_NOW);
    if (packing_find(&hunt->plan->packing, hunt->plan->cluster, &request, &search->scheduler->work))
        return true;
    search->lacked_room = true;
    return false;
}

static void take(struct hunt *hunt, struct scheduler_attempt *victim)
{
    booking_lift(&victim->booking);
    hunt->search->scheduler->work += 20 + 2 * (int64_t)victim->booking.holdings.count;
    ARRAY_ADD(hunt->plan->victims, victim);
}

static bool take_in_order(struct hunt *hunt, const attempt_list *candidates)
{
    /* Taking too many does no harm, since the needless are put back; so look ever less often. */
    size_t next_look = 1;
    ARRAY_EACH (candidate, *candidates) {
        if ((*candidate)->queue != hunt->search->queue && !uses_borrowed(hunt, *candidate))
            continue;
        take(hunt, *candidate);
        if (hunt->plan->victims.count < next_look)
            continue;
        next_look += next_look / 4 + 1;
        if (job_fits(hunt))
            return true;
    }
    return job_fits(hunt);
}

/* Fair sharing: one queue's candidates, and what is known of the job's claim on them. */
struct rival {
    struct queue *queue;
    struct account *branch;
    double own_share; /* of the preemptor's side, with the job */
    bool entitled;
    attempt_list candidates;
    size_t next;
};

typedef ARRAY(struct rival) rival_list;

static void enlist(struct hunt *hunt, rival_list *rivals, struct scheduler_attempt *candidate)
{
    struct account *own = &hunt->search->queue->account;
    struct account *other = &candidate->queue->account;
    ARRAY_EACH (rival, *rivals) {
        if (rival->queue == candidate->queue) {
            ARRAY_ADD(rival->candidates, candidate);
            return;
        }
    }
    struct rival rival = {.queue = candidate->queue,
                          .branch = account_branch(other, own),
                          .entitled = other == own || is_entitled(hunt, other)};
    charges_use(hunt->charges, 1);
    rival.own_share = account_share(account_branch(own, other));
    charges_use(hunt->charges, -1);
    ARRAY_ADD(rival.candidates, candidate);
    ARRAY_ADD(*rivals, rival);
}

/* The one with candidates left whose side has the highest share. */
static struct rival *richest(const struct hunt *hunt, const rival_list *rivals)
{
    struct rival *best = NULL;
    charges_use(hunt->charges, 1);
    ARRAY_EACH (rival, *rivals) {
        if (rival->next == rival->candidates.count)
            continue;
        struct account *account = &rival->queue->account;
        if (!best || account_share(account_branch(account, &best->queue->account)) >
                         account_share(account_branch(&best->queue->account, account)))
            best = rival;
    }
    charges_use(hunt->charges, -1);
    hunt->search->scheduler->work += 50 * (int64_t)rivals->count;
    return best;
}

/* The rival's share must be above the preemptor's; with `gently`, it must not end up below. */
static bool is_fair(const struct hunt *hunt, const struct rival *rival,
                    const struct scheduler_attempt *candidate, bool gently)
{
    if (rival->queue != hunt->search->queue && !uses_borrowed(hunt, candidate))
        return false;
    if (rival->entitled)
        return true;
    if (rival->own_share >= account_share(rival->branch))
        return false;
    charges_use(&candidate->booking.charges, -1);
    bool stays_ahead = rival->own_share <= account_share(rival->branch);
    charges_use(&candidate->booking.charges, 1);
    return stays_ahead || !gently;
}

static bool take_fairly(struct hunt *hunt, const attempt_list *candidates)
{
    rival_list rivals = {0};
    bool fits = false;
    ARRAY_EACH (candidate, *candidates)
        enlist(hunt, &rivals, *candidate);
    for (int round = 0; round < 2 && !fits; round++) {
        ARRAY_EACH (rival, rivals)
            rival->next = 0;
        for (struct rival *rival; !fits && (rival = richest(hunt, &rivals));) {
            struct scheduler_attempt *candidate = rival->candidates.items[rival->next++];
            if (!candidate->booking.applied || !is_fair(hunt, rival, candidate, round == 0))
                continue;
            take(hunt, candidate);
            fits = job_fits(hunt);
        }
    }
    ARRAY_EACH (rival, rivals)
        free(rival->candidates.items);
    free(rivals.items);
    return fits;
}

/* Puts back, last first, each victim that the job can do without. */
static bool spare_some(struct hunt *hunt)
{
    attempt_list *victims = &hunt->plan->victims;
    size_t before = victims->count;
    for (size_t i = victims->count; i-- > 0;) {
        booking_apply(&victims->items[i]->booking);
        if (!job_fits(hunt))
            booking_lift(&victims->items[i]->booking);
    }
    victims->count = 0;
    for (size_t i = 0; i < before; i++)
        if (!victims->items[i]->booking.applied)
            victims->items[victims->count++] = victims->items[i];
    return victims->count < before;
}

static bool hunt_on_cluster(struct hunt *hunt, struct plan *plan, attempt_list *candidates)
{
    hunt->plan = plan;
    qsort_r(candidates->items, candidates->count, sizeof(void *), compare_candidates,
            hunt->search->queue);
    bool fits = hunt->search->scheduler->fair_sharing ? take_fairly(hunt, candidates)
                                                      : take_in_order(hunt, candidates);
    /* First fit is not monotonic: sparing one victim can make another needless. */
    while (fits && spare_some(hunt))
        continue;
    fits = fits && plan->victims.count > 0 && job_fits(hunt);
    plan->borrows = charges_borrow(hunt->charges);
    ARRAY_EACH (victim, plan->victims)
        booking_apply(&(*victim)->booking);
    hunt->plan = NULL;
    return fits;
}

/* Choosing the cluster */

static int64_t dearest_victim(const struct plan *plan)
{
    int64_t highest = INT64_MIN;
    ARRAY_EACH (victim, plan->victims)
        highest = (int64_t)tally_max(highest, (*victim)->priority);
    return highest;
}

static bool is_cheaper(const struct plan *plan, const struct plan *other)
{
    if (dearest_victim(plan) != dearest_victim(other))
        return dearest_victim(plan) < dearest_victim(other);
    return plan->victims.count < other->victims.count;
}

static void list_destroy(void *value)
{
    attempt_list *list = value;
    free(list->items);
    free(list);
}

static struct map *group_by_cluster(const attempt_list *attempts)
{
    struct map *lists = map_create();
    ARRAY_EACH (attempt, *attempts) {
        const char *name = (*attempt)->booking.cluster->name;
        attempt_list *list = map_get(lists, name);
        if (!list) {
            list = memory_allocate(sizeof(*list));
            map_put(lists, name, list);
        }
        ARRAY_ADD(*list, *attempt);
    }
    return lists;
}

static void collect_candidates(struct hunt *hunt, bool within_nominal)
{
    hunt->within_nominal = within_nominal;
    hunt->contested.count = hunt->candidates.count = 0;
    bool short_of_quota = !charges_fit(hunt->charges);
    ARRAY_EACH (charge, *hunt->charges)
        if (!short_of_quota || charge->amount > quota_available(charge->quota))
            ARRAY_ADD(hunt->contested, *charge);
    collect(hunt, account_root(&hunt->search->queue->account));
}

static bool hunt_everywhere(struct hunt *hunt, struct plan *best, bool within_nominal)
{
    collect_candidates(hunt, within_nominal);
    struct map *lists = group_by_cluster(&hunt->candidates);
    size_t found = 0;
    ARRAY_EACH (target, hunt->search->targets) {
        attempt_list *candidates = map_get(lists, target->cluster->name);
        SCOPED(plan_release)
        struct plan trial = {.assignment = best->assignment, .cluster = target->cluster};
        if (!candidates || !hunt_on_cluster(hunt, &trial, candidates))
            continue;
        if (found++ == 0 || is_cheaper(&trial, best))
            plan_move(best, &trial);
        if (found == CLUSTER_CHOICES)
            break;
    }
    map_destroy(lists, list_destroy);
    return found > 0;
}

static bool fits_without_victims(struct hunt *hunt, struct plan *plan)
{
    hunt->plan = plan;
    hunt->within_nominal = false;
    plan->borrows = charges_borrow(hunt->charges);
    ARRAY_EACH (target, hunt->search->targets) {
        plan->cluster = target->cluster;
        if (job_fits(hunt))
            return true;
    }
    return false;
}

/* A queue that has not used up its nominal quota may take it back by also evicting its own jobs. */
static bool could_stay_within_nominal(const struct hunt *hunt)
{
    const struct search *search = hunt->search;
    if (search->queue->rules.reclaim == PREEMPT_NEVER || !search->queue->account.parent ||
        !charges_borrow(hunt->charges))
        return false;
    if (search->scheduler->fair_sharing)
        return false;
    ARRAY_EACH (charge, *hunt->charges)
        if (charge->amount > charge->quota->nominal ||
            charge->quota->usage >= charge->quota->nominal)
            return false;
    return true;
}

static bool find_victims(struct hunt *hunt, struct plan *plan)
{
    const struct queue_rules *rules = &hunt->search->queue->rules;
    bool both_ways = could_stay_within_nominal(hunt);
    bool nominal_first = both_ways && rules->borrow_threshold == INT64_MIN;
    return hunt_everywhere(hunt, plan, nominal_first) ||
           (both_ways && hunt_everywhere(hunt, plan, !nominal_first));
}

bool preemption_plan(struct search *search, struct plan *plan)
{
    SCOPED(hunt_release) struct hunt hunt = {.search = search, .charges = &search->flavors.charges};
    if (!charges_are_possible(hunt.charges))
        return false;
    size_t mark = search->lifted.count;
    search_list_targets(search);
    bool found = preemption_lift_stopping(search) > 0 && fits_without_victims(&hunt, plan);
    size_t lifted = search->lifted.count;
    if (found) {
        /* A job that could evict nobody just waits its turn, and holds nothing. */
        search_restore_to(search, mark);
        collect_candidates(&hunt, could_stay_within_nominal(&hunt));
        found = hunt.candidates.count > 0 || hunt.saw_stopping;
    } else {
        /* Nobody is evicted to get round a reservation. */
        claims_lift_reservations(search);
        bool known_short = search->lifted.count == lifted;
        found = (known_short || !fits_without_victims(&hunt, plan)) && find_victims(&hunt, plan);
    }
    search_restore_to(search, mark);
    plan->waits = found;
    return found;
}

char *preemption_message(const struct search *search, const struct scheduler_attempt *victim)
{
    if (victim->queue == search->queue)
        return text_format("preempted by %s job of priority %d in ClusterQueue %s",
                           victim->priority == search->shape->priority ? "an older" : "a",
                           search->shape->priority, search->queue->account.name);
    const char *purpose = !search->plan.borrows             ? "took back the quota that it had lent"
                          : search->scheduler->fair_sharing ? "has a lower share of the cohort"
                                                            : "has a job of higher priority";
    return text_format("preempted while on borrowed quota: ClusterQueue %s %s",
                       search->queue->account.name, purpose);
}
