#include "manager/views/holdup_view.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "manager/usage/peak.h"

/* For one explanation. */
enum {
    MOST_PASSED = 2000,
    MOST_EXAMINED = 100,
    MOST_TOLD = 5
};

static void set_time(json_t *object, const char *member, int64_t instant)
{
    if (instant != CLOCK_NEVER)
        tree_set_string(object, clock_format(clock_date_of(instant)).text, member);
}

json_t *holdup_view_describe(struct jobs *jobs, const struct attempt_row *attempt)
{
    const struct holdup holdup = holdup_of(jobs, attempt);
    if (holdup.kind == HOLDUP_NONE)
        return NULL;
    SCOPED_FREE char *message = holdup_describe(attempt, &holdup);
    json_t *view =
        json_pack("{ss so so}", "reason", holdup_kind_name(holdup.kind), "message",
                  tree_new_string(message), "charged", peak_encode_placement(&attempt->placement));
    tree_set_string(view, holdup.pod, "pod");
    tree_set_string(view, holdup.node, "node");
    set_time(view, "since", holdup.since);
    set_time(view, "until", holdup.until);
    return view;
}

int holdup_view_make_item(struct jobs *jobs, const struct attempt_row *attempt, json_t **item,
                          struct error *error)
{
    *item = NULL;
    json_auto_t *holdup = holdup_view_describe(jobs, attempt);
    int exists = holdup ? objects_exists(jobs_objects(jobs), attempt->origin_id, error) : 0;
    if (!holdup || exists < 0)
        return exists;
    const struct resource *resource = resource_by_kind(attempt->api_version, attempt->kind);
    *item = json_pack("{ss ss ss ss ss sb ss ss* ss}", "apiVersion", attempt->api_version, "kind",
                      attempt->kind, "resource", resource ? resource->plural : "", "namespace",
                      attempt->namespace, "name", attempt->name, "deleted", !exists, "attempt",
                      attempt->id, "queue", attempt->placement.cluster_queue, "cluster",
                      attempt->cluster);
    json_object_update(*item, holdup);
    return 0;
}

struct wait {
    const struct holdup_waiter *waiter;
    const json_t *clusters;
    const char *cluster_queue;
    json_t *needs;
};

static bool is_in_the_way(const struct wait *wait, const struct attempt_row *attempt)
{
    if (!text_equal(attempt->placement.cluster_queue, wait->cluster_queue) &&
        !tree_find(wait->clusters, "name", attempt->cluster))
        return false;
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++) {
        const struct pod_set_placement *set = &attempt->placement.pod_sets[index];
        for (size_t next = 0; next < set->requests.count; next++)
            if (pod_set_placement_charged(set) > 0 &&
                tree_get(wait->needs, set->requests.items[next].resource))
                return true;
    }
    return false;
}

static json_t *tell_of(const struct wait *wait, const json_t *item)
{
    SCOPED_FREE char *charged = amounts_describe(tree_get(item, "charged"));
    const char *namespace = tree_string(item, "namespace");
    const char *cluster = tree_string(item, "cluster");
    const char *node = tree_string(item, "node");
    SCOPED_FREE char *text = NULL;
    if (wait->waiter->sees_all || text_equal(namespace, wait->waiter->namespace))
        text = text_format("%s %s/%s%s still holds %s on cluster %s: %s", tree_string(item, "kind"),
                           namespace, tree_string(item, "name"),
                           tree_is_true(item, "deleted") ? ", which was deleted," : "", charged,
                           cluster, tree_string(item, "message"));
    else
        text = text_format("a job in another namespace still holds %s on cluster %s (%s%s%s); an "
                           "admin sees more with `ferry holdups`",
                           charged, cluster, tree_string(item, "reason"), *node ? ", node " : "",
                           node);
    return tree_new_string(text);
}

/* Those that need someone's attention go before those that will pass. */
static int gather(struct jobs *jobs, const struct wait *wait, json_t *sentences,
                  struct error *error)
{
    const struct attempt *attempt = attempt_index_next_troubled(jobs_attempts(jobs), "");
    for (int passed = 0, examined = 0; attempt && passed < MOST_PASSED && examined < MOST_EXAMINED;
         passed++, attempt = attempt_index_next_troubled(jobs_attempts(jobs), attempt->row.id)) {
        if (!is_in_the_way(wait, &attempt->row))
            continue;
        examined++;
        enum holdup_kind kind = holdup_of(jobs, &attempt->row).kind;
        if (kind == HOLDUP_NONE || kind == HOLDUP_MISSING_POD)
            continue;
        json_auto_t *item = NULL;
        if (holdup_view_make_item(jobs, &attempt->row, &item, error) < 0)
            return -1;
        bool is_stuck =
            kind == HOLDUP_LOST_NODE || kind == HOLDUP_OVERDUE || kind == HOLDUP_SILENT_CLUSTER;
        json_array_insert_new(sentences, is_stuck ? 0 : json_array_size(sentences),
                              tell_of(wait, item));
    }
    return 0;
}

int holdup_view_explain_wait(struct jobs *jobs, const struct holdup_waiter *waiter, json_t *why,
                             struct error *error)
{
    if (!text_equal(tree_string(why, "verdict"), "NotNow"))
        return 0;
    SCOPED(object_release) struct object local_queue = {0};
    if (objects_find(jobs_objects(jobs), resource_by_kind(NULL, "LocalQueue"), waiter->namespace,
                     waiter->shape->queue, &local_queue, error) < 0)
        return -1;
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_demand(&peak, &waiter->shape->demand);
    json_auto_t *needs = peak_encode(&peak);
    json_auto_t *sentences = json_array();
    const struct wait wait = {waiter, tree_get(why, "clusters"),
                              tree_string(local_queue.body, "spec", "clusterQueue"), needs};
    if (gather(jobs, &wait, sentences, error) < 0)
        return -1;
    json_t *details = tree_get(why, "details");
    TREE_EACH_ITEM (sentence, sentences)
        if (sentence_index < MOST_TOLD)
            json_array_append(details, sentence);
    if (json_array_size(sentences) > MOST_TOLD)
        json_array_append_new(details, json_string("more jobs are ending; see `ferry holdups`"));
    return 0;
}
