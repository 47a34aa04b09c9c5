#include "manager/scheduler/outlook/outlook.h"

#include <stdlib.h>
#include <sys/param.h>

#include "manager/scheduler/order/places.h"
#include "manager/scheduler/outlook/rehearsal.h"
#include "manager/scheduler/support/work.h"

/* A slice takes about a millisecond, so looking ahead gets about a twentieth of the time at most.
 */
#define REST_PER_SLICE (20 * CLOCK_SECOND / 1000)
#define SHELF_LIFE (10 * CLOCK_SECOND)
/* For pods that have been told to stop: Kubernetes' default grace, and the default limit on it. */
#define SHORT_STOP (30 * CLOCK_SECOND)
#define LONG_STOP (15 * CLOCK_MINUTE)

enum {
    SLICES = 32,
    GUEST_SLICES = 6,
    MOST_RESTARTS = 2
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
};

struct outlook *outlook_create(const struct search_grounds *grounds, struct lines *lines,
                               const struct agenda *agenda)
{
    struct outlook *outlook = memory_allocate(sizeof *outlook);
    *outlook = (struct outlook){grounds, lines, agenda, .habits = habits_create(),
                                .hindsight = hindsight_create()};
    return outlook;
}

void outlook_destroy(struct outlook *outlook)
{
    rehearsal_destroy(outlook->finished.rehearsal);
    rehearsal_destroy(outlook->draft.rehearsal);
    habits_destroy(outlook->habits);
    hindsight_destroy(outlook->hindsight);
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

static struct start_estimate estimate_unrouted(const struct routing *routing, int64_t now)
{
    if (!routing->held)
        return unknown("it cannot start as things are configured");
    if (routing->held_until <= now)
        return unknown("its queue is on hold");
    /* Nothing says how many jobs will be before it by then, so the range is only a guess. */
    int64_t until = routing->held_until;
    return (struct start_estimate){
        START_ROUGH, until, until, until + MAX(until - now, CLOCK_HOUR),
        "its queue's budget is spent, and it cannot start before that is renewed"};
}

static struct start_estimate estimate_preemptor(struct claim *claim, int64_t now)
{
    int64_t from = MAX(resizes_pledged_time(claim_pledges(claim)), now);
    if (from == CLOCK_NEVER)
        return unknown("it waits for an elastic job to finish a resize");
    return (struct start_estimate){START_LIKELY, from + SHORT_STOP, from, from + LONG_STOP,
                                   "it waits only for the pods that it replaces to end"};
}

struct start_estimate outlook_estimate_job(struct outlook *outlook, const struct scheduler_job *job,
                                           int64_t now)
{
    const struct circumstances *own = lines_job_circumstances(job);
    if (own->gate)
        return unknown("it cannot start as things are configured");
    const struct routing *routing = route_routing(lines_job_route(job));
    if (routing->problem)
        return estimate_unrouted(routing, now);
    if (claim_is_preempting(own->claim))
        return estimate_preemptor(own->claim, now);
    if (lines_job_is_dormant(job))
        return unknown(REHEARSAL_NO_WAY);
    const struct rehearsal *rehearsal = outlook->finished.rehearsal;
    struct raw_start raw = begin_start(routing->queue);
    const char *reason = "the queues have yet to be looked through";
    if (rehearsal && !rehearsal_find_job(rehearsal, lines_job_id(job), &raw, &reason))
        reason = rehearsal_find_place(rehearsal,
                                      count_ahead(outlook, lines_job_precedence(job), now), &raw);
    const struct claim_terms *promise = own->claim ? claim_terms(own->claim) : NULL;
    if (promise && promise->promised_at != CLOCK_NEVER) {
        raw.source = promise->is_sure ? SOURCE_PROMISE : SOURCE_GUESSED;
        raw.promised_at = promise->promised_at;
        raw.awaits_opening &= raw.at == promise->promised_at;
        /* Jobs that end early bring it forward. Those that were only guessed at may also end late.
         */
        if (reason || raw.at <= now || (promise->is_sure && raw.at > promise->promised_at))
            raw.at = promise->promised_at;
        reason = NULL;
    }
    return reason ? unknown(reason)
                  : hindsight_correct(outlook->hindsight, &raw, lines_job_id(job), now);
}

struct start_estimate outlook_estimate_newcomer(struct outlook *outlook,
                                                const struct search_subject *subject, int64_t now)
{
    if (subject->routing->problem)
        return estimate_unrouted(subject->routing, now);
    size_t ahead = count_ahead(outlook, subject->precedence, now);
    const struct rehearsal_guest guest = {subject->shape, subject->routing, subject->run_time,
                                          ahead};
    struct rehearsal *rehearsal =
        rehearsal_create(outlook->grounds, outlook->lines, outlook->habits, &guest, now);
    while (!rehearsal_step(rehearsal, *outlook->grounds->work + WORK_SLICE,
                           (int64_t)GUEST_SLICES * WORK_SLICE))
        continue;
    struct raw_start raw = begin_start(subject->routing->queue);
    const char *reason = NULL;
    if (!rehearsal_find_job(rehearsal, REHEARSAL_GUEST_ID, &raw, &reason))
        reason = rehearsal_find_place(rehearsal, ahead, &raw);
    rehearsal_destroy(rehearsal);
    return reason ? unknown(reason) : hindsight_correct(outlook->hindsight, &raw, 0, now);
}
