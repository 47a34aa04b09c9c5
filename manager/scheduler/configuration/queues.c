#include "manager/scheduler/configuration/queues.h"

#include <stdlib.h>

#include "common/base/text.h"

struct queue {
    struct queues *queues;
    struct account *account;
    struct meter *meter;
    struct queue_rules rules;
    struct job_counts counts;
    size_t holders;
};

struct queues {
    const struct settings *settings;
    struct due_statuses *due;
    struct map *by_name;
    struct map *cohorts; /* of struct account */
    struct meters *meters;
};

struct queues *queues_create(const struct settings *settings, struct due_statuses *due)
{
    struct queues *queues = memory_allocate(sizeof(*queues));
    *queues = (struct queues){settings, due, map_create(), map_create(), meters_create(due)};
    return queues;
}

static void queue_destroy(void *value)
{
    struct queue *queue = value;
    queue_rules_release(&queue->rules);
    account_destroy(queue->account);
    meter_let_go(queue->meter);
    free(queue);
}

void queues_destroy(struct queues *queues)
{
    map_destroy(queues->by_name, queue_destroy);
    map_destroy(queues->cohorts, account_destroy);
    meters_destroy(queues->meters);
    free(queues);
}

struct queue *queues_find(const struct queues *queues, const char *name)
{
    return map_get(queues->by_name, name);
}

const struct account *queues_find_cohort(const struct queues *queues, const char *name)
{
    return map_get(queues->cohorts, name);
}

const struct map *queues_all(const struct queues *queues)
{
    return queues->by_name;
}

struct meters *queues_meters(const struct queues *queues)
{
    return queues->meters;
}

struct queue *queues_use(struct queues *queues, const char *name)
{
    struct queue *queue = queues_find(queues, name);
    if (!queue) {
        queue = memory_allocate(sizeof(*queue));
        queue->queues = queues;
        queue->account = account_create(name, queue);
        queue->meter = meters_get(queues->meters, name);
        meter_hold(queue->meter);
        map_put(queues->by_name, name, queue);
    }
    queue_hold(queue);
    return queue;
}

void queue_hold(struct queue *queue)
{
    queue->holders++;
}

void queue_let_go(struct queue *queue)
{
    queue->holders--;
}

const char *queue_name(const struct queue *queue)
{
    return account_name(queue->account);
}

const struct queue_rules *queue_rules(const struct queue *queue)
{
    return &queue->rules;
}

struct account *queue_account(const struct queue *queue)
{
    return queue->account;
}

struct meter *queue_meter(const struct queue *queue)
{
    return queue->meter;
}

bool queue_shares_quota(const struct queue *queue, const struct queue *other)
{
    return other && account_root(queue_account(queue)) == account_root(queue_account(other));
}

struct job_counts queue_counts(const struct queue *queue)
{
    return queue->counts;
}

void queue_count(struct queue *queue, int64_t waiting, int64_t attempts)
{
    queue->counts.waiting += (size_t)waiting;
    queue->counts.attempts += (size_t)attempts;
    due_statuses_add(queue->queues->due, KIND_CLUSTER_QUEUE, queue_name(queue));
}

/* Rebuilding */

static const json_t *cohort_spec(const struct queues *queues, const char *name)
{
    return tree_get(settings_get(queues->settings, KIND_COHORT, name), "spec");
}

static struct account *use_cohort(struct queues *queues, const char *name)
{
    struct account *cohort = map_get(queues->cohorts, name);
    if (!cohort) {
        cohort = account_create(name, NULL);
        account_configure(cohort, cohort_spec(queues, name));
        map_put(queues->cohorts, name, cohort);
    }
    return cohort;
}

static void join_cohort(struct queues *queues, struct queue *queue, const char *name)
{
    account_attach(queue->account, use_cohort(queues, name));
    /* The link that would have closed a cycle was left out, so such a root still names a parent. */
    const char *root = account_name(account_root(queue->account));
    if (*tree_string(cohort_spec(queues, root), "parentName"))
        queue_rules_report(&queue->rules, "CohortCycle",
                           text_format("Cohort %s is its own ancestor", root));
}

static void read_queue(struct queues *queues, struct queue *queue, const json_t *object,
                       const struct cluster_sets *sets)
{
    const json_t *spec = tree_get(object, "spec");
    queue_rules_release(&queue->rules);
    account_configure(queue->account, spec);
    queue_rules_read(&queue->rules, object, queue->account, queues->settings, sets);
    meter_set_terms(queue->meter, (struct meter_terms){.budget = queue->rules.budget});
    if (*tree_string(spec, "cohortName"))
        join_cohort(queues, queue, tree_string(spec, "cohortName"));
    else
        account_total(queue->account);
}

void queues_rebuild(struct queues *queues, const struct cluster_sets *sets)
{
    map_destroy(queues->cohorts, account_destroy);
    queues->cohorts = map_create();
    MAP_EACH (json_t, object, settings_all(queues->settings, KIND_COHORT)) {
        struct account *cohort = use_cohort(queues, object_cursor.key);
        const char *parent = tree_string(object, "spec", "parentName");
        if (*parent)
            account_attach(cohort, use_cohort(queues, parent));
    }
    MAP_EACH (json_t, object, settings_all(queues->settings, KIND_CLUSTER_QUEUE))
        queue_let_go(queues_use(queues, object_cursor.key));
    MAP_EACH (struct queue, queue, queues->by_name) {
        const char *name = queue_name(queue);
        const json_t *object = settings_get(queues->settings, KIND_CLUSTER_QUEUE, name);
        if (object || queue->holders)
            read_queue(queues, queue, object, sets);
        else
            queue_destroy(map_remove(queues->by_name, name));
    }
    MAP_EACH (struct account, cohort, queues->cohorts)
        if (!account_parent(cohort))
            account_total(cohort);
}
