#include "tests/unit/manager/scheduler/random_world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario.h"

enum {
    PRIORITIES = 3
};

static const char *const resource_names[RESOURCES] = {"cpu", "nvidia.com/gpu"};

int random_below(uint64_t *seed, int bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)bound);
}

static int sometimes(uint64_t *seed, int bound)
{
    return random_below(seed, 4) == 0 ? random_below(seed, bound) : NONE;
}

static void random_account(uint64_t *seed, int index, struct world_account *account)
{
    int first_parent = index < QUEUES ? QUEUES : index + 1;
    account->parent = first_parent + random_below(seed, ACCOUNTS - first_parent + 1);
    if (account->parent == ACCOUNTS)
        account->parent = NONE;
    for (int cell = 0; cell < FLAVORS * RESOURCES; cell++) {
        struct world_quota *quota = &account->quotas[cell / RESOURCES][cell % RESOURCES];
        quota->nominal = random_below(seed, index < QUEUES ? 12 : 4);
        quota->borrowing_limit = account->parent == NONE ? NONE : sometimes(seed, 8);
        quota->lending_limit = account->parent == NONE ? NONE : sometimes(seed, quota->nominal + 1);
    }
    account->weight = random_below(seed, 4);
    account->strict = random_below(seed, 5) == 0;
    account->within = random_below(seed, 3);
    account->reclaim = random_below(seed, 3);
    account->preempts_to_borrow = account->reclaim && random_below(seed, 2);
    account->fungibility = random_below(seed, 5);
    account->minimum_run = random_below(seed, 4) == 0 ? 20000 : 0;
    account->clusters = 1 + (unsigned)random_below(seed, (1 << CLUSTERS) - 1);
}

void random_standing(uint64_t *seed, struct world_node *node)
{
    int roll = random_below(seed, 16);
    node->suspect = roll < 2;
    node->excluded = roll == 2;
}

/* Elsewhere so many jobs wait that few ever grow. */
static void make_roomy(struct world *world)
{
    for (int cell = 0; cell < CLUSTERS * NODES * RESOURCES; cell++)
        world->clusters[cell % CLUSTERS]
            .nodes[cell / CLUSTERS % NODES]
            .size[cell / CLUSTERS / NODES] *= 3;
    for (int queue = 0; queue < QUEUES; queue++)
        for (int cell = 0; cell < FLAVORS * RESOURCES; cell++)
            world->accounts[queue].quotas[cell / RESOURCES][cell % RESOURCES].nominal *= 4;
}

void random_world(uint64_t *seed, struct world *world)
{
    *world = (struct world){.fair = random_below(seed, 3) == 0};
    world->reserves = random_below(seed, 4) == 0;
    for (int cluster = 0; cluster < CLUSTERS; cluster++) {
        world->clusters[cluster].online = true;
        for (int index = 0; index < NODES; index++) {
            struct world_node *node = &world->clusters[cluster].nodes[index];
            node->flavor = random_below(seed, FLAVORS);
            node->size[0] = 2 + random_below(seed, 8);
            node->size[1] = random_below(seed, 6);
            random_standing(seed, node);
        }
    }
    for (int account = 0; account < ACCOUNTS; account++)
        random_account(seed, account, &world->accounts[account]);
    if (random_below(seed, 3) == 0)
        make_roomy(world);
}

void random_job(uint64_t *seed, struct world_job *job)
{
    *job = (struct world_job){
        .state = WORLD_WAITING, .queue = random_below(seed, QUEUES), .avoided = NONE};
    job->priority = random_below(seed, PRIORITIES);
    job->evicts_nobody = random_below(seed, 12) == 0;
    job->request[0] = 1 + random_below(seed, 3);
    job->request[1] = random_below(seed, 2) ? random_below(seed, 3) : 0;
    job->count[0] = job->minimum[0] = random_below(seed, 2);
    job->count[1] = job->minimum[1] = 1 + random_below(seed, 3);
    if (random_below(seed, 5) == 0)
        job->count[1] += random_below(seed, 4);
    if (random_below(seed, 4) == 0)
        job->growth_limit = job->count[1] + random_below(seed, 8);
    else
        job->in_turn = random_below(seed, 4) == 0;
}

