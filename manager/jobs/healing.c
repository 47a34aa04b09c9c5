#include "manager/jobs/healing.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/charges.h"
#include "manager/jobs/gang.h"
#include "manager/jobs/holdups.h"
#include "manager/jobs/incidents.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/lost_nodes.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/resizing.h"
#include "manager/jobs/transition.h"

#define WATCH_INTERVAL CLOCK_SECOND

/* The work of a step is counted in attempts passed over. */
enum {
    STEP_WORK = 2048,
    CHECK_WORK = 64
};

struct healing {
    struct jobs *jobs;
    char after[ATTEMPT_ID_SIZE]; /* where the pass has got to; "" between passes */
    int64_t next_pass;           /* monotonic */
};

/* True if all the pods that it has yet to lose are stranded, and some are still waited for. */
static bool awaits_only_lost_nodes(const struct attempt_row *attempt, const struct pod_tally *tally)
{
    bool awaits = false;
    for (size_t index = 0; index < attempt->pods.count && tally->all.stranded > 0; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        awaits |= pod_status_is_stranded(pod) && !pod->given_up;
    }
    if (lifecycle_is_ending(&attempt->life))
        return awaits && pod_tally_is_all_stranded(tally);
    const struct placement *placement = &attempt->placement;
    for (size_t index = 0; index < placement->pod_set_count; index++) {
        struct pod_set_count pods = tally->sets[index];
        awaits &= placement->pod_sets[index].leaving == 0 ||
                  (pods.live - pods.stranded == pods.sound + pods.waiting &&
                   placement->pod_sets[index].leaving <= pods.stranded);
    }
    return awaits && attempt_is_shrinking(attempt) &&
           attempt->confirmed_generation >= placement->generation;
}

static void update_stuck(struct jobs *jobs, struct attempt *attempt, const struct pod_tally *tally)
{
    const struct attempt_row *row = &attempt->row;
    bool stuck =
        clock_steady() >= holdup_overdue_time(jobs, row) || awaits_only_lost_nodes(row, tally);
    if (stuck == attempt->stuck)
        return;
    attempt->stuck = stuck;
    scheduler_attempt_set_stuck(jobs->scheduler, attempt->charge, stuck);
    rounds_wake(jobs->rounds);
}

int healing_follow_pods(struct jobs *jobs, struct attempt *attempt, const struct pod_tally *tally,
                        const json_t *status, struct error *error)
{
    if (charges_give_back(jobs, attempt, tally, status, error) < 0 ||
        lost_nodes_give_up(jobs, attempt, error) < 0)
        return -1;
    if (!attempt->row.life.charged)
        return 0;
    update_stuck(jobs, attempt, tally);
    return resizing_offer(jobs->scheduler, attempt, error);
}

static int64_t withdrawal_time(const struct attempt_row *attempt,
                               const struct cluster_facts *cluster)
{
    if (attempt->life.short_since == CLOCK_NEVER)
        return CLOCK_NEVER;
    const struct pod_status *missing = gang_find_missing(attempt);
    return attempt->life.short_since +
           (missing && missing->forgotten ? 0 : cluster->recovery_timeout);
}

static int withdraw(struct jobs *jobs, struct attempt *attempt, const struct cluster_facts *cluster,
                    struct error *error)
{
    struct attempt_row *row = &attempt->row;
    int64_t seconds = (clock_steady() - row->life.short_since) / CLOCK_SECOND;
    SCOPED_FREE char *missing = gang_describe_missing(row);
    SCOPED_FREE char *message =
        text_format("it was below its minimum on cluster %s for %s: %s", row->cluster,
                    clock_format_duration(seconds * CLOCK_SECOND).text, missing);
    loader_note(jobs->loader, row->job_id, attempt);
    incidents_settle(row, cluster);
    const struct transition transition = {.event = {.type = EVENT_EVICT, .cause = CAUSE_BROKEN},
                                          .message = message};
    return transition_apply(jobs, attempt->job, attempt, &transition, error);
}

/* With its cluster out of touch, what is known of its pods may be long out of date. */
static int check(struct jobs *jobs, struct attempt *attempt, struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    const struct cluster_facts *cluster = jobs_cluster(jobs, row->cluster);
    SCOPED(pod_tally_release) struct pod_tally tally = pod_tally_of(row);
    if (cluster->online && row->doubt == DOUBT_NONE) {
        const struct transition transition = {
            .event = {.type = EVENT_CHECK,
                      .health = {gang_judge(row, &tally, cluster).state,
                                 row->life.verdict == VERDICT_PENDING
                                     ? incidents_blame(row, NULL, cluster)
                                     : BLAME_PROGRAM}}};
        bool is_broken = transition.event.health.gang == GANG_SHORT &&
                         clock_steady() >= withdrawal_time(row, cluster);
        if ((is_broken ? withdraw(jobs, attempt, cluster, error)
                       : transition_apply(jobs, attempt->job, attempt, &transition, error)) < 0)
            return -1;
    }
    return healing_follow_pods(jobs, attempt, &tally, NULL, error);
}

/* Most attempts that are ending need nothing but their agent's next report. */
static bool needs_check(struct jobs *jobs, const struct attempt *attempt)
{
    const struct attempt_row *row = &attempt->row;
    return row->life.short_since != CLOCK_NEVER || attempt_index_is_stranded(attempt) ||
           clock_steady() >= incidents_verdict_time(row) ||
           attempt->stuck != (clock_steady() >= holdup_overdue_time(jobs, row));
}

static int do_duty(void *context, int64_t *again, struct error *error)
{
    struct healing *healing = context;
    struct jobs *jobs = healing->jobs;
    for (int64_t work = 0; clock_monotonic() >= healing->next_pass; work++) {
        if (work >= STEP_WORK) {
            *again = ROUNDS_AT_ONCE;
            return 0;
        }
        struct attempt *next = attempt_index_next_troubled(jobs->attempts, healing->after);
        text_store(healing->after, sizeof healing->after, next ? next->row.id : "");
        if (!next) {
            healing->next_pass = clock_monotonic() + WATCH_INTERVAL;
        } else if (needs_check(jobs, next)) {
            SCOPED(attempt_index_close) struct attempt *attempt = attempt_index_keep_open(next);
            work += CHECK_WORK + (int64_t)attempt->row.pods.count / 4;
            if (check(jobs, attempt, error) < 0)
                return -1;
        }
    }
    if (attempt_index_next_troubled(jobs->attempts, ""))
        *again = healing->next_pass;
    return 0;
}

struct healing *healing_create(struct jobs *jobs)
{
    struct healing *healing = memory_allocate(sizeof *healing);
    healing->jobs = jobs;
    rounds_add(jobs->rounds, (struct duty){DUTY_UPKEEP, do_duty, healing});
    return healing;
}

void healing_destroy(struct healing *healing)
{
    rounds_remove(healing->jobs->rounds, healing);
    free(healing);
}
