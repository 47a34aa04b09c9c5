#include "manager/manager.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/replica.h"
#include "manager/stand_alone.h"

struct manager {
    struct manager_options options;
    char *data_folder;
    /* It is one of these. */
    struct stand_alone *stand_alone;
    struct replica *replica;
};

struct manager *manager_start(struct event_base *loop, const struct manager_options *options,
                              struct error *error)
{
    struct manager *manager = memory_allocate(sizeof *manager);
    manager->options = *options;
    manager->options.data_folder = manager->data_folder = text_copy(options->data_folder);
    if (options->attach.kubeconfig)
        manager->replica = replica_start(loop, &manager->options, error);
    else
        manager->stand_alone = stand_alone_start(loop, &manager->options, error);
    if (manager->replica || manager->stand_alone)
        return manager;
    manager_stop(manager);
    return NULL;
}

void manager_leave(struct manager *manager)
{
    if (manager->replica)
        replica_leave(manager->replica);
    else if (manager->options.ended)
        manager->options.ended(manager->options.context);
}

void manager_stop(struct manager *manager)
{
    if (!manager)
        return;
    replica_stop(manager->replica);
    stand_alone_stop(manager->stand_alone);
    free(manager->data_folder);
    free(manager);
}

const struct error *manager_failure(const struct manager *manager)
{
    return manager->replica ? replica_failure(manager->replica) : NULL;
}

const char *manager_url(const struct manager *manager)
{
    return front_url(manager->replica ? replica_front(manager->replica)
                                      : stand_alone_front(manager->stand_alone));
}
