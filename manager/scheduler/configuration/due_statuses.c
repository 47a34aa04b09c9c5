#include "manager/scheduler/configuration/due_statuses.h"

#include <stdlib.h>

#include "common/base/text.h"

#define SET_KINDS (1U << KIND_CLUSTER_SET | 1U << KIND_ADMISSION_CHECK)
#define KINDS_WITH_STATUS                                                                          \
    (SET_KINDS | 1U << KIND_COHORT | 1U << KIND_CLUSTER_QUEUE | 1U << KIND_LOCAL_QUEUE |           \
     1U << KIND_WORKER_CLUSTER | 1U << KIND_MULTIKUEUE_CLUSTER)

struct due_statuses {
    const struct settings *settings;
    struct map *keys[KIND_COUNT]; /* sets */
    unsigned whole_kinds;         /* a bit for each kind whose objects are all to be added */
    enum object_kind turn;
};

struct due_statuses *due_statuses_create(const struct settings *settings)
{
    struct due_statuses *due = memory_allocate(sizeof(*due));
    due->settings = settings;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        due->keys[kind] = map_create();
    return due;
}

void due_statuses_destroy(struct due_statuses *due)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        map_destroy(due->keys[kind], NULL);
    free(due);
}

void due_statuses_add(struct due_statuses *due, enum object_kind kind, const char *key)
{
    if (KINDS_WITH_STATUS >> kind & 1 && !map_get(due->keys[kind], key) &&
        settings_get(due->settings, kind, key))
        map_put(due->keys[kind], key, due);
}

void due_statuses_add_all(struct due_statuses *due)
{
    due->whole_kinds = KINDS_WITH_STATUS;
}

void due_statuses_add_cluster(struct due_statuses *due, const char *cluster)
{
    due_statuses_add(due, KIND_WORKER_CLUSTER, cluster);
    due_statuses_add(due, KIND_MULTIKUEUE_CLUSTER, cluster);
    due->whole_kinds |= SET_KINDS;
}

bool due_statuses_is_empty(const struct due_statuses *due)
{
    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++)
        if (map_size(due->whole_kinds >> kind & 1 ? settings_all(due->settings, kind) : NULL) ||
            map_size(due->keys[kind]))
            return false;
    return true;
}

char *due_statuses_take(struct due_statuses *due, enum object_kind *kind)
{
    for (enum object_kind each = 0; each < KIND_COUNT; each++)
        if (due->whole_kinds >> each & 1)
            MAP_EACH (json_t, object, settings_all(due->settings, each))
                due_statuses_add(due, each, object_cursor.key);
    due->whole_kinds = 0;
    for (int tried = 0; tried < KIND_COUNT; tried++) {
        *kind = due->turn = (due->turn + 1) % KIND_COUNT;
        struct map_cursor cursor = map_begin(due->keys[*kind]);
        if (!map_next(&cursor))
            continue;
        char *key = text_copy(cursor.key);
        map_remove(due->keys[*kind], key);
        return key;
    }
    return NULL;
}
