#include "tests/simulation/referee/preemption.h"

#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/world.h"

/* The most that can have been taken. */
struct usage {
    int by_queue[PLAN_QUEUES];
    int on_cluster; /* the victim's */
};

static int least_cpu_of(const struct job *job)
{
    return records_fewest_pods(job) * job->cpu_each;
}

static int most_cpu_of(const struct job *job)
{
    return records_most_pods(job) * job->cpu_each;
}

static bool may_have_waited(const struct job *job, int64_t since)
{
    return job->submitted_at <= world_elapsed() && job->waited_until >= since;
}

static struct usage count_charges(int cluster, int64_t since)
{
    struct usage usage = {0};
    MAP_EACH (struct attempt, attempt, records.attempts) {
        if (attempt->released_at < since)
            continue;
        usage.by_queue[attempt->job->queue] += most_cpu_of(attempt->job);
        usage.on_cluster += attempt->cluster == cluster ? most_cpu_of(attempt->job) : 0;
    }
    return usage;
}

/* What comes free is held for the job that preempted for it, which any waiting job may have. */
static void add_other_preemptors(struct usage *usage, const struct job *preemptor, int64_t since)
{
    MAP_EACH (struct job, job, records.jobs) {
        if (job == preemptor || !may_have_waited(job, since))
            continue;
        usage->by_queue[job->queue] += most_cpu_of(job);
        usage->on_cluster += most_cpu_of(job);
    }
}

static bool may_preempt(const struct job *preemptor, const struct job *victim,
                        const struct usage *usage)
{
    const struct plan_queue *own = &plan_queues[preemptor->queue];
    const struct plan_queue *other = &plan_queues[victim->queue];
    bool outranks = preemptor->priority > victim->priority;
    if (own == other)
        return own->preempts_lower && outranks;
    return own->in_cohort && other->in_cohort && usage->by_queue[victim->queue] > other->quota &&
           least_cpu_of(preemptor) <= own->quota &&
           (own->reclaim == RECLAIM_ANY || (own->reclaim == RECLAIM_LOWER && outranks));
}

/* However the other pods lie, each node wastes less than one pod's worth. */
static bool surely_fits(const struct job *job, int cluster, const struct usage *usage)
{
    const struct plan_cluster *plan = &plan_clusters[cluster];
    int room = -usage->on_cluster;
    for (int node = 0; node < plan->nodes; node++)
        if (!records.clusters[cluster].nodes[node].was_troubled)
            room += plan->cpu_each - (job->cpu_each - 1);
    return room >= least_cpu_of(job) && plan_allows(usage->by_queue, job->queue, least_cpu_of(job));
}

const char *preemption_judge(const struct attempt *victim, const struct job *preemptor,
                             int64_t decided_since)
{
    if (!preemptor || !may_have_waited(preemptor, decided_since))
        return VERDICT_NO_PREEMPTOR;
    struct usage usage = count_charges(victim->cluster, decided_since);
    add_other_preemptors(&usage, preemptor, decided_since);
    if (!may_preempt(preemptor, victim->job, &usage))
        return VERDICT_FORBIDDEN_PREEMPTION;
    return surely_fits(preemptor, victim->cluster, &usage) ? VERDICT_NEEDLESS_PREEMPTION : NULL;
}
