/* Joins the scheduler's parts: it hands each call to the part concerned, and tells the parts above
 * that one what follows. A folder may use only those listed with it:
 *
 *   support        arrays, sums and rankings
 *   shapes         shapes packed small, and gangs       support
 *   quota          Kueue's arithmetic                   support
 *   nodes          room, and fitting pods into it       support, shapes
 *   configuration  queues, sets and priorities          all of the above
 *   charges        attempts, claims and resizes         all of the above
 *   reservations   what is kept or closed, and when     all of the above
 *   order          which waiting job is tried next      all of the above
 *   fit            the search for one job               all of the above but order
 *   explanation    what users see                       all of the above
 *   outlook        when waiting jobs should start       all of the above but explanation */
#include "manager/scheduler/scheduler.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "manager/scheduler/fit/placing.h"
#include "manager/scheduler/parts.h"
#include "manager/scheduler/support/work.h"

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(SCHEDULER_UNTIL_ASKED == AVOIDANCE_LASTS, "the two name one time");

#define SECOND_LOOK (30 * CLOCK_SECOND)

enum {
    /* Promises are worked out afresh after every change, with up to about a fifth of the time. */
    PROMISING_SAVINGS = 4000000,
    PROMISING_INCOME = 50000,
};

struct scheduler *scheduler_create(void)
{
    struct scheduler *self = memory_allocate(sizeof(*self));
    self->configuration = configuration_create();
    self->second_look_at = CLOCK_NEVER;
    self->run_times = run_times_create();
    self->promising = allowance_create(PROMISING_SAVINGS, PROMISING_INCOME);
    self->admitted = admitted_create(self->configuration, self->run_times, &self->work);
    self->claims = claims_create(self->configuration);
    self->reservations = reservations_create(self->configuration, self->admitted, &self->work);
    self->setbacks = setback_records_create();
    self->agenda = agenda_create(self->configuration, &self->work);
    self->routes = routes_create(self->configuration, self->agenda, self->run_times, &self->work);
    self->lines = lines_create(self->routes, self->agenda, self->claims, &self->work);
    self->outlook = outlook_create(&self->grounds, self->lines, self->agenda);
    self->grounds = (struct search_grounds){self->configuration, self->admitted, self->claims,
                                            &self->work, self->reservations};
    return self;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    outlook_destroy(scheduler->outlook);
    lines_destroy(scheduler->lines);
    routes_destroy(scheduler->routes);
    agenda_destroy(scheduler->agenda);
    setback_records_destroy(scheduler->setbacks);
    reservations_destroy(scheduler->reservations);
    claims_destroy(scheduler->claims);
    admitted_destroy(scheduler->admitted);
    run_times_destroy(scheduler->run_times);
    configuration_destroy(scheduler->configuration);
    free(scheduler);
}

int64_t scheduler_work(const struct scheduler *scheduler)
{
    return scheduler->work;
}

/* Following changes */

static bool is_any(const struct scheduler *scheduler, struct claim *claim)
{
    (void)scheduler;
    (void)claim;
    return true;
}

static bool loses_cluster(const struct scheduler *scheduler, struct claim *claim)
{
    return configuration_will_forget(scheduler->configuration, claim_booking(claim)->cluster);
}

static bool has_lost_queue(const struct scheduler *scheduler, struct claim *claim)
{
    (void)scheduler;
    const struct routing *routing = route_routing(lines_job_route(claim_terms(claim)->owner));
    return routing->problem || routing->queue != claim_terms(claim)->precedence.queue;
}

static void drop_claims(struct scheduler *scheduler, bool preempting,
                        bool (*must_go)(const struct scheduler *scheduler, struct claim *claim))
{
    for (struct claim *claim = claims_first(scheduler->claims, preempting), *next; claim;
         claim = next) {
        next = claim_next(claim);
        if (must_go(scheduler, claim))
            lines_drop_claim(scheduler->lines, claim_terms(claim)->owner);
    }
}

