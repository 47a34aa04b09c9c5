#include "tests/unit/manager/scheduler/referee.h"

#include <stddef.h>

static int positive(int value)
{
    return value > 0 ? value : 0;
}

static bool is_live(const struct world_job *job)
{
    return job->state >= WORLD_RUNNING;
}

/* Quota. Ferry asks how much is left; this asks whether a state is legal. */

struct balance {
    int owned;
    int used;
    int kept;
    bool legal;
};

static int queue_usage(const struct world *world, int queue, int flavor, int resource)
{
    int used = 0;
    for (const struct world_job *job = world->jobs; job < world->jobs + JOBS; job++)
        for (int set = 0; job->queue == queue && is_live(job) && set < POD_SETS; set++)
            if (job->flavor[set] == flavor)
                used += job->charged[set] * job->request[resource];
    return used;
}

static struct balance balance_of(const struct world *world, int account, int flavor, int resource)
{
    const struct world_quota *quota = &world->accounts[account].quotas[flavor][resource];
    struct balance balance = {.owned = quota->nominal, .legal = true};
    if (account < QUEUES)
        balance.used = queue_usage(world, account, flavor, resource);
    for (int child = 0; child < account; child++) {
        if (world->accounts[child].parent != account)
            continue;
        struct balance below = balance_of(world, child, flavor, resource);
        balance.owned += below.owned - below.kept;
        balance.used += positive(below.used - below.kept);
        balance.legal = balance.legal && below.legal;
    }
    if (quota->lending_limit != NONE)
        balance.kept = positive(balance.owned - quota->lending_limit);
    int beyond = world->accounts[account].parent == NONE ? 0 : quota->borrowing_limit;
    if (beyond != NONE && balance.used > balance.owned + beyond)
        balance.legal = false;
    return balance;
}

static int root_of(const struct world *world, int account)
{
    while (world->accounts[account].parent != NONE)
        account = world->accounts[account].parent;
    return account;
}

static bool quota_is_legal(const struct world *world, int queue)
{
    for (int cell = 0; cell < FLAVORS * RESOURCES; cell++)
        if (!balance_of(world, root_of(world, queue), cell / RESOURCES, cell % RESOURCES).legal)
            return false;
    return true;
}

/* In a flavor and resource that the job uses. */
static bool queue_borrows(const struct world *world, const struct world_job *job)
{
    for (int cell = 0; cell < POD_SETS * RESOURCES; cell++) {
        int set = cell / RESOURCES;
        int resource = cell % RESOURCES;
        struct balance balance = balance_of(world, job->queue, job->flavor[set], resource);
        if (job->charged[set] && job->request[resource] && balance.used > balance.owned)
            return true;
    }
    return false;
}

/* Room */

static int room_on(const struct world *world, int cluster, int node, int resource)
{
    int room = world->clusters[cluster].nodes[node].size[resource];
    for (const struct world_job *job = world->jobs; job < world->jobs + JOBS; job++)
        for (int set = 0; job->cluster == cluster && is_live(job) && set < POD_SETS; set++)
            room -= job->pods[set][node] * job->request[resource];
    return room;
}

static int pods_that_fit(const struct world *world, const struct world_job *job, int cluster,
                         int flavor)
{
    int total = 0;
    for (int node = 0; node < NODES; node++) {
        if (world->clusters[cluster].nodes[node].flavor != flavor)
            continue;
        int pods = 99;
        for (int resource = 0; resource < RESOURCES; resource++) {
            int request = job->request[resource];
            if (request && room_on(world, cluster, node, resource) / request < pods)
                pods = room_on(world, cluster, node, resource) / request;
        }
        total += pods;
    }
    return total;
}

static bool is_open_to(const struct world *world, int cluster, int queue)
{
    return world->clusters[cluster].online && !world->clusters[cluster].cordoned &&
           (world->accounts[queue].clusters >> cluster & 1);
}

enum {
    CHOICES = FLAVORS * FLAVORS
};

/* Whether a waiting job could start at its minimum with one choice of flavors. */
static bool fits_as(struct world *world, int id, int cluster, int choice, bool may_borrow)
{
    struct world_job *job = &world->jobs[id];
    struct world_job waiting = *job;
    int pods[FLAVORS] = {0};
    for (int set = 0; set < POD_SETS; set++, choice /= FLAVORS) {
        job->flavor[set] = choice % FLAVORS;
        job->charged[set] = job->minimum[set];
        pods[job->flavor[set]] += job->minimum[set];
    }
    bool fits = is_open_to(world, cluster, job->queue);
    for (int flavor = 0; fits && flavor < FLAVORS; flavor++)
        fits = pods_that_fit(world, job, cluster, flavor) >= pods[flavor];
    job->state = WORLD_RUNNING;
    fits = fits && quota_is_legal(world, job->queue) && (may_borrow || !queue_borrows(world, job));
    *job = waiting;
    return fits;
}

static bool fits_on(struct world *world, int id, int cluster)
{
    for (int choice = 0; choice < CHOICES; choice++)
        if (fits_as(world, id, cluster, choice, true))
            return true;
    return false;
}

static bool fits_anywhere(struct world *world, int id)
{
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        if (fits_on(world, id, cluster))
            return true;
    return false;
}

static bool could_ever_fit(const struct world *world, int id)
{
    struct world empty = *world;
    for (int other = 0; other < JOBS; other++)
        if (other != id)
            empty.jobs[other].state = WORLD_ABSENT;
    return fits_anywhere(&empty, id);
}

