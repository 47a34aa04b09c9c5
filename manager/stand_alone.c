#include "manager/stand_alone.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/attach/tie.h"
#include "manager/auth/admin.h"
#include "manager/workings.h"

struct stand_alone {
    const struct manager_options *options;
    struct store *store;
    struct workings *workings;
    struct front *front;
};

static int check_there_is_data(const char *folder, struct error *error)
{
    SCOPED_FREE char *database = text_format("%s/" STORE_FILE, folder);
    if (file_exists(database))
        return 0;
    return error_set(error, ERROR_NOT_FOUND,
                     "--offline: there is no %s; give --data-dir a backup of an attached manager",
                     database);
}

static int open_data(struct stand_alone *manager, struct event_base *loop, struct error *error)
{
    const struct manager_options *options = manager->options;
    if ((options->is_offline && check_there_is_data(options->data_folder, error) < 0) ||
        workings_check_folder(options->data_folder, error) < 0)
        return -1;
    manager->store = store_open(loop, options->data_folder, error);
    if (!manager->store ||
        (options->is_offline ? tie_check_present : tie_check_absent)(manager->store, error) < 0)
        return -1;
    if (options->is_offline &&
        admin_remove_offline(manager->store, options->data_folder, error) < 0)
        return -1;
    manager->workings = workings_open(loop, options, manager->store, error);
    return manager->workings ? 0 : -1;
}

static void handle(void *context, struct http_request *request)
{
    const struct stand_alone *manager = context;
    api_handle(manager->workings->api, request);
}

static int write_admin(void *context, struct error *error)
{
    const struct stand_alone *manager = context;
    const char *folder = manager->options->data_folder;
    const char *url = front_url(manager->front), *authority = front_authority(manager->front);
    if (admin_write_kubeconfig(manager->store, folder, url, authority, error) < 0)
        return -1;
    return manager->options->is_offline
               ? admin_write_offline(manager->store, folder, url, authority, error)
               : 0;
}

static void check_up(void *context, json_t *findings)
{
    const struct stand_alone *manager = context;
    front_check_up(manager->front, findings);
}

static struct replica_facts read_facts(void *context)
{
    const struct stand_alone *manager = context;
    return (struct replica_facts){.mode = manager->options->is_offline ? REPLICA_OFFLINE
                                                                       : REPLICA_STAND_ALONE,
                                  .frozen_at = manager->workings->frozen_at};
}

static int serve(struct stand_alone *manager, struct event_base *loop, struct error *error)
{
    /* It listens before it reads the jobs, so that agents wait in line and do not back off. */
    manager->front =
        front_open(&(struct front_options){loop, manager->options, .context = manager,
                                           .handle = handle, .authority_changed = write_admin},
                   error);
    if (!manager->front || workings_start(manager->workings, NULL, error) < 0)
        return -1;
    struct api *api = manager->workings->api;
    api_set_admin_hook(api, (struct api_admin_hook){write_admin, check_up, manager});
    api_set_replica_hook(api, (struct api_replica_hook){read_facts, manager});
    if (manager->options->is_offline)
        log_warning("offline: the manager only serves reads; it takes no agents, and places and "
                    "stops nothing");
    return write_admin(manager, error);
}

struct stand_alone *stand_alone_start(struct event_base *loop,
                                      const struct manager_options *options, struct error *error)
{
    struct stand_alone *manager = memory_allocate(sizeof *manager);
    manager->options = options;
    if (open_data(manager, loop, error) == 0 && serve(manager, loop, error) == 0)
        return manager;
    stand_alone_stop(manager);
    return NULL;
}

void stand_alone_stop(struct stand_alone *manager)
{
    if (!manager)
        return;
    struct error error;
    if (manager->front && manager->options->is_offline &&
        admin_remove_offline(manager->store, manager->options->data_folder, &error) < 0)
        log_warning("%s", error.message);
    workings_close(manager->workings);
    store_close(manager->store);
    front_close(manager->front);
    free(manager);
}

const struct front *stand_alone_front(const struct stand_alone *manager)
{
    return manager->front;
}
