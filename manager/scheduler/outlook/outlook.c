#include "manager/scheduler/outlook/outlook.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/text.h"
#include "manager/scheduler/fit/planning.h"
#include "manager/scheduler/order/places.h"
#include "manager/scheduler/outlook/holds.h"
#include "manager/scheduler/outlook/pools.h"
#include "manager/scheduler/outlook/rehearsal.h"
#include "manager/scheduler/support/work.h"

/* A slice takes about a millisecond, so looking ahead gets about a twentieth of the time at most.
 */
#define REST_PER_SLICE (20 * CLOCK_SECOND / 1000)
#define SHELF_LIFE (10 * CLOCK_SECOND)
/* For pods that have been told to stop: the default limit on their grace. */
#define LONG_STOP (15 * CLOCK_MINUTE)
#define MISCONFIGURED "it cannot start as things are configured"

enum {
    SLICES = 32,
    GUEST_SLICES = 6,
    MOST_RESTARTS = 2,
    MOST_HELD_SHAPES = 128
};

/* A rehearsal, and how things stood when it began. */
struct edition {
    struct rehearsal *rehearsal; /* may be NULL */
    int64_t begun_at;
    uint64_t version;
    uint64_t changes;
    int64_t work;
};

struct outlook {
    const struct search_grounds *grounds;
    struct lines *lines;
    const struct agenda *agenda;
    struct habits *habits;
    struct hindsight *hindsight;
    uint64_t moves; /* arrivals and departures */
    struct edition finished;
    struct edition draft;
    int restarts; /* of the draft */
    int64_t rests_until;
    /* Whether each shape that a budget holds could ever fit. It is as old as the finished edition.
     */
    json_t *held_shapes;
};

struct outlook *outlook_create(const struct search_grounds *grounds, struct lines *lines,
                               const struct agenda *agenda)
{
    struct outlook *outlook = memory_allocate(sizeof *outlook);
    *outlook = (struct outlook){grounds,
                                lines,
                                agenda,
                                .habits = habits_create(),
                                .hindsight = hindsight_create(),
                                .held_shapes = json_object()};
    return outlook;
}

void outlook_destroy(struct outlook *outlook)
{
    rehearsal_destroy(outlook->finished.rehearsal);
    rehearsal_destroy(outlook->draft.rehearsal);
    habits_destroy(outlook->habits);
    hindsight_destroy(outlook->hindsight);
    json_decref(outlook->held_shapes);
    free(outlook);
}

void outlook_note_arrival(struct outlook *outlook)
{
    outlook->moves++;
}

void outlook_note_departure(struct outlook *outlook, int64_t job_id, int64_t started_at)
{
    outlook->moves++;
    hindsight_settle(outlook->hindsight, job_id, started_at);
}

void outlook_learn(struct outlook *outlook, const struct placement *placement, int64_t ran_for)
{
    habits_learn(outlook->habits, placement, ran_for);
}

int64_t outlook_count(const struct outlook *outlook, enum start_sureness sureness,
                      enum start_outcome outcome)
{
    return hindsight_count(outlook->hindsight, sureness, outcome);
}

/* Looking ahead */

static uint64_t count_changes(const struct outlook *outlook)
{
    return agenda_changes(outlook->agenda) + outlook->moves;
}

static bool is_usable(const struct outlook *outlook, const struct edition *edition, int64_t now)
{
    return edition->rehearsal && now - edition->begun_at < SHELF_LIFE &&
           edition->version == configuration_version(outlook->grounds->configuration);
}

bool outlook_look_ahead(struct outlook *outlook, int64_t now)
{
    struct edition *draft = &outlook->draft;
    int64_t *work = outlook->grounds->work;
    int64_t before = *work;
    if (now < outlook->rests_until || (is_usable(outlook, &outlook->finished, now) &&
                                       outlook->finished.changes == count_changes(outlook)))
        return true;
    if (draft->rehearsal && !is_usable(outlook, draft, now)) {
        rehearsal_destroy(TAKE(draft->rehearsal));
        /* A stream of edits must not keep whoever asked waiting for ever. */
        if (++outlook->restarts % (MOST_RESTARTS + 1) == 0)
            return true;
    }
    if (!draft->rehearsal)
        *draft = (struct edition){
            rehearsal_create(outlook->grounds, outlook->lines, outlook->habits, NULL, now), now,
            configuration_version(outlook->grounds->configuration),
            .changes = count_changes(outlook)};
    bool is_finished =
        rehearsal_step(draft->rehearsal, before + WORK_SLICE, (int64_t)SLICES * WORK_SLICE);
    draft->work += *work - before;
    if (!is_finished)
        return false;
    rehearsal_destroy(outlook->finished.rehearsal);
    outlook->finished = *draft;
    outlook->rests_until = now + draft->work * REST_PER_SLICE / WORK_SLICE;
    outlook->restarts = 0;
    json_object_clear(outlook->held_shapes);
    draft->rehearsal = NULL;
    return true;
}