/* A first slice of what follows is done at once. That is all of it in most installations. */
static void rebuild(struct scheduler *scheduler)
{
    struct configuration_edits edits = configuration_edits(scheduler->configuration);
    int64_t limit = scheduler->work + WORK_SLICE / 2;
    lines_drop_refusals(scheduler->lines);
    drop_claims(scheduler, false, is_any);
    drop_claims(scheduler, true, loses_cluster);
    configuration_rebuild(scheduler->configuration);
    routes_invalidate(scheduler->routes, edits.fit);
    drop_claims(scheduler, true, has_lost_queue);
    admitted_begin_review(scheduler->admitted, edits.priorities);
    routes_update(scheduler->routes, limit);
    admitted_follow_classes(scheduler->admitted, limit);
    scheduler->layout_changed = true;
}

void scheduler_refresh(struct scheduler *scheduler)
{
    if (configuration_edits(scheduler->configuration).any)
        rebuild(scheduler);
    if (!scheduler->layout_changed)
        return;
    scheduler->layout_changed = false;
    scheduler->layout++;
    claims_note_change(scheduler->claims);
    MAP_EACH (struct capacity, cluster, configuration_clusters(scheduler->configuration))
        capacity_refresh_growth(cluster, &scheduler->work);
    reservations_follow_layout(scheduler->reservations);
    agenda_wake_all(scheduler->agenda);
}

void scheduler_note_freed_room(struct scheduler *scheduler)
{
    claims_note_change(scheduler->claims);
    reservations_note_attempts(scheduler->reservations);
    agenda_note_freed_room(scheduler->agenda);
}

/* Configuration */

void scheduler_set_object(struct scheduler *scheduler, const json_t *object)
{
    configuration_set_object(scheduler->configuration, object);
    reservations_note_object(scheduler->reservations, object);
}

void scheduler_remove_object(struct scheduler *scheduler, const json_t *object)
{
    configuration_remove_object(scheduler->configuration, object);
}

void scheduler_set_fair_sharing(struct scheduler *scheduler, bool enabled)
{
    configuration_set_fair_sharing(scheduler->configuration, enabled);
}

void scheduler_set_calendar(struct scheduler *scheduler, int64_t offset)
{
    configuration_set_date_offset(scheduler->configuration, offset);
}

/* Waiting jobs */

struct scheduler_shape *scheduler_shape_create(struct scheduler *scheduler,
                                               const struct shape *shape)
{
    scheduler_refresh(scheduler);
    return lines_add_shape(scheduler->lines, shape);
}

void scheduler_shape_release(struct scheduler *scheduler, struct scheduler_shape *shape)
{
    if (shape)
        lines_release_shape(scheduler->lines, shape);
}

struct scheduler_job *scheduler_job_add(struct scheduler *scheduler, struct scheduler_shape *shape,
                                        const struct scheduler_arrival *arrival)
{
    struct scheduler_job *job = lines_add_job(
        scheduler->lines, shape,
        &(struct job_facts){arrival->id, arrival->since, arrival->submitted_at, arrival->run});
    outlook_note_arrival(scheduler->outlook);
    struct setbacks setbacks = setback_records_take(scheduler->setbacks, arrival->id);
    if (setbacks.count)
        lines_set_setbacks(scheduler->lines, job, setbacks);
    return job;
}

void scheduler_job_remove(struct scheduler *scheduler, struct scheduler_job *job)
{
    outlook_note_departure(scheduler->outlook, lines_job_id(job), CLOCK_NEVER);
    lines_remove_job(scheduler->lines, job);
}

void scheduler_job_gate(struct scheduler *scheduler, struct scheduler_job *job, const char *reason)
{
    lines_gate(scheduler->lines, job, reason);
}

void scheduler_job_avoid(struct scheduler *scheduler, struct scheduler_job *job,
                         const char *cluster, int64_t until, const char *reason)
{
    lines_avoid(scheduler->lines, job, cluster, until, reason ? reason : "it was withdrawn");
}

void scheduler_job_avoid_node(struct scheduler *scheduler, struct scheduler_job *job,
                              const char *cluster, const char *node, int64_t until)
{
    lines_avoid_node(scheduler->lines, job, cluster, node, until);
}

void scheduler_job_put_first(struct scheduler *scheduler, struct scheduler_job *job)
{
    lines_put_first(scheduler->lines, job);
}

void scheduler_job_prefer(struct scheduler *scheduler, struct scheduler_job *job,
                          const char *cluster)
{
    lines_prefer(scheduler->lines, job, cluster);
}

