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
    size_t *of_kind; /* the count of its kind's shapes */
    RB_ENTRY(entry) link;
    char namespace[];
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
    struct map *kinds; /* how many shapes each has */
};

struct shapes *shapes_create(struct store *store, struct scheduler *scheduler)
{
    struct shapes *shapes = memory_allocate(sizeof *shapes);
    *shapes = (struct shapes){store, scheduler, .kinds = map_create()};
    return shapes;
}

static void free_subtree(struct entry *entry)
{
    if (!entry)
        return;
    free_subtree(RB_LEFT(entry, link));
    free_subtree(RB_RIGHT(entry, link));
    free(entry);
}

void shapes_destroy(struct shapes *shapes)
{
    free_subtree(RB_ROOT(&shapes->entries));
    map_destroy(shapes->kinds, free);
    free(shapes);
}

static struct shared_shape *use_known(struct shapes *shapes, const char *digest)
{
    struct entry key;
    text_store(key.shape.digest, sizeof key.shape.digest, digest);
    struct entry *entry = RB_FIND(entries, &shapes->entries, &key);
    if (!entry)
        return NULL;
    entry->users++;
    return &entry->shape;
}

static struct shared_shape *use_new(struct shapes *shapes, const char *digest,
                                    const struct shape *shape)
{
    const struct demand *demand = &shape->demand;
    const char *kind = shape->kind ? shape->kind : "";
    const char *namespace = shape->namespace ? shape->namespace : "";
    struct entry *entry = memory_allocate(sizeof *entry + strlen(namespace) + 1);
    *entry = (struct entry){.shape = {.handle = scheduler_shape_create(shapes->scheduler, shape),
                                      .namespace = entry->namespace,
                                      .active_seconds = demand->has_active_deadline
                                                            ? demand->active_deadline_seconds
                                                            : -1,
                                      .has_needs = shape->needs.count > 0},
                            .users = 1,
                            .of_kind = map_get(shapes->kinds, kind)};
    for (size_t index = 0; index < shape->needs.count; index++)
        entry->shape.has_copies |= shape->needs.items[index].copied;
    memcpy(entry->namespace, namespace, strlen(namespace) + 1);
    text_store(entry->shape.digest, sizeof entry->shape.digest, digest);
    if (!entry->of_kind) {
        entry->of_kind = memory_allocate(sizeof *entry->of_kind);
        map_put(shapes->kinds, kind, entry->of_kind);
    }
    ++*entry->of_kind;
    RB_INSERT(entries, &shapes->entries, entry);
    return &entry->shape;
}

struct shared_shape *shapes_use(struct shapes *shapes, const struct shape *shape,
                                struct error *error)
{
    json_auto_t *encoded = shape_encode(shape);
    SCOPED_FREE char *text = tree_dump_canonical(encoded);
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), digest);
    digest[SHAPE_DIGEST_SIZE - 1] = '\0';
    struct shared_shape *known = use_known(shapes, digest);
    if (known || shape_table_insert(shapes->store, digest, text, error) < 0)
        return known;
    return use_new(shapes, digest, shape);
}

struct shared_shape *shapes_use_stored(struct shapes *shapes, const char *digest,
                                       struct error *error)
{
    struct shared_shape *known = use_known(shapes, digest);
    SCOPED(shape_release) struct shape shape = {0};
    if (known || shape_table_get(shapes->store, digest, &shape, error) < 0)
        return known;
    return use_new(shapes, digest, &shape);
}

void shapes_forget(struct shapes *shapes, struct shared_shape *shape)
{
    struct entry *entry = (struct entry *)shape;
    if (--entry->users > 0)
        return;
    --*entry->of_kind;
    RB_REMOVE(entries, &shapes->entries, entry);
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
