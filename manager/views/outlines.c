#include "manager/views/outlines.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/search_tree.h"
#include "manager/jobs/job_kinds.h"

struct entry {
    int64_t origin_id;
    int64_t era;
    char *text; /* a tenth of the size of its tree */
    RB_ENTRY(entry) link;
};

static int compare_entries(const struct entry *left, const struct entry *right)
{
    return (left->origin_id > right->origin_id) - (left->origin_id < right->origin_id);
}

RB_HEAD(entries, entry);
SEARCH_TREE_FUNCTIONS(entries, entry, link, compare_entries)

struct outlines {
    struct store *store;
    struct objects *objects;
    struct entries entries;
    /* It rises with each failed commit or edit of a JobKind, which may outdate any entry. */
    int64_t era;
};

static struct entry *find_entry(struct outlines *outlines, int64_t origin_id)
{
    return RB_FIND(entries, &outlines->entries, &(struct entry){.origin_id = origin_id});
}

int outlines_get(struct outlines *outlines, const struct job_change *change, struct object *outline,
                 struct error *error)
{
    *outline = (struct object){.id = change->origin_id, .resource = change->resource};
    const struct entry *entry = find_entry(outlines, change->origin_id);
    if (entry && entry->era == outlines->era) {
        outline->body = tree_parse_stored(entry->text, strlen(entry->text));
        return 0;
    }
    SCOPED(object_release) struct object stored = {0};
    if (!change->manifest &&
        objects_find_id(outlines->objects, change->origin_id, &stored, error) < 0)
        return -1;
    if (!change->manifest && !stored.body)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld has no manifest",
                         (long long)change->origin_id);
    outline->body = adapter_outline(change->resource->adapter,
                                    change->manifest ? change->manifest : stored.body);
    return 0;
}

void outlines_keep(struct outlines *outlines, const struct job *job, const struct object *outline)
{
    enum job_state state = job->row.life.state;
    if (job_state_is_waiting(state) || job_state_is_finished(state)) {
        outlines_forget(outlines, outline->id);
        return;
    }
    struct entry *entry = find_entry(outlines, outline->id);
    if (!entry) {
        entry = memory_allocate(sizeof *entry);
        entry->origin_id = outline->id;
        RB_INSERT(entries, &outlines->entries, entry);
    }
    entry->era = outlines->era;
    free(entry->text);
    char *text = tree_dump(outline->body);
    entry->text = memory_resize(text, strlen(text) + 1, 1);
}

static void free_entry(void *item)
{
    struct entry *entry = item;
    free(entry->text);
    free(entry);
}

void outlines_forget(struct outlines *outlines, int64_t origin_id)
{
    struct entry *entry = find_entry(outlines, origin_id);
    if (!entry)
        return;
    RB_REMOVE(entries, &outlines->entries, entry);
    free_entry(entry);
}

static void follow_commit(void *context, const struct error *failure)
{
    struct outlines *outlines = context;
    outlines->era += failure != NULL;
}

static int follow_write(void *context, struct write *write, struct error *error)
{
    (void)error;
    struct outlines *outlines = context;
    outlines->era += job_kinds_cover(write->object.resource);
    return 0;
}

struct outlines *outlines_create(struct store *store, struct objects *objects)
{
    struct outlines *outlines = memory_allocate(sizeof *outlines);
    *outlines = (struct outlines){store, .objects = objects};
    store_on_commit(store, follow_commit, outlines);
    objects_add_hook(objects, (struct write_hook){outlines, .stored = follow_write});
    return outlines;
}

void outlines_destroy(struct outlines *outlines)
{
    objects_remove_hooks(outlines->objects, outlines);
    store_forget(outlines->store, outlines);
    SEARCH_TREE_DESTROY(entries, &outlines->entries, free_entry);
    free(outlines);
}