/* Estimating */

static struct start_estimate unknown(const char *reason)
{
    return (struct start_estimate){.reason = reason};
}

static struct raw_start begin_start(const struct queue *queue)
{
    return (struct raw_start){.queue = queue_name(queue),
                              .can_be_overtaken = queue_rules(queue)->shortest_first};
}

static size_t count_ahead(struct outlook *outlook, struct precedence job, int64_t now)
{
    return places_count_ahead(outlook->lines, &job, now);
}

static bool could_ever_fit(struct outlook *outlook, const struct search_subject *subject,
                           int64_t now)
{
    SCOPED(search_end) struct search search;
    search_begin(&search, outlook->grounds, subject, now);
    return plan_could_ever_fit(&search);
}

/* The scheduler does not try a job that is held. Past a limit, shapes get the benefit of the doubt.
 */
static bool held_job_could_fit(struct outlook *outlook, const struct scheduler_job *job,
                               int64_t now)
{
    static const struct preferences none;
    SCOPED_FREE char *key = text_format("%p", (const void *)lines_job_shared_shape(job));
    if (!tree_get(outlook->held_shapes, key) &&
        json_object_size(outlook->held_shapes) < MOST_HELD_SHAPES) {
        SCOPED(shape_release) struct shape shape = lines_job_shape(outlook->lines, job);
        const struct search_subject subject = {&shape, route_routing(lines_job_route(job)),
                                               lines_job_id(job), lines_job_precedence(job),
                                               .preferences = &none};
        tree_set(outlook->held_shapes, json_boolean(could_ever_fit(outlook, &subject, now)), key);
    }
    return !json_is_false(tree_get(outlook->held_shapes, key));
}

static struct start_estimate estimate_preemptor(struct claim *claim, int64_t now)
{
    int64_t from = MAX(resizes_pledged_time(claim_pledges(claim)), now);
    if (from == CLOCK_NEVER)
        return unknown("it waits for an elastic job to finish a resize");
    return (struct start_estimate){START_LIKELY, from + POOLS_SHORT_STOP, from, from + LONG_STOP,
                                   "it waits only for the pods that it replaces to end"};
}

/* A job's start as far as it is known, before hindsight. */
struct finding {
    struct raw_start raw;
    const char *reason; /* why there is none, or NULL */
    struct hold_span hold;
};

/* The job waits, so a play that starts it at once has missed something, such as which nodes it
 * needs. */
static void doubt_prompt_start(struct outlook *outlook, const struct precedence *job,
                               struct finding *found, int64_t now)
{
    if (found->reason || found->raw.at > now)
        return;
    const struct claim *promise = claims_promise(outlook->grounds->claims, job->queue);
    const struct claim_terms *terms = promise ? claim_terms(promise) : NULL;
    if (terms && terms->promised_at > now && terms->promised_at != CLOCK_NEVER &&
        precedence_is_ahead(&terms->precedence, job, now)) {
        found->raw.source = SOURCE_BEHIND;
        found->raw.at = terms->promised_at;
        found->raw.awaits_opening = false;
    } else {
        found->reason = "Ferry cannot tell when what it waits for will come free";
    }
}

/* Whether a job that waits now, or a lender's, or a budget, could come between it and its job. */
static bool is_contested(struct outlook *outlook, struct claim *promise, struct hold_span hold,
                         int64_t now)
{
    const struct claim_terms *terms = claim_terms(promise);
    const struct rehearsal *rehearsal = outlook->finished.rehearsal;
    return terms->height > 0 || terms->is_in_gap ||
           (hold.from <= terms->promised_at && terms->promised_at < hold.until) || !rehearsal ||
           count_ahead(outlook, terms->precedence, now) > 0 ||
           rehearsal_has_rival(rehearsal, promise);
}

static void follow_promise(struct outlook *outlook, struct claim *promise, struct finding *found,
                           int64_t now)
{
    const struct claim_terms *terms = claim_terms(promise);
    struct raw_start *raw = &found->raw;
    raw->source = !terms->is_sure                                    ? SOURCE_GUESSED
                  : is_contested(outlook, promise, found->hold, now) ? SOURCE_CONTESTED
                                                                     : SOURCE_PROMISE;
    raw->promised_at = terms->promised_at;
    raw->awaits_opening &= raw->at == terms->promised_at;
    /* Jobs that end early bring it forward. Only one that is firm cannot also be late. */
    if (found->reason || (raw->source == SOURCE_PROMISE && raw->at > terms->promised_at))
        raw->at = terms->promised_at;
    found->reason = NULL;
}

