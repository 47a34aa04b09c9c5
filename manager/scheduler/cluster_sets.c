/* Which clusters serve a queue: a ClusterSet, a MultiKueueConfig, or the whole fleet. */
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"
#include "manager/scheduler/model.h"

#define DEFAULT_LOST_AFTER (15 * CLOCK_MINUTE)

static void set_destroy(void *value)
{
    struct cluster_set *set = value;
    json_decref(set->missing);
    free(set->members.items);
    free(set->title);
    free(set);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct capacity *const *)left)->name,
                  (*(struct capacity *const *)right)->name);
}

static void select_members(const struct scheduler *scheduler, struct cluster_set *set,
                           const json_t *selector)
{
    MAP_EACH (struct capacity, cluster, scheduler->clusters)
        if (cluster->object && selector_matches(selector, cluster->labels))
            ARRAY_ADD(set->members, cluster);
    if (set->members.count)
        qsort(set->members.items, set->members.count, sizeof(void *), compare_names);
}

static void list_members(const struct scheduler *scheduler, struct cluster_set *set,
                         const json_t *names)
{
    TREE_EACH_ITEM (name, names) {
        struct capacity *cluster = map_get(scheduler->clusters, tree_as_string(name));
        if (cluster && cluster->object)
            ARRAY_ADD(set->members, cluster);
        else
            json_array_append(set->missing, name);
    }
}

/* Takes over `title`. */
static struct cluster_set *set_create(struct scheduler *scheduler, char *title, const json_t *spec)
{
    const char *strategy = tree_string(spec, "strategy");
    struct cluster_set *set = memory_allocate(sizeof(*set));
    set->title = title;
    set->missing = json_array();
    set->strategy = text_equal(strategy, "Ordered") ? STRATEGY_ORDERED
                    : text_equal(strategy, "Pack")  ? STRATEGY_PACK
                                                    : STRATEGY_SPREAD;
    set->loss.requeue = text_equal(tree_string(spec, "onClusterLost"), "Requeue");
    if (!clock_parse_duration(tree_string(spec, "lostAfter"), &set->loss.lost_after))
        set->loss.lost_after = DEFAULT_LOST_AFTER;
    if (json_array_size(tree_get(spec, "clusters")))
        list_members(scheduler, set, tree_get(spec, "clusters"));
    else
        select_members(scheduler, set, tree_get(spec, "clusterSelector"));
    map_put(scheduler->sets, title, set);
    return set;
}

static char *title_of(enum object_kind kind, const char *name)
{
    return text_format("%s %s", facts_kind_name(kind), name);
}

void cluster_sets_rebuild(struct scheduler *scheduler)
{
    cluster_sets_release(scheduler);
    scheduler->sets = map_create();
    json_auto_t *everything = json_pack("{s:{}}", "clusterSelector");
    scheduler->fleet = set_create(scheduler, text_copy("the fleet"), everything);
    MAP_EACH (json_t, object, scheduler->objects[KIND_CLUSTER_SET])
        set_create(scheduler, title_of(KIND_CLUSTER_SET, object_cursor.key),
                   tree_get(object, "spec"));
    MAP_EACH (json_t, object, scheduler->objects[KIND_MULTIKUEUE_CONFIG])
        set_create(scheduler, title_of(KIND_MULTIKUEUE_CONFIG, object_cursor.key),
                   tree_get(object, "spec"))
            ->loss.requeue = true;
}

void cluster_sets_release(struct scheduler *scheduler)
{
    map_destroy(TAKE(scheduler->sets), set_destroy);
}

const struct cluster_set *cluster_sets_find(const struct scheduler *scheduler,
                                            enum object_kind kind, const char *name)
{
    SCOPED_FREE char *title = title_of(kind, name);
    return map_get(scheduler->sets, title);
}

const struct cluster_set *cluster_sets_of_check(const struct scheduler *scheduler, const char *name,
                                                char **problem)
{
    const json_t *check = facts_get(scheduler, KIND_ADMISSION_CHECK, name);
    const char *controller = tree_string(check, "spec", "controllerName");
    const char *config = tree_string(check, "spec", "parameters", "name");
    const struct cluster_set *set = cluster_sets_find(scheduler, KIND_MULTIKUEUE_CONFIG, config);
    if (!check)
        *problem = text_format("AdmissionCheck %s does not exist", name);
    else if (!text_equal(controller, MANAGED_BY))
        *problem = text_format("AdmissionCheck %s belongs to %s, and Ferry runs only checks of %s",
                               name, controller, MANAGED_BY);
    else if (!text_equal(tree_string(check, "spec", "parameters", "kind"), "MultiKueueConfig"))
        *problem = text_format("AdmissionCheck %s names no MultiKueueConfig", name);
    else if (!set)
        *problem = text_format("MultiKueueConfig %s does not exist", config);
    else
        return set;
    return NULL;
}

struct scheduler_loss_policy scheduler_loss_policy(struct scheduler *scheduler,
                                                   const char *cluster_queue)
{
    facts_refresh(scheduler);
    const struct queue *queue = map_get(scheduler->queues, cluster_queue);
    return (queue && queue->rules.set ? queue->rules.set : scheduler->fleet)->loss;
}
