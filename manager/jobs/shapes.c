#include "manager/jobs/shapes.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/map.h"
#include "common/base/search_tree.h"
#include "common/base/text.h"

struct entry {
    struct shared_shape shape;
    size_t users;
    size_t *of_kind; /* the count of its kind's shapes; NULL until that is known */
    RB_ENTRY(entry) link;
};

static int compare_entries(const struct entry *left, const struct entry *right)
{
    return strcmp(left->shape.digest, right->shape.digest);
}

RB_HEAD(entries, entry);
SEARCH_TREE_FUNCTIONS(entries, entry, link, compare_entries)

struct shapes {
    struct store *store;
    struct scheduler *scheduler;
    struct entries entries;
    struct map *kinds;      /* how many shapes each has */
    struct map *namespaces; /* one copy of each name */
};

struct shapes *shapes_create(struct store *store, struct scheduler *scheduler)
{
    struct shapes *shapes = memory_allocate(sizeof *shapes);
    *shapes = (struct shapes){store, scheduler, .kinds = map_create(), .namespaces = map_create()};
    return shapes;
}

void shapes_destroy(struct shapes *shapes)
{
    SEARCH_TREE_DESTROY(entries, &shapes->entries, free);
    map_destroy(shapes->kinds, free);
    map_destroy(shapes->namespaces, free);
    free(shapes);
}

struct shared_shape *shapes_use_stored(struct shapes *shapes, const char *digest)
{
    struct entry *added = memory_allocate(sizeof *added);
    *added = (struct entry){.shape = {.namespace = "", .has_needs = true}};
    text_store(added->shape.digest, sizeof added->shape.digest, digest);
    struct entry *known = RB_INSERT(entries, &shapes->entries, added);
    if (known)
        free(added);
    struct entry *entry = known ? known : added;
    entry->users++;
    return &entry->shape;
}

void shapes_introduce(struct shapes *shapes, struct shared_shape *shape, const char *namespace,
                      const char *kind)
{
    struct entry *entry = (struct entry *)shape;
    if (entry->of_kind)
        return;
    if (!map_get(shapes->namespaces, namespace))
        map_put(shapes->namespaces, namespace, text_copy(namespace));
    if (!map_get(shapes->kinds, kind))
        map_put(shapes->kinds, kind, memory_allocate(sizeof *entry->of_kind));
    shape->namespace = map_get(shapes->namespaces, namespace);
    entry->of_kind = map_get(shapes->kinds, kind);
    ++*entry->of_kind;
}

static void fill(struct shapes *shapes, struct shared_shape *shared, const struct shape *shape)
{
    const struct demand *demand = &shape->demand;
    shapes_introduce(shapes, shared, shape->namespace ? shape->namespace : "",
                     shape->kind ? shape->kind : "");
    shared->handle = scheduler_shape_create(shapes->scheduler, shape);
    shared->active_seconds = demand->has_active_deadline ? demand->active_deadline_seconds : -1;
    shared->has_needs = shape->needs.count > 0;
    for (size_t index = 0; index < shape->needs.count; index++)
        shared->has_copies |= shape->needs.items[index].copied;
}

int shapes_read(struct shapes *shapes, struct shared_shape *shared, struct error *error)
{
    if (shared->handle)
        return 0;
    SCOPED(shape_release) struct shape shape = {0};
    if (shape_table_get(shapes->store, shared->digest, &shape, error) < 0)
        return -1;
    fill(shapes, shared, &shape);
    return 0;
}

struct shared_shape *shapes_use(struct shapes *shapes, const struct shape *shape,
                                struct error *error)
{
    json_auto_t *encoded = shape_encode(shape);
    SCOPED_FREE char *text = tree_dump_canonical(encoded);
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), digest);
    digest[SHAPE_DIGEST_SIZE - 1] = '\0';
    struct shared_shape *shared = shapes_use_stored(shapes, digest);
    bool is_new = ((struct entry *)shared)->users == 1;
    if (is_new && shape_table_insert(shapes->store, digest, text, error) < 0) {
        shapes_forget(shapes, shared);
        return NULL;
    }
    if (!shared->handle)
        fill(shapes, shared, shape);
    return shared;
}

void shapes_forget(struct shapes *shapes, struct shared_shape *shape)
{
    struct entry *entry = (struct entry *)shape;
    if (--entry->users > 0)
        return;
    if (entry->of_kind)
        --*entry->of_kind;
    RB_REMOVE(entries, &shapes->entries, entry);
    if (shape->handle)
        scheduler_shape_release(shapes->scheduler, shape->handle);
    free(entry);
}

int shapes_drop(struct shapes *shapes, struct shared_shape *shape, struct error *error)
{
    bool is_last = ((struct entry *)shape)->users == 1;
    int result = is_last ? shape_table_delete(shapes->store, shape->digest, error) : 0;
    shapes_forget(shapes, shape);
    return result;
}

bool shapes_have_kind(const struct shapes *shapes, const char *kind)
{
    const size_t *count = map_get(shapes->kinds, kind);
    return count && *count > 0;
}