bool scheduler_job_is_hopeless(struct scheduler *scheduler, const struct scheduler_job *job)
{
    scheduler_refresh(scheduler);
    const struct preferences *preferences = &lines_job_circumstances(job)->preferences;
    const struct queue *queue = route_routing(lines_job_route(job))->queue;
    const struct cluster_set *set = queue ? queue_rules(queue)->set : NULL;
    if (!set || preferences->avoidances.count == 0)
        return false;
    SCOPED(shape_release) struct shape shape = lines_job_shape(scheduler->lines, job);
    struct error reported_by_routing;
    json_auto_t *selector = selector_parse(shape.cluster_selector, &reported_by_routing);
    size_t refusals = 0;
    ARRAY_EACH (member, set->members) {
        if (selector && !selector_matches(selector, capacity_facts(*member)->labels))
            continue;
        if (!preferences_find(preferences, capacity_name(*member), SCHEDULER_UNTIL_ASKED))
            return false;
        refusals++;
    }
    return refusals > 0;
}

bool scheduler_job_preempts(const struct scheduler_job *job)
{
    return claim_is_preempting(lines_job_circumstances(job)->claim);
}

void scheduler_pause_through(struct scheduler *scheduler, int64_t id)
{
    lines_pause_through(scheduler->lines, id);
}

/* Attempts */

/* Once a queue borrows, the rest of its cohort may be able to preempt any of its jobs. */
static void note_borrowing(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    const struct queue *queue = admitted_entry(attempt)->queue;
    if (!queue || !account_parent(queue_account(queue)))
        return;
    ARRAY_EACH (each, admitted_booking(attempt)->charges) {
        if (quota_is_borrowing(each->quota)) {
            agenda_wake_reclaimers(scheduler->agenda, queue);
            return;
        }
    }
}

static struct scheduler_attempt *charge(struct scheduler *scheduler,
                                        const struct placement *placement, int64_t job_id,
                                        int64_t placed_at, struct setbacks setbacks)
{
    struct scheduler_attempt *attempt =
        admitted_add(scheduler->admitted, placement, job_id, placed_at, setbacks);
    claims_note_change(scheduler->claims);
    reservations_note_attempts(scheduler->reservations);
    note_borrowing(scheduler, attempt);
    return attempt;
}

/* For the jobs that want its quota or its room. */
static void wake_waiters(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    claims_note_release(scheduler->claims, admitted_entry(attempt)->queue,
                        admitted_booking(attempt), &scheduler->work);
    if (admitted_entry(attempt)->queue)
        agenda_wake_tree(scheduler->agenda, admitted_entry(attempt)->queue);
    agenda_note_freed_room(scheduler->agenda);
}

struct scheduler_attempt *scheduler_attempt_add(struct scheduler *scheduler,
                                                const struct placement *placement, int64_t job_id,
                                                int64_t placed_at)
{
    scheduler_refresh(scheduler);
    return charge(scheduler, placement, job_id, placed_at, (struct setbacks){0});
}

void scheduler_attempt_set_owner(struct scheduler_attempt *attempt, void *owner)
{
    admitted_set_owner(attempt, owner);
}

void scheduler_attempt_set_pods(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                const struct pod_group *groups, size_t count)
{
    if (admitted_set_pods(scheduler->admitted, attempt, groups, count))
        scheduler_note_freed_room(scheduler);
}

void scheduler_attempt_set_stopping(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    admitted_set_stopping(scheduler->admitted, attempt);
    reservations_note_attempts(scheduler->reservations);
}

void scheduler_attempt_set_stuck(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                 bool stuck)
{
    if (admitted_set_stuck(scheduler->admitted, attempt, stuck))
        wake_waiters(scheduler, attempt);
}

void scheduler_attempt_recharge(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                const struct placement *placement)
{
    if (admitted_recharge(scheduler->admitted, attempt, placement, false))
        wake_waiters(scheduler, attempt);
}

void scheduler_attempt_allow_resize(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                                    const struct scheduler_resizing *terms)
{
    bool matters =
        terms
            ? resizes_allow(scheduler->admitted, attempt, terms->placement,
                            (struct resize_terms){lines_read_shape(scheduler->lines, terms->shape),
                                                  terms->not_before, terms->may_grow},
                            terms->orders)
            : resizes_disallow(scheduler->admitted, attempt);
    if (matters)
        wake_waiters(scheduler, attempt);
}

