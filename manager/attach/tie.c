#include "manager/attach/tie.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/jobs/jobs.h"
#include "manager/objects/owner.h"
#include "manager/store/peek.h"

#define SETTING_CLUSTER "attached cluster"

int tie_read(struct store *store, char **cluster, struct error *error)
{
    return store_get_setting(store, SETTING_CLUSTER, cluster, error);
}

int tie_write(struct store *store, const char *cluster, struct error *error)
{
    /* Naming the manager after the cluster lets one that has lost its data recognise its mirrors.
     */
    if (store_set_setting(store, SETTING_CLUSTER, cluster, error) < 0)
        return -1;
    return store_set_setting(store, JOBS_SETTING_MANAGER, cluster, error);
}

static int check_not_moving(const char *stage, struct error *error)
{
    if (text_is_empty(stage))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "this data is being moved to a Kubernetes cluster; finish with `ferry move`, "
                     "or go back with `ferry move --undo`");
}

static int read_settled_tie(struct store *store, char **cluster, struct error *error)
{
    SCOPED_FREE char *stage = NULL;
    if (store_get_setting(store, TIE_SETTING_MOVING, &stage, error) < 0 ||
        check_not_moving(stage, error) < 0)
        return -1;
    return tie_read(store, cluster, error);
}

int tie_check_absent(struct store *store, struct error *error)
{
    SCOPED_FREE char *cluster = NULL;
    if (read_settled_tie(store, &cluster, error) < 0)
        return -1;
    if (!cluster)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "this data belongs to a Kubernetes cluster (identity %s); start the manager "
                     "with --attach, or with --offline only to read it, or use another --data-dir",
                     cluster);
}

int tie_check_present(struct store *store, struct error *error)
{
    SCOPED_FREE char *cluster = NULL;
    if (read_settled_tie(store, &cluster, error) < 0)
        return -1;
    if (cluster)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "--offline is for the data of an attached manager, and this is a stand-alone "
                     "one's; start it without --offline");
}

static bool note_found(void *found, const struct objects_row *row)
{
    (void)row;
    *(bool *)found = true;
    return false;
}

/* Objects that the cluster does not have would count as deleted. */
static int check_unused(struct objects *objects, struct error *error)
{
    for (size_t index = 0; index < resource_count(); index++) {
        struct objects_query query = {.resource = resource_at(index)};
        bool found = false;
        if (*query.resource->group && objects_scan(objects, &query, note_found, &found, error) < 0)
            return -1;
        if (found)
            return error_set(error, ERROR_INVALID,
                             "this data holds %s of a manager that was not attached; take them to "
                             "the cluster with `ferry move`, or attach with an empty --data-dir",
                             query.resource->key);
    }
    return 0;
}

static int check_same(const char *tied, const char *cluster, const char *server,
                      struct error *error)
{
    if (text_equal(tied, cluster))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "%s is a different cluster (identity %s) from the one that this data belongs "
                     "to (%s); check --attach, or use another --data-dir",
                     server, cluster, tied);
}

/* Returns 1 if the data is unused, and has yet to be tied. */
static int check_data(struct store *store, struct objects *objects, const char *cluster,
                      const char *server, struct error *error)
{
    SCOPED_FREE char *tied = NULL;
    if (read_settled_tie(store, &tied, error) < 0)
        return -1;
    if (tied)
        return check_same(tied, cluster, server, error);
    return check_unused(objects, error) < 0 ? -1 : 1;
}

int tie_ensure(struct store *store, struct objects *objects, const char *cluster,
               const char *server, struct error *error)
{
    int is_unused = check_data(store, objects, cluster, server, error);
    return is_unused <= 0 ? is_unused : tie_write(store, cluster, error);
}

int tie_check_folder(struct event_base *loop, const char *folder, const char *cluster,
                     const char *server, bool may_rebuild, struct error *error)
{
    SCOPED_FREE char *database = text_format("%s/" STORE_FILE, folder);
    if (!file_exists(database))
        return 0;
    SCOPED_FREE char *tied = NULL;
    SCOPED_FREE char *stage = NULL;
    bool is_readable = store_peek_setting(folder, SETTING_CLUSTER, &tied, error) == 0 &&
                       store_peek_setting(folder, TIE_SETTING_MOVING, &stage, error) == 0;
    if (!is_readable && may_rebuild)
        return 0;
    if (is_readable && tied)
        return check_not_moving(stage, error) < 0 ? -1 : check_same(tied, cluster, server, error);
    /* Opening it is safe, since it is no copy of a leader's, and says best what is wrong. */
    struct store *store = store_open(loop, folder, error);
    struct objects *objects = store ? objects_create(store, error) : NULL;
    int result = objects ? check_data(store, objects, cluster, server, error) : -1;
    objects_destroy(objects);
    store_close(store);
    return result < 0 ? -1 : 0;
}
