#include "tests/unit/manager/scheduler/referee.h"

#include <stddef.h>

static int positive(int value)
{
    return value > 0 ? value : 0;
}

/* What two pod sets of a job need together. */
static int combine(const struct world_job *job, int first, int second)
{
    return job->in_turn ? first + positive(second - first) : first + second;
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
        if (job->queue == queue && is_live(job))
            used += job->request[resource] *
                    combine(job, job->flavor[0] == flavor ? job->charged[0] : 0,
                            job->flavor[1] == flavor ? job->charged[1] : 0);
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
        if (job->cluster == cluster && is_live(job))
            room -= combine(job, job->pods[0][node], job->pods[1][node]) * job->request[resource];
    return room;
}

static bool may_use(const struct world *world, const struct world_job *job, int cluster, int index)
{
    const struct world_node *node = &world->clusters[cluster].nodes[index];
    return !node->excluded && !node->down &&
           (job->uses_doubted || (!node->suspect && job->avoided != cluster * NODES + index));
}

static int pods_that_fit(const struct world *world, const struct world_job *job, int cluster,
                         int flavor)
{
    int total = 0;
    for (int node = 0; node < NODES; node++) {
        if (world->clusters[cluster].nodes[node].flavor != flavor ||
            !may_use(world, job, cluster, node))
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
        pods[job->flavor[set]] = combine(job, pods[job->flavor[set]], job->minimum[set]);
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

static bool fits_when_alone(const struct world *world, int id, bool uses_doubted)
{
    struct world empty = *world;
    for (int other = 0; other < JOBS; other++)
        empty.jobs[other].state = WORLD_ABSENT;
    empty.jobs[id].uses_doubted = uses_doubted;
    return fits_anywhere(&empty, id);
}

/* What is away for now counts as there. */
static bool needs_doubted(const struct world *world, int id)
{
    struct world recovered = *world;
    for (struct world_cluster *each = recovered.clusters; each < recovered.clusters + CLUSTERS;
         each++) {
        each->online = true;
        each->cordoned = false;
        for (int node = 0; node < NODES; node++)
            each->nodes[node].down = false;
    }
    return !fits_when_alone(&recovered, id, false);
}

static bool could_ever_fit(const struct world *world, int id)
{
    return fits_when_alone(world, id, false) ||
           (fits_when_alone(world, id, true) && needs_doubted(world, id));
}

static void settle_doubts(struct world *world, int id)
{
    world->jobs[id].uses_doubted = needs_doubted(world, id);
}

static bool is_ahead(const struct world *world, int id, int other)
{
    const struct world_job *job = &world->jobs[id];
    const struct world_job *rival = &world->jobs[other];
    if (job->priority != rival->priority)
        return job->priority > rival->priority;
    return job->goes_first != rival->goes_first ? job->goes_first : id < other;
}

static bool is_held_back(const struct world *world, int id)
{
    const struct world_job *job = &world->jobs[id];
    if (world->accounts[job->queue].held)
        return true;
    for (int other = 0; world->accounts[job->queue].strict && other < JOBS; other++) {
        const struct world_job *rival = &world->jobs[other];
        if (rival->state == WORLD_WAITING && rival->queue == job->queue &&
            is_ahead(world, other, id) && could_ever_fit(world, other))
            return true;
    }
    return false;
}

/* Of the pods that the job has beyond those of `before`. */
static const char *check_pods(const struct world *world, const struct world_job *job,
                              const struct world_job *before)
{
    if (!quota_is_legal(world, job->queue))
        return "quota is overcommitted";
    for (int set = 0; set < POD_SETS; set++) {
        int pods = 0;
        for (int node = 0; node < NODES; node++) {
            pods += job->pods[set][node];
            if (job->pods[set][node] <= before->pods[set][node])
                continue;
            if (world->clusters[job->cluster].nodes[node].flavor != job->flavor[set])
                return "pods are outside the flavor that was charged";
            if (!may_use(world, job, job->cluster, node))
                return "pods are on a node that they should keep off";
        }
        if (pods != job->charged[set] || pods < job->minimum[set])
            return "a gang is not whole";
    }
    for (int cell = 0; cell < NODES * RESOURCES; cell++)
        if (room_on(world, job->cluster, cell / RESOURCES, cell % RESOURCES) < 0)
            return "a node is overcommitted";
    return NULL;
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
    if (placed->charged[0] > placed->count[0] || placed->charged[1] > placed->count[1])
        return "a job started with more pods than it asked for";
    struct world_job wary = *placed;
    wary.uses_doubted = needs_doubted(world, job);
    return check_pods(world, &wary, &(struct world_job){0});
}

/* Elastic jobs */

void referee_end_pods(struct world_job *job, int count)
{
    for (; count > 0; count--)
        job->pods[LAST_SET][job->order[--job->charged[LAST_SET]]]--;
}

static int spare_pods(const struct world_job *job, bool only_grown)
{
    if (job->state != WORLD_RUNNING || !job->growth_limit)
        return 0;
    return positive(job->charged[LAST_SET] - job->leaving -
                    (only_grown ? job->admitted : job->minimum[LAST_SET]));
}

static void remove_growth(struct world *world)
{
    for (struct world_job *job = world->jobs; job < world->jobs + JOBS; job++)
        if (world->clusters[job->cluster].online)
            referee_end_pods(job, spare_pods(job, true));
}

/* Whether a waiting job has the quota for some flavors with which a pod of it could go there. */
static bool could_use_node(const struct world *world, int id, int cluster, int index)
{
    struct world trial = *world;
    struct world_job *job = &trial.jobs[id];
    const struct world_node *node = &world->clusters[cluster].nodes[index];
    settle_doubts(&trial, id);
    if (!is_open_to(world, cluster, job->queue) || !may_use(world, job, cluster, index) ||
        node->size[0] < job->request[0] || node->size[1] < job->request[1])
        return false;
    job->state = WORLD_RUNNING;
    for (int set = 0; set < POD_SETS; set++) {
        job->flavor[set] = node->flavor;
        job->charged[set] = job->minimum[set];
    }
    return quota_is_legal(&trial, job->queue);
}

static bool takes_wanted_room(const struct world *world, int id, const struct world_job *before)
{
    struct world earlier = *world;
    earlier.jobs[id] = *before;
    for (int cell = 0; cell < NODES * JOBS; cell++) {
        int node = cell / JOBS;
        const struct world_job *rival = &world->jobs[cell % JOBS];
        const struct world_account *queue = &world->accounts[rival->queue];
        if (world->jobs[id].pods[LAST_SET][node] > before->pods[LAST_SET][node] &&
            rival->state == WORLD_WAITING && !queue->held && !queue->strict &&
            could_use_node(&earlier, cell % JOBS, before->cluster, node) &&
            could_ever_fit(world, cell % JOBS))
            return true;
    }
    return false;
}

static const char *check_growth(const struct world *world, int id, const struct world_job *before,
                                bool contested)
{
    const struct world_job *job = &world->jobs[id];
    if (job->charged[LAST_SET] > job->growth_limit)
        return "a job grew past its limit";
    if (!is_open_to(world, job->cluster, job->queue) || world->accounts[job->queue].held)
        return "a job grew where none may start";
    if (!contested && !world->reserves && takes_wanted_room(world, id, before))
        return "a job grew into room that a waiting job could use";
    return check_pods(world, job, before);
}

/* Preemption */

/* Whatever the queues' policies say. */
static bool is_protected(const struct world *world, const struct world_job *job,
                         const struct world_job *preemptor)
{
    return job->state != WORLD_RUNNING || preemptor->evicts_nobody ||
           world->now < job->placed_at + world->accounts[job->queue].minimum_run;
}

static bool is_heard_from(const struct world *world, int id)
{
    return world->clusters[world->jobs[id].cluster].online;
}

/* Whether a cohort below the root has it to spare, in a world in which the job runs. */
static bool has_near_lender(const struct world *world, int queue, int flavor, int resource)
{
    for (int cohort = world->accounts[queue].parent;
         cohort != NONE && world->accounts[cohort].parent != NONE;
         cohort = world->accounts[cohort].parent) {
        struct balance balance = balance_of(world, cohort, flavor, resource);
        if (balance.used <= balance.owned)
            return true;
    }
    return false;
}

/* A job does not preempt for more than its queue's nominal quota, with some exceptions. */
static bool may_preempt_as(const struct world *world, int id, int choice)
{
    struct world trial = *world;
    struct world_job *job = &trial.jobs[id];
    const struct world_account *queue = &world->accounts[job->queue];
    if (world->fair || queue->preempts_to_borrow)
        return true;
    job->state = WORLD_RUNNING;
    for (int set = 0; set < POD_SETS; set++, choice /= FLAVORS) {
        job->flavor[set] = choice % FLAVORS;
        job->charged[set] = job->minimum[set];
    }
    for (int cell = 0; cell < FLAVORS * RESOURCES; cell++) {
        int flavor = cell / RESOURCES;
        int resource = cell % RESOURCES;
        int asked = queue_usage(&trial, job->queue, flavor, resource) -
                    queue_usage(world, job->queue, flavor, resource);
        if (asked > queue->quotas[flavor][resource].nominal &&
            !balance_of(&trial, root_of(world, job->queue), flavor, resource).legal &&
            !has_near_lender(&trial, job->queue, flavor, resource))
            return false;
    }
    return true;
}

static bool may_preempt_own(const struct world *world, int id, int victim)
{
    const struct world_job *job = &world->jobs[id];
    const struct world_job *other = &world->jobs[victim];
    enum world_policy policy = world->accounts[job->queue].within;
    if (other->queue != job->queue || is_protected(world, other, job))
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
    return !is_protected(world, other, job) &&
           root_of(world, job->queue) == root_of(world, other->queue) &&
           (!alone || queue_borrows(world, other)) &&
           (policy == POLICY_WIDER || (policy == POLICY_LOWER && other->priority < job->priority));
}

const char *referee_check_resize(const struct world *world, int job, const struct world_job *before,
                                 bool contested)
{
    const struct world_job *resized = &world->jobs[job];
    int cut = resized->leaving - before->leaving;
    if (world->now < before->resize_at || before->state != WORLD_RUNNING || !before->growth_limit)
        return "a job was resized when it may not be";
    if (resized->charged[LAST_SET] > before->charged[LAST_SET])
        return check_growth(world, job, before, contested);
    if (resized->charged[LAST_SET] < before->charged[LAST_SET])
        return "pods that are leaving are not charged";
    if (cut <= 0 || cut > spare_pods(before, false))
        return "a job shrank by nothing, or below its minimum";
    bool is_allowed = cut <= spare_pods(before, true);
    for (int id = 0; !is_allowed && id < JOBS; id++)
        is_allowed = world->jobs[id].state == WORLD_WAITING && may_preempt(world, id, job, false);
    return is_allowed ? NULL : "a shrink is not allowed by the policy";
}

/* With several cohort members or `MayStopSearch`, other preferences come before a shrink. */
static bool shrinking_would_do(const struct world *world, int id)
{
    const struct world_account *queue = &world->accounts[world->jobs[id].queue];
    struct world shrunk = *world;
    if (world->reserves || fits_anywhere(&shrunk, id))
        return false;
    remove_growth(&shrunk);
    if (fits_anywhere(&shrunk, id))
        return true;
    if (queue->parent != NONE || queue->fungibility == 3)
        return false;
    for (int other = 0; other < JOBS; other++)
        if (is_heard_from(world, other) && may_preempt_own(world, id, other))
            referee_end_pods(&shrunk.jobs[other], spare_pods(&shrunk.jobs[other], false));
    return fits_anywhere(&shrunk, id);
}

/* Whether a shrink may have been promised along with the evictions. */
static bool may_have_shrunk(const struct world *world, int id)
{
    for (int other = 0; other < JOBS; other++) {
        const struct world_job *job = &world->jobs[other];
        if (spare_pods(job, true) ||
            (spare_pods(job, false) && may_preempt(world, id, other, false)))
            return true;
    }
    return false;
}

/* One way in which a job may be meant to start, once its victims have gone. */
struct outcome {
    int job;
    int choice;
    bool may_borrow;
    const int *victims;
    int count;
};

/* `world` lacks the victims. */
static bool needs_them_all(struct world *world, const struct outcome *outcome, int cluster)
{
    bool needed = fits_as(world, outcome->job, cluster, outcome->choice, outcome->may_borrow);
    for (int i = 0; needed && i < outcome->count; i++) {
        world->jobs[outcome->victims[i]].state = WORLD_RUNNING;
        needed = !fits_as(world, outcome->job, cluster, outcome->choice, outcome->may_borrow);
        world->jobs[outcome->victims[i]].state = WORLD_ABSENT;
    }
    return needed;
}

/* Whether one job of its own queue, on any cluster, would have done in place of all the victims,
 * and is of lower priority than one of those that are from that queue. `world` has the victims. */
static bool passes_over_lower(struct world *world, const struct outcome *outcome)
{
    int highest = NONE;
    for (int i = 0; i < outcome->count; i++) {
        const struct world_job *victim = &world->jobs[outcome->victims[i]];
        if (victim->queue == world->jobs[outcome->job].queue && victim->priority > highest)
            highest = victim->priority;
    }
    bool would_do = false;
    for (int other = 0; !would_do && other < JOBS; other++) {
        if (world->jobs[other].priority >= highest || !is_heard_from(world, other) ||
            !may_preempt_own(world, outcome->job, other))
            continue;
        world->jobs[other].state = WORLD_ABSENT;
        for (int cluster = 0; cluster < CLUSTERS; cluster++)
            would_do |= fits_as(world, outcome->job, cluster, outcome->choice, outcome->may_borrow);
        world->jobs[other].state = WORLD_RUNNING;
    }
    return would_do;
}

const char *referee_check_victims(const struct world *world, int job, const int *victims, int count,
                                  bool alone)
{
    struct world before = *world;
    settle_doubts(&before, job);
    struct world after = before;
    if (alone && shrinking_would_do(&before, job))
        return "a job was evicted though a shrink would do";
    for (int i = 0; i < count; i++) {
        if (!may_preempt(world, job, victims[i], alone))
            return "a victim is not allowed by the policy";
        if (!is_heard_from(world, victims[i]))
            return "a victim is on a silent cluster";
        after.jobs[victims[i]].state = WORLD_ABSENT;
    }
    if (!alone || may_have_shrunk(world, job))
        return NULL;
    const char *fault = "a victim is needless, or the victims are not enough";
    for (int way = 0; way < 2 * CHOICES * CLUSTERS; way++) {
        const struct outcome outcome = {job, way / 2 % CHOICES, way % 2, victims, count};
        if (!needs_them_all(&after, &outcome, way / 2 / CHOICES))
            continue;
        if (!may_preempt_as(world, job, outcome.choice))
            fault = "a job preempted for more than its queue's nominal quota";
        else if (passes_over_lower(&before, &outcome))
            fault = "a victim was taken though one of lower priority would do";
        else
            return NULL;
    }
    return fault;
}

static bool fits_by_preempting_own(const struct world *world, int id)
{
    struct world after = *world;
    bool any = false;
    for (int victim = 0; victim < JOBS; victim++) {
        if (is_heard_from(world, victim) && may_preempt_own(world, id, victim)) {
            after.jobs[victim].state = WORLD_ABSENT;
            any = true;
        }
    }
    for (int way = 0; any && way < CHOICES * CLUSTERS; way++)
        if (fits_as(&after, id, way / CHOICES, way % CHOICES, true) &&
            may_preempt_as(world, id, way % CHOICES))
            return true;
    return false;
}

static bool could_grow(struct world *world, struct world_job *job)
{
    if (job->state != WORLD_RUNNING || job->charged[LAST_SET] >= job->growth_limit ||
        job->has_released || job->resize_at > world->now || world->accounts[job->queue].held ||
        !is_open_to(world, job->cluster, job->queue))
        return false;
    job->charged[LAST_SET]++;
    bool has_quota = quota_is_legal(world, job->queue);
    job->charged[LAST_SET]--;
    for (int node = 0; has_quota && node < NODES; node++)
        if (world->clusters[job->cluster].nodes[node].flavor == job->flavor[LAST_SET] &&
            may_use(world, job, job->cluster, node) && !(job->barred >> node & 1) &&
            room_on(world, job->cluster, node, 0) >= job->request[0] &&
            room_on(world, job->cluster, node, 1) >= job->request[1])
            return true;
    return false;
}

static const char *check_wait(const struct world *world, int id)
{
    struct world scratch = *world;
    settle_doubts(&scratch, id);
    if (fits_anywhere(&scratch, id))
        return "a job waits that could start";
    /* A job that has lost three claims may have to pause. */
    if (!world->jobs[id].set_back && world->jobs[id].claims < 3 &&
        fits_by_preempting_own(&scratch, id))
        return "a job waits that could preempt";
    remove_growth(&scratch);
    return fits_anywhere(&scratch, id) ? "growth keeps a job waiting" : NULL;
}

const char *referee_check_idle(const struct world *world)
{
    bool anything_runs = false;
    bool anything_waits = false;
    for (int id = 0; id < JOBS; id++)
        anything_runs = anything_runs || is_live(&world->jobs[id]);
    for (int id = 0; id < JOBS; id++) {
        if (world->jobs[id].state != WORLD_WAITING)
            continue;
        anything_waits = anything_waits || could_ever_fit(world, id);
        /* A reservation may keep a job waiting, but never while the whole fleet is idle. */
        const char *fault = world->reserves && anything_runs ? NULL : check_wait(world, id);
        if (fault && !is_held_back(world, id))
            return fault;
    }
    struct world scratch = *world;
    for (int id = 0; !anything_waits && id < JOBS; id++)
        if (could_grow(&scratch, &scratch.jobs[id]))
            return "a job does not grow into spare room";
    return NULL;
}
