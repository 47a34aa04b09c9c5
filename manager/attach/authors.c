#include "manager/attach/authors.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#define NOTE_LIFETIME CLOCK_MINUTE

enum {
    NOTE_LIMIT = 20000,
    CANDIDATE_LIMIT = 4
};

/* An update is known by the version that it replaces, and a creation by its name. The server makes
 * up a generated name after the review, so then there is only the prefix. */
static char *note_key(const struct resource *resource, const char *namespace, const char *name,
                      enum write_verb verb, int64_t replaced)
{
    return text_format("%s/%s/%s/%d/%lld", resource->key, resource->namespaced ? namespace : "",
                       name, verb, verb == WRITE_UPDATE ? (long long)replaced : 0);
}

static void drop_old_notes(json_t *notes)
{
    for (const char *key; (key = tree_first_key(notes));) {
        if (json_object_size(notes) < NOTE_LIMIT &&
            tree_integer(notes, 0, key, "until") > clock_monotonic())
            return;
        json_object_del(notes, key);
    }
}

void authors_note(struct attach *attach, const struct resource *resource, const json_t *request)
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
    SCOPED_FREE char *key =
        note_key(resource, tree_string(request, "namespace"), name, verb, version_of(object));

    /* Each user has a time of their own, and the note moves to the end, which keeps the order. */
    json_t *notes = attach->authors;
    drop_old_notes(notes);
    json_t *note = tree_get(notes, key) ? json_incref(tree_get(notes, key)) : json_object();
    json_object_del(notes, key);
    tree_set(note, json_integer(clock_monotonic() + NOTE_LIFETIME), "until");
    tree_set(note, json_integer(clock_monotonic() + NOTE_LIFETIME), "users", user);
    json_object_set_new(notes, key, note);
}

static void add_reviewed(struct attach *attach, const struct write_request *write, json_t *users)
{
    const struct link *link = link_find(attach, write->resource, write->namespace, write->name);
    SCOPED_FREE char *key = note_key(write->resource, write->namespace, write->name, write->verb,
                                     link ? link->previous_version : 0);
    SCOPED_FREE char *prefix_key =
        note_key(write->resource, write->namespace,
                 tree_string(write->object, "metadata", "generateName"), write->verb, 0);
    const json_t *note = tree_get(attach->authors, key);
    if (!note && write->verb == WRITE_CREATE)
        note = tree_get(attach->authors, prefix_key);
    /* The manager's own name stands for the user whose write it forwarded. */
    bool forwarded = json_object_size(users) > 0;
    TREE_EACH_MEMBER (user, until, tree_get(note, "users"))
        if (tree_as_integer(until, 0) > clock_monotonic() &&
            !(forwarded && text_equal(user, attach->user)))
            tree_set(users, json_true(), user);
    json_object_del(attach->authors, key);
}

char *authors_find(struct attach *attach, const struct write_request *write)
{
    json_auto_t *users = json_object();
    forward_add_authors(attach, write, users);
    add_reviewed(attach, write, users);
    if (json_object_size(users) == 0 || json_object_size(users) > CANDIDATE_LIMIT)
        return text_copy(AUTHOR_UNKNOWN);
    struct buffer text = {0};
    TREE_EACH_MEMBER (user, value, users)
        buffer_format(&text, "%s%s", text.length ? " or " : "", user);
    return buffer_take(&text);
}