static bool is_held_back(const struct world *world, int id)
{
    const struct world_job *job = &world->jobs[id];
    if (world->accounts[job->queue].held)
        return true;
    for (int other = 0; world->accounts[job->queue].strict && other < JOBS; other++) {
        const struct world_job *rival = &world->jobs[other];
        bool ahead =
            rival->priority != job->priority ? rival->priority > job->priority : other < id;
        if (rival->state == WORLD_WAITING && rival->queue == job->queue && ahead &&
            could_ever_fit(world, other))
            return true;
    }
    return false;
}

const char *referee_check_placement(const struct world *world, int job, bool contested)
{
    const struct world_job *placed = &world->jobs[job];
    if (!is_open_to(world, placed->cluster, placed->queue))
        return "a job went to a cluster that is closed to it";
    if (world->accounts[placed->queue].held)
        return "a job started in a queue that is on hold";
    /* A job that holds a claim had its turn when it got the claim. */
    if (!contested && is_held_back(world, job))
        return "a job started out of turn";
    if (!quota_is_legal(world, placed->queue))
        return "quota is overcommitted";
    for (int set = 0; set < POD_SETS; set++) {
        int pods = 0;
        for (int node = 0; node < NODES; node++) {
            pods += placed->pods[set][node];
            if (placed->pods[set][node] &&
                world->clusters[placed->cluster].nodes[node].flavor != placed->flavor[set])
                return "pods are outside the flavor that was charged";
        }
        if (pods != placed->charged[set] || pods < placed->minimum[set] ||
            pods > placed->count[set])
            return "a gang is not whole";
    }
    for (int cell = 0; cell < NODES * RESOURCES; cell++)
        if (room_on(world, placed->cluster, cell / RESOURCES, cell % RESOURCES) < 0)
            return "a node is overcommitted";
    return NULL;
}

/* Preemption */

static bool is_protected(const struct world *world, const struct world_job *job)
{
    return world->now < job->placed_at + world->accounts[job->queue].minimum_run;
}

static bool may_preempt_own(const struct world *world, int id, int victim)
{
    const struct world_job *job = &world->jobs[id];
    const struct world_job *other = &world->jobs[victim];
    enum world_policy policy = world->accounts[job->queue].within;
    if (other->queue != job->queue || other->state != WORLD_RUNNING || is_protected(world, other))
        return false;
    return other->priority == job->priority
               ? policy == POLICY_WIDER && victim > id
               : policy != POLICY_NEVER && other->priority < job->priority;
}

static bool may_preempt(const struct world *world, int id, int victim, bool alone)
{
    const struct world_job *job = &world->jobs[id];
    const struct world_job *other = &world->jobs[victim];
    enum world_policy policy = world->accounts[job->queue].reclaim;
    if (other->queue == job->queue)
        return may_preempt_own(world, id, victim);
    return other->state == WORLD_RUNNING && !is_protected(world, other) &&
           root_of(world, job->queue) == root_of(world, other->queue) &&
           (!alone || queue_borrows(world, other)) &&
           (policy == POLICY_WIDER || (policy == POLICY_LOWER && other->priority < job->priority));
}

/* `world` lacks the victims. */
static bool needs_them_all(struct world *world, int id, const int *victims, int count, int choice,
                           bool may_borrow)
{
    int cluster = world->jobs[victims[0]].cluster;
    bool needed = fits_as(world, id, cluster, choice, may_borrow);
    for (int i = 0; needed && i < count; i++) {
        world->jobs[victims[i]].state = WORLD_RUNNING;
        needed = !fits_as(world, id, cluster, choice, may_borrow);
        world->jobs[victims[i]].state = WORLD_ABSENT;
    }
    return needed;
}

const char *referee_check_victims(const struct world *world, int job, const int *victims, int count,
                                  bool alone)
{
    struct world after = *world;
    for (int i = 0; i < count; i++) {
        if (!may_preempt(world, job, victims[i], alone))
            return "a victim is not allowed by the policy";
        if (world->jobs[victims[i]].cluster != world->jobs[victims[0]].cluster)
            return "victims are on several clusters";
        after.jobs[victims[i]].state = WORLD_ABSENT;
    }
    if (!alone)
        return NULL;
    for (int choice = 0; choice < CHOICES; choice++)
        if (needs_them_all(&after, job, victims, count, choice, true) ||
            needs_them_all(&after, job, victims, count, choice, false))
            return NULL;
    return "a victim is needless, or the victims are not enough";
}

static bool fits_by_preempting_own(const struct world *world, int id)
{
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        struct world after = *world;
        bool any = false;
        for (int victim = 0; victim < JOBS; victim++) {
            if (world->jobs[victim].cluster == cluster && may_preempt_own(world, id, victim)) {
                after.jobs[victim].state = WORLD_ABSENT;
                any = true;
            }
        }
        if (any && fits_on(&after, id, cluster))
            return true;
    }
    return false;
}

const char *referee_check_idle(const struct world *world)
{
    struct world scratch = *world;
    bool anything_runs = false;
    for (int id = 0; id < JOBS; id++)
        anything_runs = anything_runs || is_live(&world->jobs[id]);
    /* A reservation may keep a job waiting, but never while the whole fleet is idle. */
    if (world->reserves && anything_runs)
        return NULL;
    for (int id = 0; id < JOBS; id++) {
        if (world->jobs[id].state != WORLD_WAITING)
            continue;
        if (fits_anywhere(&scratch, id) && !is_held_back(world, id))
            return "a job waits that could start";
        if (!world->jobs[id].set_back && fits_by_preempting_own(world, id) &&
            !is_held_back(world, id))
            return "a job waits that could preempt";
    }
    return NULL;
}
