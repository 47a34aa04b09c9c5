#include "manager/clusters/liveness.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/jobs/reports.h"
#include "manager/store/cluster_table.h"

/* How soon an edit to a loss policy is noticed. */
#define LOSS_CHECK_INTERVAL (5 * CLOCK_SECOND)

/* The work of a step is counted in attempts looked at. Changing one costs as much as many. */
enum {
    STEP_WORK = 2048,
    CHANGE_WORK = 64
};

struct sweep {
    bool is_under_way;
    char after[ATTEMPT_ID_SIZE];
    int64_t again; /* monotonic: when an offline cluster is next swept */
    bool forgets;
    bool is_stored; /* that it forgets */
};

struct liveness {
    struct jobs *jobs;
    const struct map *clusters;
    int64_t first_due; /* monotonic: no sweep has work before this */
    bool has_changed;  /* an attempt or a setting, in the open transaction */
    bool is_suspended;
};

struct sweep *liveness_create_sweep(void)
{
    return memory_allocate(sizeof(struct sweep));
}

static void begin_sweep(struct liveness *liveness, struct sweep *sweep)
{
    sweep->is_under_way = true;
    *sweep->after = '\0';
    sweep->again = clock_monotonic() + LOSS_CHECK_INTERVAL;
    liveness->first_due = ROUNDS_AT_ONCE;
}

/* This and the next return 1 if they changed the attempt. */
static int apply_loss_policy(struct jobs *jobs, const struct cluster *cluster,
                             struct attempt *attempt, struct error *error)
{
    const char *queue = attempt->row.placement.cluster_queue;
    struct scheduler_loss_policy policy =
        scheduler_loss_policy(jobs_scheduler(jobs), queue ? queue : "");
    int64_t now = clock_monotonic();
    int64_t remaining = policy.lost_after - (now - cluster->silent_since);
    if (remaining > 0 && remaining < cluster->sweep->again - now)
        cluster->sweep->again = now + remaining;
    if (remaining > 0 || (!policy.requeue && attempt->row.stale_since != CLOCK_NEVER))
        return 0;
    if (!policy.requeue)
        return reports_set_stale(jobs, attempt, cluster->last_heard, error) < 0 ? -1 : 1;
    SCOPED_FREE char *why = text_format(
        "cluster %s has been silent since %s; the copy there is stopped when it returns",
        cluster->facts.name, clock_format(cluster->last_heard).text);
    return reports_write_off(jobs, attempt, why, error) < 0 ? -1 : 1;
}

static int visit(struct jobs *jobs, const struct cluster *cluster, struct attempt *attempt,
                 struct error *error)
{
    if (!attempt->row.life.charged)
        return 0;
    if (cluster->sweep->forgets) {
        SCOPED_FREE char *why = text_format("cluster %s was forgotten", cluster->facts.name);
        return reports_write_off(jobs, attempt, why, error) < 0 ? -1 : 1;
    }
    if (!cluster->facts.online)
        return apply_loss_policy(jobs, cluster, attempt, error);
    if (attempt->row.stale_since == CLOCK_NEVER)
        return 0;
    return reports_set_stale(jobs, attempt, CLOCK_NEVER, error) < 0 ? -1 : 1;
}

/* Takes what it does off `*work`. */
static int advance(struct liveness *liveness, const struct cluster *cluster, int *work,
                   struct error *error)
{
    struct jobs *jobs = liveness->jobs;
    struct sweep *sweep = cluster->sweep;
    for (; sweep->is_under_way && *work > 0; --*work) {
        struct attempt *attempt =
            attempt_index_next_owed(jobs_attempts(jobs), cluster->facts.name, sweep->after);
        sweep->is_under_way = attempt;
        if (!attempt)
            break;
        text_store(sweep->after, sizeof sweep->after, attempt->row.id);
        int changed = visit(jobs, cluster, attempt, error);
        liveness->has_changed |= changed != 0;
        if (changed < 0)
            return -1;
        *work -= changed * CHANGE_WORK;
    }
    sweep->forgets &= sweep->is_under_way;
    if (sweep->forgets == sweep->is_stored)
        return 0;
    sweep->is_stored = sweep->forgets;
    liveness->has_changed = true;
    return cluster_table_set_forgetting(jobs_store(jobs), cluster->facts.name, sweep->forgets,
                                        error);
}

