#include "manager/dispatch/statuses.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/dispatch/orphans.h"

enum {
    MOST_ORPHANS_SHOWN = 100
};

static void date_conditions(json_t *status, const json_t *object)
{
    const json_t *old = tree_get(object, "status", "conditions");
    TREE_EACH_ITEM (condition, tree_get(status, "conditions")) {
        const json_t *before = tree_find(old, "type", tree_string(condition, "type"));
        bool same = text_equal(tree_string(before, "status"), tree_string(condition, "status"));
        tree_set_string(condition,
                        same ? tree_string(before, "lastTransitionTime")
                             : clock_format(clock_now()).text,
                        "lastTransitionTime");
        tree_set(condition, json_incref(tree_get(object, "metadata", "generation")),
                 "observedGeneration");
    }
}

static void add_contact(struct dispatch *dispatch, const char *name, json_t *status)
{
    const struct cluster *cluster = map_get(dispatch->clusters, name);
    if (!cluster)
        return;
    tree_set_string(status, fleet_agent_version(dispatch->fleet, name), "agentVersion");
    if (!cluster->online && cluster->last_heard)
        tree_set_string(status, clock_format(cluster->last_heard).text, "lastHeard");
    if (cluster->orphans > 0) {
        tree_set(status, json_integer((json_int_t)cluster->orphans), "orphanCount");
        tree_set(status, orphans_describe(dispatch, cluster, MOST_ORPHANS_SHOWN), "orphans");
    }
}

struct writing {
    struct dispatch *dispatch;
    struct error *error;
    int result;
};

static void write_status(void *context, const char *kind, const char *namespace, const char *name,
                         json_t *status)
{
    struct writing *writing = context;
    struct objects *objects = writing->dispatch->objects;
    const struct resource *resource = resource_by_kind(NULL, kind);
    SCOPED(object_release) struct object object = {0};
    if (writing->result < 0 || !resource)
        return;
    writing->result = objects_find(objects, resource, namespace, name, &object, writing->error);
    if (writing->result <= 0)
        return;
    date_conditions(status, object.body);
    if (text_equal(kind, "WorkerCluster"))
        add_contact(writing->dispatch, name, status);
    if (tree_equal(status, tree_get(object.body, "status")))
        return;
    tree_set(object.body, json_incref(status), "status");
    writing->result = objects_put(objects, &object, writing->error);
}

/* Setting an object again is what makes the scheduler offer its status. */
static int offer_touched_clusters(struct dispatch *dispatch, struct error *error)
{
    MAP_EACH (struct cluster, cluster, dispatch->clusters) {
        SCOPED(object_release) struct object object = {0};
        if (cluster->status_due &&
            objects_find(dispatch->objects, resource_by_kind(NULL, "WorkerCluster"), "",
                         cluster->name, &object, error) < 0)
            return -1;
        cluster->status_due = false;
        if (object.body)
            scheduler_set_object(dispatch->scheduler, object.body);
    }
    return 0;
}

int statuses_write(struct dispatch *dispatch, struct error *error)
{
    if (offer_touched_clusters(dispatch, error) < 0)
        return -1;
    struct writing writing = {dispatch, error, 0};
    scheduler_collect_statuses(dispatch->scheduler, write_status, &writing);
    return writing.result < 0 ? -1 : 0;
}
