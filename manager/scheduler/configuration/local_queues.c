#include "manager/scheduler/configuration/local_queues.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"

struct local_queue {
    RB_ENTRY(local_queue) link;
    struct local_queues *locals;
    struct local_queue_facts facts;
    size_t users; /* its object is one */
};

struct local_queues {
    const struct settings *settings;
    struct queues *queues;
    struct due_statuses *due;
    RB_HEAD(local_queue_tree, local_queue) all; /* every waiting job could name another */
    struct map *defined;
};

static int compare_keys(const struct local_queue *left, const struct local_queue *right)
{
    return strcmp(left->facts.key, right->facts.key);
}

SEARCH_TREE_FUNCTIONS(local_queue_tree, local_queue, link, compare_keys)

struct local_queues *local_queues_create(const struct settings *settings, struct queues *queues,
                                         struct due_statuses *due)
{
    struct local_queues *locals = memory_allocate(sizeof(*locals));
    *locals = (struct local_queues){settings, queues, due, .defined = map_create()};
    return locals;
}

struct local_queue *local_queues_use(struct local_queues *locals, const char *namespace,
                                     const char *name)
{
    SCOPED_FREE char *key = text_format("%s/%s", namespace ? namespace : "", name ? name : "");
    struct local_queue *local =
        RB_FIND(local_queue_tree, &locals->all, &(struct local_queue){.facts.key = key});
    if (!local) {
        local = memory_allocate(sizeof(*local));
        local->locals = locals;
        local->facts.usage = account_create(key, NULL);
        local->facts.weight = 1;
        local->facts.meter = meters_get(queues_meters(locals->queues), key);
        meter_hold(local->facts.meter);
        local->facts.key = TAKE(key);
        RB_INSERT(local_queue_tree, &locals->all, local);
    }
    local->users++;
    return local;
}

void local_queue_let_go(struct local_queue *local)
{
    if (--local->users > 0)
        return;
    RB_REMOVE(local_queue_tree, &local->locals->all, local);
    account_destroy(local->facts.usage);
    meter_let_go(local->facts.meter);
    free(local->facts.key);
    free(local);
}

static void forget_object(void *value)
{
    struct local_queue *local = value;
    struct local_queue_facts *facts = &local->facts;
    facts->object = NULL;
    free(TAKE(facts->problem));
    facts->weight = 1;
    facts->held = facts->draining = false;
    queue_count(facts->queue, -(int64_t)facts->counts.waiting, 0);
    queue_let_go(TAKE(facts->queue));
    if (!settings_get(local->locals->settings, KIND_LOCAL_QUEUE, facts->key))
        meter_set_terms(facts->meter, (struct meter_terms){0});
    local_queue_let_go(local);
}

void local_queues_destroy(struct local_queues *locals)
{
    map_destroy(locals->defined, forget_object);
    free(locals);
}

static void read_limits_on_use(struct local_queue_facts *facts)
{
    const struct queue_rules *rules = queue_rules(facts->queue);
    struct meter_terms terms = {.half_life = rules->half_life,
                                .shows_averages = rules->by_past_use};
    struct error error;
    if (budget_read(facts->object, &terms.budget, &error) < 0)
        facts->problem = text_copy(error.message);
    meter_set_terms(facts->meter, terms);
    const json_t *weight = tree_get(facts->object, "spec", "fairSharing", "weight");
    quantity_exact billionths;
    if (weight && quantity_parse_exact(weight, &billionths, &error) == 0)
        facts->weight = (double)billionths / 1e9;
}

static void read_object(struct local_queues *locals, const json_t *object)
{
    const char *policy = tree_string(object, "spec", "stopPolicy");
    struct local_queue *local =
        local_queues_use(locals, tree_string(object, "metadata", "namespace"),
                         tree_string(object, "metadata", "name"));
    struct local_queue_facts *facts = &local->facts;
    facts->object = object;
    facts->held = text_starts_with(policy, "Hold");
    facts->draining = text_equal(policy, "HoldAndDrain");
    facts->queue = queues_use(locals->queues, tree_string(object, "spec", "clusterQueue"));
    queue_count(facts->queue, (int64_t)facts->counts.waiting, 0);
    read_limits_on_use(facts);
    map_put(locals->defined, facts->key, local);
}

void local_queues_rebuild(struct local_queues *locals)
{
    map_destroy(locals->defined, forget_object);
    locals->defined = map_create();
    MAP_EACH (json_t, object, settings_all(locals->settings, KIND_LOCAL_QUEUE))
        read_object(locals, object);
    meters_sweep(queues_meters(locals->queues));
}

const struct map *local_queues_defined(const struct local_queues *locals)
{
    return locals->defined;
}

const struct local_queue_facts *local_queue_facts(const struct local_queue *local)
{
    return &local->facts;
}

const char *local_queue_name(const struct local_queue *local)
{
    return strchr(local->facts.key, '/') + 1;
}

double local_queue_past_use(const struct local_queue *local, int64_t now)
{
    const struct local_queue_facts *facts = &local->facts;
    return facts->weight > 0 ? meter_weigh(facts->meter, now) / facts->weight : INFINITY;
}

void local_queue_charge(struct local_queue *local, const struct queue *admitted_by,
                        const struct quota *quota, tally amount)
{
    const struct quota_figures *figures = quota_figures(quota);
    quota_use(account_quota(local->facts.usage, figures->flavor, figures->resource), amount);
    meter_use(local->facts.meter, figures->resource, amount);
    meter_use(queue_meter(admitted_by), figures->resource, amount);
}

void local_queue_count(struct local_queue *local, int64_t waiting, int64_t attempts)
{
    local->facts.counts.waiting += (size_t)waiting;
    local->facts.counts.attempts += (size_t)attempts;
    if (local->facts.queue && waiting)
        queue_count(local->facts.queue, waiting, 0);
    due_statuses_add(local->locals->due, KIND_LOCAL_QUEUE, local->facts.key);
}
