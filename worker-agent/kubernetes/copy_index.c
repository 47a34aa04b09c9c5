#include "worker-agent/kubernetes/copy_index.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/placement.h"

struct use {
    struct copy *copy;
    const void *attempt;
    TAILQ_ENTRY(use) link;
};

struct copy {
    char *key;
    TAILQ_HEAD(, use) uses;
};

struct copy_uses {
    size_t count;
    struct use items[];
};

struct copy_index {
    struct map *copies; /* by key */
};

struct copy_index *copy_index_create(void)
{
    struct copy_index *index = memory_allocate(sizeof *index);
    index->copies = map_create();
    return index;
}

void copy_index_destroy(struct copy_index *index)
{
    map_destroy(index->copies, NULL);
    free(index);
}

static char *make_key(const char *kind, const char *namespace, const char *name)
{
    return text_format("%s %s/%s", kind, namespace, name);
}

static struct copy *ensure_copy(struct copy_index *index, const char *namespace,
                                const struct placement_copy *named)
{
    SCOPED_FREE char *key = make_key(named->kind, namespace, named->name);
    struct copy *copy = map_get(index->copies, key);
    if (!copy) {
        copy = memory_allocate(sizeof *copy);
        copy->key = TAKE(key);
        TAILQ_INIT(&copy->uses);
        map_put(index->copies, copy->key, copy);
    }
    return copy;
}

struct copy_uses *copy_index_add(struct copy_index *index, const struct report_origin *origin,
                                 const void *attempt)
{
    const char *stamp = origin->placement;
    if (!stamp || !strstr(stamp, "\"copies\""))
        return NULL;
    json_auto_t *encoded = tree_parse_stored(stamp, strlen(stamp));
    SCOPED(placement_release) struct placement placement = placement_decode(encoded);
    struct copy_uses *uses =
        memory_allocate(sizeof *uses + placement.copy_count * sizeof *uses->items);
    for (; uses->count < placement.copy_count; uses->count++) {
        struct use *use = &uses->items[uses->count];
        use->attempt = attempt;
        use->copy = ensure_copy(index, origin->namespace, &placement.copies[uses->count]);
        TAILQ_INSERT_HEAD(&use->copy->uses, use, link);
    }
    return uses;
}

void copy_index_remove(struct copy_index *index, struct copy_uses *uses)
{
    for (size_t place = 0; uses && place < uses->count; place++) {
        struct copy *copy = uses->items[place].copy;
        TAILQ_REMOVE(&copy->uses, &uses->items[place], link);
        if (!TAILQ_EMPTY(&copy->uses))
            continue;
        map_remove(index->copies, copy->key);
        free(copy->key);
        free(copy);
    }
    free(uses);
}

/* The user that is found goes to the front, where the next search will most likely end. */
bool copy_index_has_user(struct copy_index *index, const char *kind, const char *namespace,
                         const char *name, bool (*needs)(const void *attempt))
{
    SCOPED_FREE char *key = make_key(kind, namespace, name);
    struct copy *copy = map_get(index->copies, key);
    struct use *use = copy ? TAILQ_FIRST(&copy->uses) : NULL;
    while (use && !needs(use->attempt))
        use = TAILQ_NEXT(use, link);
    if (!use)
        return false;
    TAILQ_REMOVE(&copy->uses, use, link);
    TAILQ_INSERT_HEAD(&copy->uses, use, link);
    return true;
}
