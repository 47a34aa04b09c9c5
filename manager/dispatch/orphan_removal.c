/* What an admin may see of a cluster's orphans, and do to them. */
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/dispatch/orphans.h"

json_t *dispatch_list_orphans(struct dispatch *dispatch, const char *name)
{
    const struct cluster *cluster = map_get(dispatch->clusters, name);
    return cluster ? orphans_describe(dispatch, cluster, SIZE_MAX) : json_array();
}

static int check_removal(const struct dispatch *dispatch, const struct charge *charge,
                         const char *id, const char *manager, struct error *error)
{
    if (!charge || !charge->orphan)
        return error_set(error, ERROR_NOT_FOUND, "attempt \"%s\" is not an orphan of that cluster",
                         id);
    const char *owner = tree_string(charge->orphan, "origin", "manager");
    if (!text_equal(owner, text_is_empty(manager) ? dispatch->manager_id : manager))
        return error_set(error, ERROR_CONFLICT,
                         "attempt %s belongs to the manager \"%s\", which the request must name",
                         id, owner);
    if (charge->adoptable && (dispatch->restoring || dispatch->gate))
        return error_set(error, ERROR_CONFLICT,
                         "attempt %s may yet be adopted, once the manager has heard from every "
                         "cluster",
                         id);
    return 0;
}

static void order_removal(struct dispatch *dispatch, struct charge *charge, const char *user)
{
    const json_t *origin = tree_get(charge->orphan, "origin");
    json_auto_t *order = json_pack("{ss ss}", "type", "remove", "id", charge->id);
    const char *const members[] = {"apiVersion", "kind", "namespace", "name"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        tree_set_string(order, tree_string(origin, members[index]), members[index]);
    log_info("%s removes the orphan %s/%s (attempt %s) from cluster %s", user,
             tree_string(origin, "namespace"), tree_string(origin, "name"), charge->id,
             charge->cluster->name);
    charge->adoptable = false;
    SCOPED_FREE char *text = tree_dump(order);
    fleet_send(dispatch->fleet, charge->cluster->name, text);
}

int dispatch_remove_orphans(struct dispatch *dispatch, const json_t *cluster_object,
                            const json_t *request, const char *user, struct error *error)
{
    const json_t *ids = tree_get(request, "attempts");
    const char *name = object_name(cluster_object);
    const struct cluster *cluster = map_get(dispatch->clusters, name);
    if (json_array_size(ids) == 0)
        return error_field(error, "attempts", "must list the attempts to remove");
    if (!cluster || !cluster->online)
        return error_set(error, ERROR_CONFLICT, "cluster %s is not connected", name);
    TREE_EACH_ITEM (id, ids)
        if (check_removal(dispatch, map_get(cluster->charges, tree_as_string(id)),
                          tree_as_string(id), tree_string(request, "manager"), error) < 0)
            return -1;
    SCOPED_FREE char *text =
        text_format("%s ordered the removal of %zu of its orphans", user, json_array_size(ids));
    if (objects_add_event(dispatch->objects, cluster_object, "Normal", "OrphansRemoved", text,
                          error) < 0)
        return -1;
    TREE_EACH_ITEM (id, ids)
        order_removal(dispatch, map_get(cluster->charges, tree_as_string(id)), user);
    return 0;
}