void world_tell_cluster(const struct world *world, int cluster, struct scheduler *scheduler)
{
    const struct world_cluster *told = &world->clusters[cluster];
    scenario_configure(scheduler, "cluster %d 0 - 'unschedulable':%s", cluster,
                       told->cordoned ? "true" : "false");
    for (int index = 0; index < NODES; index++) {
        const struct world_node *node = &told->nodes[index];
        scenario_configure(scheduler, "node %d %d cpu=%d,gpu=%d 'labels':{'pool':'%d'},'ready':%s",
                           cluster, index, node->size[0], node->size[1], node->flavor,
                           node->down ? "false" : "true");
        scenario_configure(scheduler, "%s %d %d",
                           node->excluded  ? "excluded"
                           : node->suspect ? "suspect"
                                           : "trusted",
                           cluster, index);
    }
    scenario_configure(scheduler, "%s %d", told->online ? "online" : "offline", cluster);
}

static json_t *resource_groups(const struct world_account *account)
{
    json_t *flavors = json_array();
    for (int flavor = 0; flavor < FLAVORS; flavor++) {
        json_t *entry = test_json("{'name':'%d','resources':[]}", flavor);
        for (int resource = 0; resource < RESOURCES; resource++) {
            const struct world_quota *quota = &account->quotas[flavor][resource];
            json_t *limits = json_pack("{s:s,s:i}", "name", resource_names[resource],
                                       "nominalQuota", quota->nominal);
            if (quota->borrowing_limit != NONE)
                tree_set(limits, json_integer(quota->borrowing_limit), "borrowingLimit");
            if (quota->lending_limit != NONE)
                tree_set(limits, json_integer(quota->lending_limit), "lendingLimit");
            json_array_append_new(tree_get(entry, "resources"), limits);
        }
        json_array_append_new(flavors, entry);
    }
    return json_pack("[{s:[s,s],s:o}]", "coveredResources", resource_names[0], resource_names[1],
                     "flavors", flavors);
}

static json_t *queue_object(const struct world *world, int index)
{
    static const char *const within[] = {"Never", "LowerPriority", "LowerOrNewerEqualPriority"};
    static const char *const reclaim[] = {"Never", "LowerPriority", "Any"};
    static const char *const fungibility[] = {
        "", "", "'whenCanBorrow':'TryNextFlavor'", "'whenCanPreempt':'MayStopSearch'",
        "'whenCanBorrow':'TryNextFlavor','preference':'PreemptionOverBorrowing'"};
    const struct world_account *queue = &world->accounts[index];
    return test_json(
        "{'kind':'ClusterQueue','metadata':{'annotations':{'ferry.dev/cluster-set':'%d',"
        "'ferry.dev/min-run-time':'%" PRId64 "ms','ferry.dev/reserve-after':'%s'}},"
        "'spec':{'namespaceSelector':{},'queueingStrategy':'%s','stopPolicy':'%s',"
        "'flavorFungibility':{%s},'preemption':{'withinClusterQueue':'%s',"
        "'reclaimWithinCohort':'%s','borrowWithinCohort':{'policy':'%s'}}}}",
        index, queue->minimum_run, world->reserves ? "30s" : "never",
        queue->strict ? "StrictFIFO" : "BestEffortFIFO", queue->held ? "Hold" : "None",
        fungibility[queue->fungibility], within[queue->within], reclaim[queue->reclaim],
        queue->preempts_to_borrow ? "LowerPriority" : "Never");
}

void world_tell_account(const struct world *world, int account, struct scheduler *scheduler)
{
    const struct world_account *told = &world->accounts[account];
    json_auto_t *object =
        account < QUEUES ? queue_object(world, account) : test_json("{'kind':'Cohort'}");
    tree_set(object, json_sprintf("%d", account), "metadata", "name");
    tree_set(object, resource_groups(told), "spec", "resourceGroups");
    tree_set(object, json_integer(told->weight), "spec", "fairSharing", "weight");
    if (told->parent != NONE)
        tree_set(object, json_sprintf("%d", told->parent), "spec",
                 account < QUEUES ? "cohortName" : "parentName");
    scheduler_set_object(scheduler, object);
}

static void tell_cluster_set(const struct world *world, int queue, struct scheduler *scheduler)
{
    static const char *const strategies[] = {"Spread", "Pack", "Ordered"};
    json_auto_t *set = test_json("{'kind':'ClusterSet','metadata':{'name':'%d'},"
                                 "'spec':{'strategy':'%s','clusters':[]}}",
                                 queue, strategies[queue % 3]);
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        if (world->accounts[queue].clusters >> cluster & 1)
            json_array_append_new(tree_get(set, "spec", "clusters"), json_sprintf("%d", cluster));
    scheduler_set_object(scheduler, set);
}

