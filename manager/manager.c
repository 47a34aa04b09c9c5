#include "manager/manager.h"

#include <stdlib.h>

#include "common/base/chores.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/api/api.h"
#include "manager/auth/admin.h"
#include "manager/timekeeper.h"
#include "manager/upkeep.h"

struct manager {
    struct store *store;
    struct chores *chores;
    struct timekeeper *timekeeper;
    struct objects *objects;
    struct core *core;
    struct attach *attach;
    struct api *api;
    struct http_server *server;
    struct upkeep *upkeep;
    char *url;
};

/* An empty database in its place would pass for a manager that has no jobs. */
static int check_database_is_there(const char *folder, struct error *error)
{
    SCOPED_FREE char *database = text_format("%s/" STORE_FILE, folder);
    SCOPED_FREE char *credential = text_format("%s/" ADMIN_KUBECONFIG, folder);
    if (file_exists(database) || !file_exists(credential))
        return 0;
    return error_set(error, ERROR_NOT_FOUND,
                     "%s is missing; restore a backup, or to start afresh use an empty folder",
                     database);
}

static int open_data(struct manager *manager, struct event_base *loop,
                     const struct manager_options *options, struct error *error)
{
    if (check_database_is_there(options->data_folder, error) < 0)
        return -1;
    manager->store = store_open(loop, options->data_folder, error);
    if (!manager->store)
        return -1;
    manager->timekeeper = timekeeper_start(loop, manager->store, error);
    if (!manager->timekeeper)
        return -1;
    manager->objects = objects_create(manager->store, error);
    if (!manager->objects)
        return -1;
    struct retention retention = options->retention;
    if (options->attach.kubeconfig)
        retention.finished_jobs = CLOCK_NEVER;
    objects_set_retention(manager->objects, &retention);
    if (options->attach.kubeconfig)
        manager->attach = attach_create(loop, manager->chores, manager->store, manager->objects,
                                        &options->attach, error);
    if (options->attach.kubeconfig)
        return manager->attach ? 0 : -1;
    return attach_check_unattached(manager->store, error);
}

static int start_core(struct manager *manager, struct event_base *loop,
                      const struct manager_options *options, struct error *error)
{
    struct jobs_options jobs = {.keep_mirrors = options->keep_mirrors,
                                .fair_sharing = options->fair_sharing,
                                .attached = manager->attach != NULL};
    manager->core =
        core_create(loop, manager->chores, manager->store, manager->objects, &jobs, error);
    if (!manager->core)
        return -1;
    manager->api = api_create(loop, manager->chores, manager->store, manager->objects,
                              manager->core, manager->attach, options->request_rate);
    return 0;
}

static void handle(void *context, struct http_request *request)
{
    const struct manager *manager = context;
    api_handle(manager->api, request);
}

/* The names given, and the one by which an attached cluster calls. The caller frees the array. */
static const char **certificate_names(const struct manager *manager, const char *const *given)
{
    size_t count = 0;
    while (given && given[count])
        count++;
    const char **names = memory_allocate_array(count + 2, sizeof *names);
    for (size_t index = 0; index < count; index++)
        names[index] = given[index];
    names[count] = manager->attach ? attach_webhook_host(manager->attach) : NULL;
    return names;
}

static int serve(struct manager *manager, struct event_base *loop,
                 const struct manager_options *options, struct error *error)
{
    SCOPED_FREE const char **names = certificate_names(manager, options->extra_names);
    struct serving_options wanted = {.data_folder = options->data_folder,
                                     .listen = options->listen,
                                     .certificate_file = options->certificate_file,
                                     .key_file = options->key_file,
                                     .authority_file = options->authority_file,
                                     .extra_names = names,
                                     .lifetime = options->certificate_lifetime};
    SCOPED(serving_release) struct serving serving = {0};
    if (serving_prepare(&wanted, &serving, error) < 0)
        return -1;
    struct http_server_options server = {.listen = options->listen,
                                         .certificate_file = serving.certificate_file,
                                         .key_file = serving.key_file,
                                         .handle = handle,
                                         .context = manager};
    /* It listens before it reads the jobs, so that agents wait in line and do not back off. */
    manager->server = http_server_create(loop, &server, error);
    if (!manager->server || start_core(manager, loop, options, error) < 0)
        return -1;
    manager->url = serving_url(&serving, http_server_port(manager->server));
    const struct upkeep_parts parts = {.loop = loop,
                                       .store = manager->store,
                                       .server = manager->server,
                                       .attach = manager->attach,
                                       .url = manager->url,
                                       .data_folder = options->data_folder,
                                       .keep_audit = options->keep_audit,
                                       .keep_usage = options->keep_usage};
    SCOPED_FREE char *authority = text_copy(serving.authority);
    manager->upkeep = upkeep_start(&parts, &serving);
    api_set_admin_hook(manager->api, (struct api_admin_hook){upkeep_write_admin, upkeep_check_up,
                                                             manager->upkeep});
    if (manager->attach &&
        attach_start(manager->attach, manager->core, manager->url, authority, error) < 0)
        return -1;
    return upkeep_write_admin(manager->upkeep, error);
}

struct manager *manager_start(struct event_base *loop, const struct manager_options *options,
                              struct error *error)
{
    struct manager *manager = memory_allocate(sizeof *manager);
    manager->chores = chores_create(loop);
    if (open_data(manager, loop, options, error) == 0 && serve(manager, loop, options, error) == 0)
        return manager;
    manager_stop(manager);
    return NULL;
}

void manager_stop(struct manager *manager)
{
    if (!manager)
        return;
    upkeep_stop(manager->upkeep);
    api_destroy(manager->api);
    attach_destroy(manager->attach);
    core_destroy(manager->core);
    if (manager->server)
        http_server_destroy(manager->server);
    objects_destroy(manager->objects);
    timekeeper_stop(manager->timekeeper);
    store_close(manager->store);
    chores_destroy(manager->chores);
    free(manager->url);
    free(manager);
}

const char *manager_url(const struct manager *manager)
{
    return manager->url;
}
