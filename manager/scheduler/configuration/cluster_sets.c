#include "manager/scheduler/configuration/cluster_sets.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/marks.h"

#define DEFAULT_LOST_AFTER (15 * CLOCK_MINUTE)

struct cluster_sets {
    const struct settings *settings;
    struct map *by_title;
    struct cluster_set *fleet;
};

static void set_destroy(void *value)
{
    struct cluster_set *set = value;
    ARRAY_EACH (name, set->missing)
        free(*name);
    free(set->missing.items);
    free(set->members.items);
    free(set->title);
    free(set);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(capacity_name(*(struct capacity *const *)left),
                  capacity_name(*(struct capacity *const *)right));
}

static void select_members(struct cluster_set *set, const struct map *clusters,
                           const json_t *selector)
{
    MAP_EACH (struct capacity, cluster, clusters) {
        const struct capacity_facts *facts = capacity_facts(cluster);
        if (facts->object && selector_matches(selector, facts->labels))
            ARRAY_ADD(set->members, cluster);
    }
    if (set->members.count)
        qsort(set->members.items, set->members.count, sizeof(void *), compare_names);
}

static void list_members(struct cluster_set *set, const struct map *clusters, const json_t *names)
{
    TREE_EACH_ITEM (name, names) {
        struct capacity *cluster = map_get(clusters, tree_as_string(name));
        if (cluster && capacity_facts(cluster)->object)
            ARRAY_ADD(set->members, cluster);
        else
            ARRAY_ADD(set->missing, text_copy(tree_as_string(name)));
    }
}

/* Takes over `title`. */
static struct cluster_set *add_set(struct cluster_sets *sets, const struct map *clusters,
                                   char *title, const json_t *spec)
{
    const char *strategy = tree_string(spec, "strategy");
    struct cluster_set *set = memory_allocate(sizeof(*set));
    set->title = title;
    set->strategy = text_equal(strategy, "Ordered") ? STRATEGY_ORDERED
                    : text_equal(strategy, "Pack")  ? STRATEGY_PACK
                                                    : STRATEGY_SPREAD;
    set->requeue_lost = text_equal(tree_string(spec, "onClusterLost"), "Requeue");
    const char *on_node_lost = tree_string(spec, "onNodeLost");
    set->requeue_for_node = *on_node_lost ? text_equal(on_node_lost, "Requeue") : set->requeue_lost;
    if (!clock_parse_duration(tree_string(spec, "lostAfter"), &set->lost_after))
        set->lost_after = DEFAULT_LOST_AFTER;
    if (json_array_size(tree_get(spec, "clusters")))
        list_members(set, clusters, tree_get(spec, "clusters"));
    else
        select_members(set, clusters, tree_get(spec, "clusterSelector"));
    map_put(sets->by_title, title, set);
    return set;
}

static char *title_of(enum object_kind kind, const char *name)
{
    return text_format("%s %s", settings_kind_name(kind), name);
}

struct cluster_sets *cluster_sets_create(const struct settings *settings,
                                         const struct map *clusters)
{
    struct cluster_sets *sets = memory_allocate(sizeof(*sets));
    sets->settings = settings;
    sets->by_title = map_create();
    json_auto_t *everything = json_pack("{s:{}}", "clusterSelector");
    sets->fleet = add_set(sets, clusters, text_copy("the fleet"), everything);
    sets->fleet->is_fleet = true;
    MAP_EACH (json_t, object, settings_all(settings, KIND_CLUSTER_SET))
        add_set(sets, clusters, title_of(KIND_CLUSTER_SET, object_cursor.key),
                tree_get(object, "spec"));
    MAP_EACH (json_t, object, settings_all(settings, KIND_MULTIKUEUE_CONFIG)) {
        struct cluster_set *set =
            add_set(sets, clusters, title_of(KIND_MULTIKUEUE_CONFIG, object_cursor.key),
                    tree_get(object, "spec"));
        set->requeue_lost = set->requeue_for_node = true;
    }
    return sets;
}

void cluster_sets_destroy(struct cluster_sets *sets)
{
    if (sets)
        map_destroy(sets->by_title, set_destroy);
    free(sets);
}

const struct cluster_set *cluster_sets_fleet(const struct cluster_sets *sets)
{
    return sets->fleet;
}

const struct cluster_set *cluster_sets_find(const struct cluster_sets *sets, enum object_kind kind,
                                            const char *name)
{
    SCOPED_FREE char *title = title_of(kind, name);
    return map_get(sets->by_title, title);
}

const struct cluster_set *cluster_sets_of_check(const struct cluster_sets *sets, const char *name,
                                                char **problem)
{
    const json_t *check = settings_get(sets->settings, KIND_ADMISSION_CHECK, name);
    const char *controller = tree_string(check, "spec", "controllerName");
    const char *config = tree_string(check, "spec", "parameters", "name");
    const struct cluster_set *set = cluster_sets_find(sets, KIND_MULTIKUEUE_CONFIG, config);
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

size_t cluster_set_count_online(const struct cluster_set *set)
{
    size_t online = 0;
    ARRAY_EACH (member, set->members)
        online += capacity_facts(*member)->online;
    return online;
}
