#include "manager/scheduler/configuration/configuration.h"

#include <stdlib.h>

#include "common/base/text.h"

struct configuration {
    struct settings *settings;
    struct due_statuses *due;
    struct map *clusters;
    struct cluster_sets *sets;
    struct queues *queues;
    struct local_queues *locals;
    struct configuration_edits edits;
    uint64_t version;
    bool fair_sharing;
    int64_t date_offset;
    struct map *drains; /* a set, of "kind name" */
    bool began_drain;
};

struct configuration *configuration_create(void)
{
    struct configuration *self = memory_allocate(sizeof(*self));
    self->settings = settings_create();
    self->due = due_statuses_create(self->settings);
    self->clusters = map_create();
    self->queues = queues_create(self->settings, self->due);
    self->locals = local_queues_create(self->settings, self->queues, self->due);
    self->edits.any = true;
    return self;
}

void configuration_destroy(struct configuration *configuration)
{
    local_queues_destroy(configuration->locals);
    queues_destroy(configuration->queues);
    cluster_sets_destroy(configuration->sets);
    map_destroy(configuration->clusters, capacity_destroy);
    due_statuses_destroy(configuration->due);
    map_destroy(configuration->drains, NULL);
    settings_destroy(configuration->settings);
    free(configuration);
}

static void edit(struct configuration *configuration, const json_t *object, bool removed)
{
    struct configuration_edits *edits = &configuration->edits;
    enum object_kind kind = settings_kind_of(object);
    if (kind == KIND_COUNT)
        return;
    SCOPED_FREE char *key = settings_key_of(kind, object);
    if (settings_put(configuration->settings, kind, key, removed ? NULL : object)) {
        edits->any = true;
        edits->fit |= kind != KIND_NAMESPACE && kind != KIND_LOCAL_QUEUE;
        edits->priorities |= kind == KIND_PRIORITY_CLASS || kind == KIND_WORKLOAD_PRIORITY_CLASS;
    }
    due_statuses_add(configuration->due, kind, key);
}

void configuration_set_object(struct configuration *configuration, const json_t *object)
{
    edit(configuration, object, false);
}

void configuration_remove_object(struct configuration *configuration, const json_t *object)
{
    edit(configuration, object, true);
}

void configuration_set_fair_sharing(struct configuration *configuration, bool enabled)
{
    configuration->fair_sharing = enabled;
    configuration->edits.any = configuration->edits.fit = true;
}

void configuration_set_date_offset(struct configuration *configuration, int64_t offset)
{
    if (offset == configuration->date_offset)
        return;
    configuration->date_offset = offset;
    configuration->edits.any = configuration->edits.fit = true;
}

void configuration_set_time(struct configuration *configuration, int64_t now)
{
    if (meters_advance(queues_meters(configuration->queues), now, configuration->date_offset))
        configuration->edits.any = true;
}

int64_t configuration_date_offset(const struct configuration *configuration)
{
    return configuration->date_offset;
}

struct configuration_edits configuration_edits(const struct configuration *configuration)
{
    return configuration->edits;
}

bool configuration_will_forget(const struct configuration *configuration,
                               const struct capacity *cluster)
{
    const struct capacity_facts *facts = capacity_facts(cluster);
    return facts->object && !facts->online && !facts->attempts &&
           !settings_get(configuration->settings, KIND_WORKER_CLUSTER, facts->name);
}

static void note_drain(struct configuration *configuration, const struct map *before,
                       enum object_kind kind, const char *name)
{
    SCOPED_FREE char *key = text_format("%s %s", settings_kind_name(kind), name);
    map_put(configuration->drains, key, configuration);
    configuration->began_drain = configuration->began_drain || !map_get(before, key);
}

static void list_drains(struct configuration *configuration)
{
    struct map *before = configuration->drains;
    configuration->drains = map_create();
    configuration->began_drain = false;
    MAP_EACH (struct capacity, cluster, configuration->clusters)
        if (capacity_facts(cluster)->draining)
            note_drain(configuration, before, KIND_WORKER_CLUSTER, capacity_name(cluster));
    MAP_EACH (struct queue, queue, queues_all(configuration->queues))
        if (queue_rules(queue)->draining)
            note_drain(configuration, before, KIND_CLUSTER_QUEUE, queue_name(queue));
    MAP_EACH (struct local_queue, local, local_queues_defined(configuration->locals))
        if (local_queue_facts(local)->draining)
            note_drain(configuration, before, KIND_LOCAL_QUEUE, local_queue_facts(local)->key);
    map_destroy(before, NULL);
}

void configuration_rebuild(struct configuration *configuration)
{
    const struct settings *settings = configuration->settings;
    MAP_EACH (json_t, object, settings_all(settings, KIND_WORKER_CLUSTER))
        configuration_touch_cluster(configuration, object_cursor.key);
    MAP_EACH (struct capacity, cluster, configuration->clusters) {
        const char *name = capacity_name(cluster);
        if (configuration_will_forget(configuration, cluster))
            capacity_destroy(map_remove(configuration->clusters, name));
        else
            capacity_set_object(cluster, settings_get(settings, KIND_WORKER_CLUSTER, name));
    }
    cluster_sets_destroy(configuration->sets);
    configuration->sets = cluster_sets_create(settings, configuration->clusters);
    queues_rebuild(configuration->queues, configuration->sets);
    local_queues_rebuild(configuration->locals);
    list_drains(configuration);
    due_statuses_add_all(configuration->due);
    configuration->edits = (struct configuration_edits){0};
    configuration->version++;
}

uint64_t configuration_version(const struct configuration *configuration)
{
    return configuration->version;
}

bool configuration_is_fair(const struct configuration *configuration)
{
    return configuration->fair_sharing;
}

bool configuration_began_drain(const struct configuration *configuration)
{
    return configuration->began_drain;
}

struct settings *configuration_settings(const struct configuration *configuration)
{
    return configuration->settings;
}

struct queues *configuration_queues(const struct configuration *configuration)
{
    return configuration->queues;
}

struct local_queues *configuration_local_queues(const struct configuration *configuration)
{
    return configuration->locals;
}

const struct cluster_sets *configuration_sets(const struct configuration *configuration)
{
    return configuration->sets;
}

struct due_statuses *configuration_due(const struct configuration *configuration)
{
    return configuration->due;
}

const struct map *configuration_clusters(const struct configuration *configuration)
{
    return configuration->clusters;
}

struct capacity *configuration_touch_cluster(struct configuration *configuration, const char *name)
{
    struct capacity *cluster = map_get(configuration->clusters, name);
    if (!cluster) {
        cluster = capacity_create(name);
        map_put(configuration->clusters, name, cluster);
    }
    due_statuses_add_cluster(configuration->due, name);
    return cluster;
}
