#include "manager/core/core.h"

#include <stdlib.h>

#include "manager/nodes/nodes.h"
#include "manager/streams/tail_keeper.h"
#include "manager/views/past_use_keeper.h"
#include "manager/views/views.h"

struct core *core_create(struct event_base *loop, struct chores *chores, struct store *store,
                         struct objects *objects, const struct jobs_options *options,
                         struct error *error)
{
    struct core *core = memory_allocate(sizeof *core);
    int is_from_backup = restore_prepare(store, objects, error);
    if (is_from_backup >= 0)
        core->jobs = jobs_create(loop, chores, store, objects, options, error);
    if (core->jobs && past_use_keeper_load(core->jobs, error) == 0)
        core->clusters = clusters_create(loop, chores, core->jobs, error);
    if (core->clusters)
        core->nodes = nodes_create(core->jobs, core->clusters, error);
    if (!core->nodes)
        store_abandon(store, error);
    if (!core->nodes || store_commit(store, error) < 0) {
        core_destroy(core);
        return NULL;
    }
    core->restore = restore_create(core->jobs, core->clusters, is_from_backup);
    core->orphans = orphans_create(core->jobs, core->clusters, core->restore);
    core->views = views_create(core->jobs, core->clusters, core->orphans);
    core->log_relays = log_relays_create(core->clusters);
    core->tail_keeper = tail_keeper_create(loop, core->jobs, core->clusters, core->log_relays);
    return core;
}

void core_destroy(struct core *core)
{
    if (!core)
        return;
    if (core->jobs) {
        struct error error;
        rounds_stop(jobs_rounds(core->jobs));
        store_commit(jobs_store(core->jobs), &error);
    }
    views_destroy(core->views);
    restore_destroy(core->restore);
    clusters_destroy(core->clusters);
    nodes_destroy(core->nodes);
    tail_keeper_destroy(core->tail_keeper);
    log_relays_destroy(core->log_relays);
    orphans_destroy(core->orphans);
    jobs_destroy(core->jobs);
    free(core);
}
