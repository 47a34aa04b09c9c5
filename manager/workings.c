#include "manager/workings.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/auth/admin.h"
#include "manager/pruning.h"
#include "manager/timekeeper.h"

/* An empty database in its place would pass for a manager that has no jobs. */
int workings_check_folder(const char *folder, struct error *error)
{
    SCOPED_FREE char *database = text_format("%s/" STORE_FILE, folder);
    SCOPED_FREE char *credential = text_format("%s/" ADMIN_KUBECONFIG, folder);
    if (file_exists(database) || !file_exists(credential))
        return 0;
    return error_set(error, ERROR_NOT_FOUND,
                     "%s is missing; restore a backup, or to start afresh use an empty folder",
                     database);
}

static bool has_clusters_data(const struct manager_options *options)
{
    return options->attach.kubeconfig || options->is_offline;
}

struct workings *workings_open(struct event_base *loop, const struct manager_options *options,
                               struct store *store, struct error *error)
{
    struct workings *workings = memory_allocate(sizeof *workings);
    *workings = (struct workings){loop, options, store, .chores = chores_create(loop)};
    if (!options->is_offline)
        workings->timekeeper = timekeeper_start(loop, store, error);
    if (options->is_offline ? timekeeper_resume(store, &workings->frozen_at, error) == 0
                            : workings->timekeeper != NULL)
        workings->objects = objects_create(store, error);
    if (!workings->objects) {
        workings_close(workings);
        return NULL;
    }
    struct retention retention = options->retention;
    if (has_clusters_data(options))
        retention.finished_jobs = CLOCK_NEVER;
    if (options->is_offline)
        retention.events = CLOCK_NEVER;
    objects_set_retention(workings->objects, &retention);
    return workings;
}

/* With no rounds, no deadline passes either, so the jobs stay as the backup has them. */
static void freeze(struct core *core)
{
    const char *reason = "the manager was started with --offline";
    jobs_set_standstill(core->jobs, reason);
    clusters_close(core->clusters, reason);
    rounds_stop(jobs_rounds(core->jobs));
}

int workings_start(struct workings *workings, const struct attach_options *attach,
                   struct error *error)
{
    const struct manager_options *options = workings->options;
    struct jobs_options jobs = {.keep_mirrors = options->keep_mirrors,
                                .fair_sharing = options->fair_sharing,
                                .attached = has_clusters_data(options)};
    workings->core = core_create(workings->loop, workings->chores, workings->store,
                                 workings->objects, &jobs, error);
    if (!workings->core)
        return -1;
    if (attach) {
        struct attach_options complete = *attach;
        complete.chores = workings->chores;
        complete.core = workings->core;
        workings->attach = attach_create(&complete);
    }
    workings->api = api_create(workings->loop, workings->chores, workings->store, workings->objects,
                               workings->core, workings->attach, options->request_rate);
    if (options->is_offline)
        freeze(workings->core);
    else
        workings->pruning = pruning_start(workings->loop, workings->store, options->keep_audit,
                                          options->keep_usage);
    return 0;
}

void workings_close(struct workings *workings)
{
    if (!workings)
        return;
    pruning_stop(workings->pruning);
    api_destroy(workings->api);
    attach_destroy(workings->attach);
    core_destroy(workings->core);
    objects_destroy(workings->objects);
    timekeeper_stop(workings->timekeeper);
    chores_destroy(workings->chores);
    free(workings);
}
