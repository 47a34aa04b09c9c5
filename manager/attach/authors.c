#include "manager/attach/authors.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/attach/upstream.h"
#include "manager/objects/owner.h"

#define NOTE_LIFETIME CLOCK_MINUTE

enum {
    NOTE_LIMIT = 20000,
    DROPS_AT_ONCE = 64,
    CANDIDATE_LIMIT = 4
};

/* The users whose reviews of one change were allowed. The times are monotonic. */
struct note {
    int64_t until;
    struct map *users; /* each one's own `until` */
};

struct authors {
    const char *own_user;
    struct map *notes; /* by note_key(), the least recently touched first */
    LIST_HEAD(, forwarded_write) forwarded;
};

static void free_note(void *value)
{
    struct note *note = value;
    if (note)
        map_destroy(note->users, free);
    free(note);
}

struct authors *authors_create(const char *own_user)
{
    struct authors *authors = memory_allocate(sizeof *authors);
    *authors = (struct authors){own_user, .notes = map_create()};
    return authors;
}

void authors_destroy(struct authors *authors)
{
    if (authors)
        map_destroy(authors->notes, free_note);
    free(authors);
}

/* An update is known by the version that it replaces, and a creation by its name. The server makes
 * up a generated name after the review, so then there is only the prefix. */
static char *note_key(const struct resource *resource, const char *namespace, const char *name,
                      enum write_verb verb, int64_t replaced)
{
    return text_format("%s/%s/%s/%d/%lld", resource->key, resource->namespaced ? namespace : "",
                       name, verb, verb == WRITE_UPDATE ? (long long)replaced : 0);
}

/* A few at a time, which is still more than are added. */
static void drop_old_notes(struct map *notes)
{
    int dropped = 0;
    MAP_EACH (struct note, note, notes) {
        if (dropped++ == DROPS_AT_ONCE ||
            (map_size(notes) < NOTE_LIMIT && note->until > clock_monotonic()))
            return;
        free_note(map_remove(notes, note_cursor.key));
    }
}

void authors_note(struct authors *authors, const struct resource *resource, const json_t *request)
{
    const char *user = tree_string(request, "userInfo", "username");
    if (!resource || !*user || tree_is_true(request, "dryRun"))
        return;
    const char *operation = tree_string(request, "operation");
    enum write_verb verb = text_equal(operation, "CREATE")   ? WRITE_CREATE
                           : text_equal(operation, "UPDATE") ? WRITE_UPDATE
                                                             : WRITE_DELETE;
    const json_t *object = tree_get(request, verb == WRITE_CREATE ? "object" : "oldObject");
    const char *name = *object_name(object) ? object_name(object)
                                            : tree_string(object, "metadata", "generateName");
    SCOPED_FREE char *key = note_key(resource, tree_string(request, "namespace"), name, verb,
                                     upstream_revision_of(object));

    drop_old_notes(authors->notes);
    struct note *note = map_remove(authors->notes, key);
    if (!note) {
        note = memory_allocate(sizeof *note);
        note->users = map_create();
    }
    map_put(authors->notes, key, note);
    note->until = clock_monotonic() + NOTE_LIFETIME;
    int64_t *until = map_get(note->users, user);
    if (!until) {
        until = memory_allocate(sizeof *until);
        map_put(note->users, user, until);
    }
    *until = note->until;
}

void authors_add_forwarded(struct authors *authors, struct forwarded_write *write)
{
    LIST_INSERT_HEAD(&authors->forwarded, write, others);
}

void authors_remove_forwarded(struct forwarded_write *write)
{
    LIST_REMOVE(write, others);
}

static bool may_have_made(const struct forwarded_write *forwarded,
                          const struct write_request *write)
{
    if (forwarded->resource != write->resource ||
        !text_equal(forwarded->namespace, write->namespace) ||
        forwarded->is_deletion != (write->verb == WRITE_DELETE))
        return false;
    if (forwarded->name)
        return text_equal(forwarded->name, write->name);
    const char *member = *tree_string(forwarded->metadata, "name") ? "name" : "generateName";
    return write->verb == WRITE_CREATE &&
           text_equal(tree_string(forwarded->metadata, member),
                      tree_string(write->object, "metadata", member));
}

static void add_reviewed(struct authors *authors, const struct write_request *write,
                         int64_t replaced, struct map *users)
{
    SCOPED_FREE char *key =
        note_key(write->resource, write->namespace, write->name, write->verb, replaced);
    const struct note *note = map_get(authors->notes, key);
    if (!note && write->verb == WRITE_CREATE) {
        SCOPED_FREE char *prefix_key =
            note_key(write->resource, write->namespace,
                     tree_string(write->object, "metadata", "generateName"), write->verb, 0);
        note = map_get(authors->notes, prefix_key);
    }
    if (!note)
        return;
    /* The manager's own name stands for the user whose write it forwarded. */
    bool forwarded = map_size(users) > 0;
    MAP_EACH (int64_t, until, note->users)
        if (*until > clock_monotonic() &&
            !(forwarded && text_equal(until_cursor.key, authors->own_user)))
            map_put(users, until_cursor.key, users);
    free_note(map_remove(authors->notes, key));
}

char *authors_find(struct authors *authors, const struct write_request *write, int64_t replaced)
{
    struct map *users = map_create();
    const struct forwarded_write *forwarded;
    LIST_FOREACH (forwarded, &authors->forwarded, others)
        if (forwarded->user && may_have_made(forwarded, write))
            map_put(users, forwarded->user, users);
    add_reviewed(authors, write, replaced, users);
    struct buffer text = {0};
    if (map_size(users) == 0 || map_size(users) > CANDIDATE_LIMIT)
        buffer_append_text(&text, AUTHOR_UNKNOWN);
    else
        MAP_EACH (void, user, users)
            buffer_format(&text, "%s%s", text.length ? " or " : "", user_cursor.key);
    map_destroy(users, NULL);
    return buffer_take(&text);
}