void scheduler_attempt_note_false_start(struct scheduler *scheduler,
                                        const struct scheduler_attempt *attempt, int64_t now)
{
    const struct admitted_entry *entry = admitted_entry(attempt);
    setback_records_put(scheduler->setbacks, entry->job_id, entry->setbacks, true, now);
}

void scheduler_attempt_remove(struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    wake_waiters(scheduler, attempt);
    reservations_forget_attempt(scheduler->reservations, attempt);
    admitted_remove(scheduler->admitted, attempt);
}

void scheduler_learn(struct scheduler *scheduler, const struct placement *placement,
                     int64_t ran_for)
{
    run_times_learn(scheduler->run_times, placement, ran_for);
    outlook_learn(scheduler->outlook, placement, ran_for);
}

/* Deciding */

static bool is_caught_up(const struct scheduler *scheduler)
{
    return lines_are_in_order(scheduler->lines) && admitted_is_reviewed(scheduler->admitted) &&
           reservations_are_reviewed(scheduler->reservations) && !scheduler->has_swept_nodes;
}

/* Jobs are tried even if some are left over, as after a long outage. */
static void put_off_overdue(struct scheduler *scheduler, int64_t limit)
{
    struct scheduler_attempt *attempt;
    while (scheduler->work < limit &&
           (attempt = admitted_put_off_overdue(scheduler->admitted, scheduler->now))) {
        claims_note_overrun(scheduler->claims, attempt, &scheduler->work);
        scheduler_note_freed_room(scheduler);
    }
}

/* Goes on with what earlier changes left over. No job is tried until all of it is done. */
static void catch_up(struct scheduler *scheduler, int64_t limit)
{
    routes_update(scheduler->routes, limit);
    admitted_follow_classes(scheduler->admitted, limit);
    admitted_drain(scheduler->admitted, limit);
    lines_reorder(scheduler->lines, limit);
    put_off_overdue(scheduler, limit - WORK_SLICE / 2);
    if (reservations_review(scheduler->reservations, scheduler->now, limit)) {
        claims_note_change(scheduler->claims);
        agenda_wake_all(scheduler->agenda);
    }
    if (!scheduler->has_swept_nodes)
        return;
    scheduler->has_swept_nodes = false;
    MAP_EACH (struct capacity, cluster, configuration_clusters(scheduler->configuration))
        if (!capacity_tidy(cluster, &scheduler->work, limit))
            scheduler->has_swept_nodes = true;
}

static bool take_eviction(struct scheduler *scheduler, struct scheduler_decision *decision)
{
    if (!admitted_has_evictions(scheduler->admitted))
        return false;
    struct admitted_eviction eviction = admitted_take_eviction(scheduler->admitted);
    *decision = (struct scheduler_decision){.type = eviction.preemptor ? SCHEDULER_PREEMPT
                                                                       : SCHEDULER_DRAIN,
                                            .job_id = eviction.preemptor,
                                            .attempt = eviction.attempt,
                                            .owner = eviction.owner};
    text_store(decision->message, sizeof(decision->message), eviction.message);
    free(eviction.message);
    return true;
}

static struct turn_context turn_context(struct scheduler *scheduler)
{
    return (struct turn_context){&scheduler->grounds, scheduler->lines,      scheduler->agenda,
                                 scheduler->setbacks, &scheduler->promising, scheduler->layout,
                                 scheduler->now};
}

static void announce_resize(struct resize resize, struct scheduler_decision *decision)
{
    *decision = (struct scheduler_decision){SCHEDULER_RESIZE, resize.job_id, resize.attempt,
                                            resize.owner, .placement = resize.placement};
    placing_steer(&decision->placement, admitted_booking(resize.attempt)->cluster);
    text_store(decision->message, sizeof(decision->message), resize.message);
    free(resize.message);
}

static bool take_shrink(struct scheduler *scheduler, struct scheduler_decision *decision)
{
    struct resize resize;
    if (!resizes_take_shrink(scheduler->admitted, scheduler->now, &resize))
        return false;
    announce_resize(resize, decision);
    return true;
}