void world_tell_all(const struct world *world, struct scheduler *scheduler)
{
    scheduler_set_fair_sharing(scheduler, world->fair);
    for (int priority = 1; priority < PRIORITIES; priority++)
        scenario_configure(scheduler, "set WorkloadPriorityClass p%d 'value':%d", priority,
                           priority);
    for (int flavor = 0; flavor < FLAVORS; flavor++)
        scenario_configure(scheduler, "set ResourceFlavor %d 'spec':{'nodeLabels':{'pool':'%d'}}",
                           flavor, flavor);
    for (int cluster = 0; cluster < CLUSTERS; cluster++)
        world_tell_cluster(world, cluster, scheduler);
    for (int account = 0; account < ACCOUNTS; account++)
        world_tell_account(world, account, scheduler);
    for (int queue = 0; queue < QUEUES; queue++) {
        scenario_configure(scheduler, "set LocalQueue %d 'spec':{'clusterQueue':'%d'}", queue,
                           queue);
        tell_cluster_set(world, queue, scheduler);
    }
}

json_t *world_shape(const struct world_job *job)
{
    SCOPED_FREE char *queue = text_format("%d", job->queue);
    json_t *shape = scenario_shape(queue, job->priority, 0, "-");
    tree_set(shape, json_true(), "elastic");
    json_array_clear(tree_get(shape, "podSets"));
    for (int set = 0; set < POD_SETS; set++)
        json_array_append_new(tree_get(shape, "podSets"),
                              test_json("{'name':'%d','count':%d,'minCount':%d,"
                                        "'requests':{'cpu':%d,'nvidia.com/gpu':%d},"
                                        "'stages':[%d,%d],'growthLimit':%d}",
                                        set, job->count[set], job->minimum[set], job->request[0],
                                        job->request[1], job->in_turn * set, job->in_turn * set,
                                        set == LAST_SET ? job->growth_limit : 0));
    if (job->evicts_nobody)
        tree_set(json_array_get(tree_get(shape, "podSets"), 0), json_true(), "evictsNobody");
    return shape;
}

/* Everything in a world is named by one digit. */
static int digit(const char *name)
{
    return *name - '0';
}

void world_read_placement(struct world_job *job, const struct placement *placement)
{
    job->cluster = digit(placement->cluster);
    memset(job->pods, 0, sizeof(job->pods));
    for (int index = 0; index < POD_SETS; index++) {
        const struct pod_set_placement *set = &placement->pod_sets[index];
        job->flavor[index] = set->flavor_count ? digit(set->flavors[0].flavor) : 0;
        job->charged[index] = (int)pod_set_placement_charged(set);
        for (size_t i = 0; i < set->node_count; i++)
            job->pods[index][digit(set->nodes[i].node)] += (int)set->nodes[i].pods;
    }
    const struct pod_set_placement *last = &placement->pod_sets[LAST_SET];
    job->admitted = (int)(last->count - last->grown);
    job->leaving = (int)last->leaving;
    job->has_released = last->released > 0;
    job->barred = 0;
    TREE_EACH_ITEM (node, placement->steering.barred)
        job->barred |= 1U << digit(tree_as_string(node));
}

void random_order(uint64_t *seed, struct world_job *job)
{
    int count = 0;
    for (int node = 0; node < NODES; node++) {
        for (int pod = 0; pod < job->pods[LAST_SET][node]; pod++, count++) {
            assert_true(count < PODS);
            int place = random_below(seed, count + 1);
            job->order[count] = job->order[place];
            job->order[place] = node;
        }
    }
}

struct dismissal_order world_order(const struct world_job *job, struct dismissal items[PODS])
{
    static const char *const names[NODES] = {"0", "1", "2", "3"};
    struct dismissal_order order = {items, 0};
    for (int pod = job->charged[LAST_SET]; pod-- > 0;)
        items[order.count++] = (struct dismissal){.node = names[job->order[pod]]};
    return order;
}

void world_tell_pods(const struct world_job *job, const struct placement *placement,
                     struct scheduler *scheduler, struct scheduler_attempt *attempt)
{
    static char names[NODES][2] = {"0", "1", "2", "3"};
    struct pod_group groups[POD_SETS * NODES];
    size_t count = 0;
    for (int set = 0; set < (job->in_turn ? 1 : POD_SETS); set++)
        for (int node = 0; node < NODES; node++)
            groups[count++] =
                (struct pod_group){placement->pod_sets[set].name, names[node],
                                   placement->pod_sets[set].requests, job->pods[set][node]};
    scheduler_attempt_set_pods(scheduler, attempt, groups, count);
}
