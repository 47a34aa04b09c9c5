#include "manager/recovery/orphan_removal.h"

#include "common/base/log.h"
#include "common/base/text.h"

static int check(const struct orphan_removal *removal, const char *id, struct error *error)
{
    const struct orphan *orphan = orphans_find(removal->orphans, object_name(removal->cluster), id);
    if (!orphan)
        return error_set(error, ERROR_NOT_FOUND, "attempt \"%s\" is not an orphan of that cluster",
                         id);
    const char *manager = tree_string(removal->request, "manager");
    const char *owner = orphan->origin.manager ? orphan->origin.manager : "";
    if (!text_equal(owner, *manager ? manager : jobs_manager_id(removal->jobs)))
        return error_set(error, ERROR_CONFLICT,
                         "attempt %s belongs to the manager \"%s\", which the request must name",
                         id, owner);
    if (orphan->is_adoptable &&
        (restore_is_under_way(removal->restore) || jobs_standstill(removal->jobs)))
        return error_set(error, ERROR_CONFLICT,
                         "attempt %s may yet be adopted, once the manager has heard from every "
                         "cluster",
                         id);
    return 0;
}

static void order(const struct orphan_removal *removal, const struct cluster *cluster,
                  const char *id)
{
    const struct orphan *orphan = orphans_find(removal->orphans, cluster->facts.name, id);
    const struct report_origin *origin = &orphan->origin;
    log_info("%s removes the orphan %s/%s (attempt %s) from cluster %s", removal->user,
             origin->namespace ? origin->namespace : "", origin->name ? origin->name : "", id,
             cluster->facts.name);
    orphans_renounce(removal->orphans, orphan);
    clusters_send(cluster, &(struct order){.type = ORDER_TYPE_REMOVE,
                                           .subject = {id, origin->api_version, origin->kind,
                                                       origin->namespace, origin->name}});
}

int orphan_removal_order(const struct orphan_removal *removal, struct error *error)
{
    const json_t *ids = tree_get(removal->request, "attempts");
    const char *name = object_name(removal->cluster);
    const struct cluster *cluster = clusters_find(removal->clusters, name);
    if (json_array_size(ids) == 0)
        return error_field(error, "attempts", "must list the attempts to remove");
    if (!cluster || !cluster->facts.online)
        return error_set(error, ERROR_CONFLICT, "cluster %s is not connected", name);
    TREE_EACH_ITEM (id, ids)
        if (check(removal, tree_as_string(id), error) < 0)
            return -1;
    SCOPED_FREE char *text = text_format("%s ordered the removal of %zu of its orphans",
                                         removal->user, json_array_size(ids));
    if (objects_add_event(jobs_objects(removal->jobs), removal->cluster, "Normal", "OrphansRemoved",
                          text, error) < 0)
        return -1;
    TREE_EACH_ITEM (id, ids)
        order(removal, cluster, tree_as_string(id));
    return 0;
}