/* Jobs that are paused have not had their turns, and may want whatever is spare. */
static bool may_grow(const struct scheduler *scheduler)
{
    return is_caught_up(scheduler) && routes_paused_through(scheduler->routes) == 0;
}

static bool take_growth(struct scheduler *scheduler, int64_t limit,
                        struct scheduler_decision *decision)
{
    struct turn_context context = turn_context(scheduler);
    struct resize resize;
    if (!may_grow(scheduler) || !growing_take_turns(&scheduler->growing, &context, limit, &resize))
        return false;
    note_borrowing(scheduler, resize.attempt);
    announce_resize(resize, decision);
    return true;
}

static bool try_job(struct scheduler *scheduler, struct scheduler_job *job, bool may_borrow,
                    struct scheduler_decision *decision)
{
    struct turn_context context = turn_context(scheduler);
    struct placement placement;
    if (!turn_take(&context, job, may_borrow, &placement))
        return take_eviction(scheduler, decision) || take_shrink(scheduler, decision);
    *decision = (struct scheduler_decision){
        .type = SCHEDULER_PLACE,
        .job_id = lines_job_id(job),
        .attempt = charge(scheduler, &placement, lines_job_id(job), scheduler->now,
                          lines_job_circumstances(job)->setbacks),
        .placement = placement};
    outlook_note_departure(scheduler->outlook, lines_job_id(job), scheduler->now);
    lines_remove_job(scheduler->lines, job);
    return true;
}

/* To whom a promise yields goes by borrowing, shares and past use, which any start may shift. To
 * try every job again after each would cost too much, so that is done once all has been quiet for a
 * while.
 */
static void look_again(struct scheduler *scheduler)
{
    if (scheduler->changes_seen != claims_changes(scheduler->claims)) {
        scheduler->changes_seen = claims_changes(scheduler->claims);
        scheduler->second_look_at = scheduler->now + SECOND_LOOK;
    }
    if (!claims_first(scheduler->claims, false)) {
        scheduler->second_look_at = CLOCK_NEVER;
    } else if (scheduler->second_look_at <= scheduler->now) {
        scheduler->second_look_at = CLOCK_NEVER;
        agenda_wake_all(scheduler->agenda);
    }
}

static bool decide(struct scheduler *scheduler, int64_t now, struct scheduler_decision *decision)
{
    int64_t limit = scheduler->work + WORK_SLICE;
    scheduler->now = now;
    agenda_set_time(scheduler->agenda, now);
    configuration_set_time(scheduler->configuration, now);
    scheduler_refresh(scheduler);
    if (!admitted_has_evictions(scheduler->admitted))
        catch_up(scheduler, limit);
    if (take_eviction(scheduler, decision) || take_shrink(scheduler, decision))
        return true;
    while (is_caught_up(scheduler) && scheduler->work < limit) {
        bool may_borrow;
        struct scheduler_job *job = lines_next(scheduler->lines, &may_borrow, limit);
        if (!job)
            return take_growth(scheduler, limit, decision);
        if (try_job(scheduler, job, may_borrow, decision))
            return true;
    }
    return false;
}

bool scheduler_decide(struct scheduler *scheduler, int64_t now, struct scheduler_decision *decision)
{
    bool is_decided = decide(scheduler, now, decision);
    look_again(scheduler);
    return is_decided;
}

int64_t scheduler_wake_time(const struct scheduler *scheduler)
{
    if (configuration_edits(scheduler->configuration).any || scheduler->layout_changed ||
        !is_caught_up(scheduler) || admitted_has_evictions(scheduler->admitted))
        return scheduler->now;
    tally wake =
        tally_min(agenda_wake_time(scheduler->agenda), resizes_next_time(scheduler->admitted));
    wake = tally_min(
        wake, meters_wake_time(queues_meters(configuration_queues(scheduler->configuration))));
    wake = tally_min(wake, reservations_wake_time(scheduler->reservations));
    wake = tally_min(wake, scheduler->second_look_at);
    if (may_grow(scheduler))
        wake = tally_min(
            wake, growing_wake_time(&scheduler->growing, scheduler->admitted, scheduler->agenda));
    return (int64_t)tally_max(wake, scheduler->now);
}
