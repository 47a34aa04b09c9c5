#include "tests/simulation/hardware.h"

#include "common/model/marks.h"
#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/node_admin.h"
#include "tests/simulation/referee/records.h"
#include "tests/simulation/world/account.h"

#define LONG_TOLERATION CLOCK_MINUTE

/* NULL if no pod is bound. */
static const json_t *choose_pod(int cluster)
{
    const json_t *chosen = NULL;
    int count = 0;
    MAP_EACH (json_t, pod, storage_objects(worker_storage(cluster), "pods"))
        if (pods_is_live(pod) && *pods_node_of(pod) && world_between(0, count++) == 0)
            chosen = pod;
    return chosen;
}

static int choose_node(int cluster)
{
    const json_t *pod = world_chance(85) ? choose_pod(cluster) : NULL;
    return pod ? machines_number(pods_node_of(pod))
               : (int)world_between(0, machines_count(worker_machines(cluster)) - 1);
}

void hardware_flap(int cluster, int64_t duration)
{
    machines_fail(worker_machines(cluster), choose_node(cluster),
                  (struct outage){.duration = duration % PLAN_RECOVERY_TIMEOUT});
}

static void lose_node(int cluster, int64_t duration, bool kills_programs)
{
    struct machines *machines = worker_machines(cluster);
    struct outage outage = {.kills_programs = kills_programs,
                            .toleration = world_chance(50) ? world_between(1, PLAN_RECOVERY_TIMEOUT)
                                                           : LONG_TOLERATION,
                            .duration = duration + (world_chance(60) ? PLAN_RECOVERY_TIMEOUT : 0),
                            .end = world_between(OUTAGE_PASSES, OUTAGE_ENDS_OUT_OF_SERVICE)};
    int lost_for_good = 0;
    for (int node = 0; node < machines_count(machines); node++)
        lost_for_good += machines_is_lost_for_good(machines, node);
    if (outage.end == OUTAGE_LASTS &&
        plan_clusters[cluster].nodes + lost_for_good == KUBELETS_LIMIT)
        outage.end = OUTAGE_PASSES;
    if (machines_fail(machines, choose_node(cluster), outage) && outage.end == OUTAGE_LASTS)
        account_count("nodes lost for good");
}

void hardware_cut_off(int cluster, int64_t duration)
{
    lose_node(cluster, duration, false);
}

void hardware_die(int cluster, int64_t duration)
{
    lose_node(cluster, duration, true);
}

void hardware_go_bad(int cluster, int64_t duration)
{
    int node = choose_node(cluster);
    account_note("%s goes bad", machines_name(node));
    kubelets_spoil(machines_kubelets(worker_machines(cluster)), node, world_chance(70),
                   duration + 30 * CLOCK_SECOND);
}

void hardware_evict(int cluster, int64_t duration)
{
    (void)duration;
    machines_evict_pods(worker_machines(cluster), choose_node(cluster));
}

void hardware_hang(int cluster, int64_t duration)
{
    const struct attempt *attempt = records_attempt_of(choose_pod(cluster));
    if (!attempt || attempt->job->interferences == RECORDS_MOST_INTERFERENCES)
        return;
    struct job *job = attempt->job;
    bool is_whole = world_chance(70);
    /* Nobody stops an orphan. */
    bool is_noticed =
        is_whole && job->stall_timeout && !old_agent_serves(cluster) && !records.restores;
    job->interferences++;
    if (kubelets_hang(machines_kubelets(worker_machines(cluster)), LABEL_ATTEMPT, attempt->id,
                      is_whole ? attempt->programs : 1,
                      is_noticed && world_chance(60) ? CLOCK_NEVER : duration))
        account_count(job->stall_timeout ? "hangs with a stall timeout" : "hangs without one");
}

void hardware_forget(int cluster, int64_t duration)
{
    int node = choose_node(cluster);
    for (int other = 0; other < KUBELETS_LIMIT; other++)
        if (records.clusters[cluster].nodes[other].lost_until == CLOCK_NEVER && world_chance(70))
            node = other;
    node_admin_forget(cluster, node, duration);
}

void hardware_exclude(int cluster, int64_t duration)
{
    node_admin_exclude(cluster, choose_node(cluster), duration + 20 * CLOCK_SECOND);
}