static int do_duty(void *context, int64_t *again, struct error *error)
{
    struct liveness *liveness = context;
    int64_t now = clock_monotonic();
    if (liveness->is_suspended)
        return 0;
    *again = liveness->first_due;
    if (now < liveness->first_due)
        return 0;
    *again = CLOCK_NEVER;
    int work = STEP_WORK;
    MAP_EACH (struct cluster, cluster, liveness->clusters) {
        struct sweep *sweep = cluster->sweep;
        bool is_silent =
            !cluster->facts.online &&
            (cluster->declared ||
             attempt_index_count(jobs_attempts(liveness->jobs), cluster->facts.name).charged);
        if (is_silent && !sweep->is_under_way && now >= sweep->again)
            begin_sweep(liveness, sweep);
        if (advance(liveness, cluster, &work, error) < 0)
            return -1;
        int64_t due = sweep->is_under_way ? ROUNDS_AT_ONCE : is_silent ? sweep->again : CLOCK_NEVER;
        *again = due < *again ? due : *again;
    }
    liveness->first_due = *again;
    return 0;
}

void liveness_update(struct liveness *liveness, struct cluster *cluster)
{
    struct cluster_facts *facts = &cluster->facts;
    bool online = cluster->synced && !facts->description.problem;
    rounds_wake(jobs_rounds(liveness->jobs));
    /* Going offline again also starts a new generation of nodes, for the next session to confirm.
     */
    if (online != facts->online || !cluster->synced)
        scheduler_set_online(jobs_scheduler(liveness->jobs), facts->name, online);
    if (online == facts->online)
        return;
    facts->online = online;
    cluster->has_been_online = true;
    cluster->silent_since = clock_monotonic();
    cluster->last_heard = clock_now();
    begin_sweep(liveness, cluster->sweep);
}

void liveness_suspend(struct liveness *liveness, bool is_suspended)
{
    liveness->is_suspended = is_suspended;
    if (is_suspended)
        return;
    MAP_EACH (struct cluster, cluster, liveness->clusters) {
        cluster->silent_since = clock_monotonic();
        begin_sweep(liveness, cluster->sweep);
    }
    rounds_wake(jobs_rounds(liveness->jobs));
}

int liveness_forget(struct liveness *liveness, struct cluster *cluster, struct error *error)
{
    begin_sweep(liveness, cluster->sweep);
    cluster->sweep->forgets = liveness->has_changed = true;
    int work = STEP_WORK;
    return advance(liveness, cluster, &work, error);
}

bool liveness_is_forgetting(const struct cluster *cluster)
{
    return cluster->sweep->forgets;
}

int liveness_load(struct liveness *liveness, struct error *error)
{
    MAP_EACH (struct cluster, cluster, liveness->clusters) {
        int forgets =
            cluster_table_is_forgetting(jobs_store(liveness->jobs), cluster->facts.name, error);
        if (forgets < 0)
            return -1;
        cluster->sweep->forgets = cluster->sweep->is_stored = forgets;
        begin_sweep(liveness, cluster->sweep);
    }
    return 0;
}

/* The attempts that a failed transaction had changed lie behind their sweeps. */
static void follow_commit(void *context, const struct error *failure)
{
    struct liveness *liveness = context;
    struct error error;
    if (failure && liveness->has_changed && liveness_load(liveness, &error) < 0)
        objects_give_up(&error);
    liveness->has_changed = false;
}

struct liveness *liveness_create(struct jobs *jobs, const struct map *clusters)
{
    struct liveness *liveness = memory_allocate(sizeof *liveness);
    *liveness = (struct liveness){jobs, .clusters = clusters};
    rounds_add(jobs_rounds(jobs), (struct duty){DUTY_UPKEEP, do_duty, liveness});
    store_on_commit(jobs_store(jobs), follow_commit, liveness);
    return liveness;
}

void liveness_destroy(struct liveness *liveness)
{
    rounds_remove(jobs_rounds(liveness->jobs), liveness);
    store_forget(jobs_store(liveness->jobs), liveness);
    free(liveness);
}