/* What puts off a queue's promise puts off the jobs behind it too. */
static bool has_late_promise(const struct outlook *outlook, const struct queue *queue)
{
    const struct claim *promise = claims_promise(outlook->grounds->claims, queue);
    return promise && claim_terms(promise)->deadline < claim_terms(promise)->promised_at;
}

static struct start_estimate conclude(struct outlook *outlook, const struct queue *queue,
                                      struct finding *found, int64_t job_id, int64_t now)
{
    if (found->reason)
        return unknown(found->reason);
    if (has_late_promise(outlook, queue))
        found->raw.source = SOURCE_OVERDUE;
    bool is_held = found->hold.from <= found->raw.at && found->raw.at < found->hold.until;
    /* The wait for a renewal would teach hindsight nothing about the play. */
    struct start_estimate estimate =
        hindsight_correct(outlook->hindsight, &found->raw, is_held ? 0 : job_id, now);
    return is_held ? holds_put_off(found->hold, estimate.earliest, now) : estimate;
}

struct start_estimate outlook_estimate_job(struct outlook *outlook, const struct scheduler_job *job,
                                           int64_t now)
{
    const struct circumstances *own = lines_job_circumstances(job);
    struct route *route = lines_job_route(job);
    const struct routing *routing = route_routing(route);
    if (own->gate || (routing->problem && !routing->held))
        return unknown(MISCONFIGURED);
    if (routing->held)
        return routing->held_until && !held_job_could_fit(outlook, job, now)
                   ? unknown(REHEARSAL_NO_WAY)
                   : holds_estimate(routing, route_local_queue(route), now);
    if (claim_is_preempting(own->claim))
        return estimate_preemptor(own->claim, now);
    if (lines_job_is_dormant(job))
        return unknown(REHEARSAL_NO_WAY);
    const struct rehearsal *rehearsal = outlook->finished.rehearsal;
    const struct precedence precedence = lines_job_precedence(job);
    struct finding found = {begin_start(routing->queue), "the queues have yet to be looked through",
                            holds_foresee(outlook->grounds->configuration, route_local_queue(route),
                                          route_outline(route))};
    if (rehearsal && !rehearsal_find_job(rehearsal, lines_job_id(job), &found.raw, &found.reason))
        found.reason =
            rehearsal_find_place(rehearsal, count_ahead(outlook, precedence, now), &found.raw);
    doubt_prompt_start(outlook, &precedence, &found, now);
    if (own->claim && claim_terms(own->claim)->promised_at != CLOCK_NEVER)
        follow_promise(outlook, own->claim, &found, now);
    if (own->missed_deadline)
        found.raw.source = SOURCE_OVERDUE;
    return conclude(outlook, routing->queue, &found, lines_job_id(job), now);
}

struct start_estimate outlook_estimate_newcomer(struct outlook *outlook,
                                                const struct search_subject *subject, int64_t now)
{
    const struct routing *routing = subject->routing;
    if (routing->problem && !routing->held)
        return unknown(MISCONFIGURED);
    if (routing->held)
        return routing->held_until && !could_ever_fit(outlook, subject, now)
                   ? unknown(REHEARSAL_NO_WAY)
                   : holds_estimate(routing, subject->precedence.local, now);
    size_t ahead = count_ahead(outlook, subject->precedence, now);
    const struct rehearsal_guest guest = {subject->shape, routing, subject->run_time, ahead};
    struct rehearsal *rehearsal =
        rehearsal_create(outlook->grounds, outlook->lines, outlook->habits, &guest, now);
    while (!rehearsal_step(rehearsal, *outlook->grounds->work + WORK_SLICE,
                           (int64_t)GUEST_SLICES * WORK_SLICE))
        continue;
    struct finding found = {begin_start(routing->queue),
                            .hold = holds_foresee(outlook->grounds->configuration,
                                                  subject->precedence.local, subject->shape)};
    if (!rehearsal_find_job(rehearsal, REHEARSAL_GUEST_ID, &found.raw, &found.reason))
        found.reason = rehearsal_find_place(rehearsal, ahead, &found.raw);
    rehearsal_destroy(rehearsal);
    doubt_prompt_start(outlook, &subject->precedence, &found, now);
    return conclude(outlook, routing->queue, &found, 0, now);
}
