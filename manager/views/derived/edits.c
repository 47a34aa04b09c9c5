#include "manager/views/derived/edits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/metrics/metrics.h"

#define STEP_SECONDS 0.001

enum {
    BATCH_OBJECTS = 32, /* compared between two looks at the clock */
    STEP_BATCHES = 64,
    MOST_BYTES = 256 * 1024 * 1024
};

struct edit {
    STAILQ_ENTRY(edit) link;
    int64_t number;
    const struct resource *resource;
    char *name;
    char *address; /* its key among the open edits; NULL once `after` is known */
    struct reading *before;
    struct reading *after;
    size_t kind; /* these three say how far the comparison has got */
    size_t old_place;
    size_t new_place;
};

/* The edits of one namespace, oldest first. It exists while there are any. */
struct line {
    struct edits *edits;
    char *namespace;
    struct chore *chore;
    STAILQ_HEAD(, edit) queue;
    size_t length;
};

struct edits_wait {
    LIST_ENTRY(edits_wait) link;
    char *namespace;
    int64_t through;
    size_t left;
    void (*callback)(void *context);
    void *context;
};

struct edits {
    struct edits_parts parts;
    struct map *lines; /* by namespace */
    struct map *open;  /* by address: each job's last edit, until the job is read after it */
    size_t count;
    size_t bytes;
    LIST_HEAD(, edits_wait) waits;
    struct timer *noted;
    /* Each is the number of the last edit that: */
    int64_t last;      /* exists */
    int64_t closed;    /* takes in no more writes */
    int64_t committed; /* cannot be rolled back */
    int64_t settled;   /* is durable, or has been given up */
    int64_t given_up;  /* is to be dropped unread */
};

struct settlement {
    struct edits *edits;
    int64_t through;
};

static struct job_address address_of(const struct line *line, const struct edit *edit)
{
    return (struct job_address){edit->resource, line->namespace, edit->name};
}

static void give_up(struct edits *edits)
{
    edits->given_up = edits_mark(edits);
    change_log_cut(edits->parts.log);
}

/* `last` is the job's last edit, or NULL. */
static int read_job(struct edits *edits, struct job_address job, enum reading_moment moment,
                    const struct edit *last, struct reading **reading)
{
    struct error error;
    if (reader_read(edits->parts.reader, job, moment, reading, &error) == 0) {
        reading_pack(*reading, last ? last->before : NULL);
        return 0;
    }
    log_error("%s", error.message);
    give_up(edits);
    return -1;
}

static void set_after(struct edits *edits, struct edit *edit, struct reading *after)
{
    map_remove(edits->open, edit->address);
    free(TAKE(edit->address));
    edit->after = reading_hold(after);
}

static void compare_sources(struct edits *edits, const struct edit *edit, const struct source *old,
                            const struct source *new)
{
    const struct resource *resource = resource_derived_at(edit->kind);
    const struct derived_kind *kind = derived_kind_of(resource);
    struct change_log *log = edits->parts.log;
    if (old && new && kind->is_same_object(old, new)) {
        if (!kind->is_unchanged(old, new))
            change_log_add(log, resource, edit->number, old, new);
        return;
    }
    if (old)
        change_log_add(log, resource, edit->number, old, NULL);
    if (new)
        change_log_add(log, resource, edit->number, NULL, new);
}

/* Goes through both readings in order of name. True once it has reached their ends. */
static bool compare_batch(struct edits *edits, struct edit *edit, const struct derived_kind *kind)
{
    const struct sources before = reading_sources(edit->before, kind);
    const struct sources after = reading_sources(edit->after, kind);
    for (size_t count = 0; count < BATCH_OBJECTS; count++) {
        const struct source *old =
            edit->old_place < before.count ? &before.items[edit->old_place] : NULL;
        const struct source *new =
            edit->new_place < after.count ? &after.items[edit->new_place] : NULL;
        if (!old && !new)
            return true;
        int order = !old ? 1 : !new ? -1 : strcmp(old->name, new->name);
        compare_sources(edits, edit, order <= 0 ? old : NULL, order >= 0 ? new : NULL);
        edit->old_place += order <= 0;
        edit->new_place += order >= 0;
    }
    return false;
}

/* Does a little of the edit's work. True once none is left. */
static bool advance(struct line *line, struct edit *edit)
{
    struct edits *edits = line->edits;
    if (edit->number <= edits->given_up)
        return true;
    if (edit->address) {
        /* Any later write would have been noted, so the job is still as this edit left it. */
        SCOPED(reading_release) struct reading *after = NULL;
        if (read_job(edits, address_of(line, edit), READING_AT_REST, edit, &after) < 0)
            return true;
        set_after(edits, edit, after);
        reader_remember(edits->parts.reader, address_of(line, edit), after);
        return false;
    }
    for (const struct resource *resource; (resource = resource_derived_at(edit->kind));) {
        const struct derived_kind *kind = derived_kind_of(resource);
        if (interests_cover(edits->parts.interests, kind, line->namespace) &&
            !compare_batch(edits, edit, kind))
            return false;
        edit->kind++;
        edit->old_place = edit->new_place = 0;
    }
    return true;
}

static void remove_first(struct line *line)
{
    struct edits *edits = line->edits;
    struct edit *edit = STAILQ_FIRST(&line->queue);
    STAILQ_REMOVE_HEAD(&line->queue, link);
    line->length--;
    edits->count--;
    edits->bytes -= sizeof *edit + reading_bytes(edit->before);
    struct edits_wait *wait;
    LIST_FOREACH (wait, &edits->waits, link)
        if (edit->number <= wait->through &&
            (!wait->namespace || text_equal(wait->namespace, line->namespace)) && --wait->left == 0)
            wait->callback(wait->context);
    if (edit->address)
        set_after(edits, edit, NULL);
    reading_drop(edit->before);
    reading_drop(edit->after);
    free(edit->name);
    free(edit);
}

static void close_line(struct line *line)
{
    map_remove(line->edits->lines, line->namespace);
    chore_destroy(line->chore);
    free(line->namespace);
    free(line);
}

static bool has_work(const struct line *line)
{
    return line->length > 0 && STAILQ_FIRST(&line->queue)->number <= line->edits->settled;
}

static void work(void *context)
{
    struct line *line = context;
    double deadline = metrics_clock() + STEP_SECONDS;
    for (size_t count = 0; count < STEP_BATCHES && has_work(line); count++) {
        bool is_done = advance(line, STAILQ_FIRST(&line->queue));
        change_log_publish(line->edits->parts.log);
        if (is_done)
            remove_first(line);
        if (metrics_clock() >= deadline)
            break;
    }
    if (has_work(line))
        chore_wake(line->chore);
    else if (line->length == 0)
        close_line(line);
}

static struct line *open_line(struct edits *edits, const char *namespace)
{
    struct line *line = map_get(edits->lines, namespace);
    if (line)
        return line;
    line = memory_allocate(sizeof *line);
    line->edits = edits;
    line->namespace = text_copy(namespace);
    line->chore = chore_create(edits->parts.chores, DERIVED_CHORE_OWNER, work, line);
    STAILQ_INIT(&line->queue);
    map_put(edits->lines, namespace, line);
    return line;
}

/* After a failure, follow_commit() has given the edits up, and they need only be dropped. */
static void settle(void *context, const struct error *failure)
{
    (void)failure;
    SCOPED_FREE struct settlement *settlement = context;
    struct edits *edits = settlement->edits;
    edits->settled = settlement->through;
    if (edits->closed < edits->settled)
        edits->closed = edits->settled;
    MAP_EACH (struct line, line, edits->lines)
        if (has_work(line))
            chore_wake(line->chore);
}

/* An edit is noted before its write, which may never come. By now the store has it, if it did. */
static void await_durability(void *context)
{
    struct edits *edits = context;
    struct settlement *settlement = memory_allocate(sizeof *settlement);
    *settlement = (struct settlement){edits, edits->last};
    store_when_durable(edits->parts.store, settle, settlement);
}

static void follow_commit(void *context, const struct error *failure)
{
    struct edits *edits = context;
    if (failure)
        reader_forget_all(edits->parts.reader);
    if (failure && edits->last > edits->committed)
        give_up(edits);
    edits->committed = edits_mark(edits);
}

void edits_note(struct edits *edits, struct job_address job)
{
    SCOPED(reading_release) struct reading *now = reader_take(edits->parts.reader, job);
    bool is_wanted = interests_cover(edits->parts.interests, NULL, job.namespace);
    if (!is_wanted && edits->count == 0)
        return;
    SCOPED_FREE char *address = job_address_text(job);
    struct edit *previous = map_get(edits->open, address);
    if (previous ? previous->number > edits->closed : !is_wanted)
        return;
    if (edits->bytes > MOST_BYTES) {
        give_up(edits);
        return;
    }
    if (!now && read_job(edits, job, READING_BEFORE_CHANGE, previous, &now) < 0)
        return;
    if (previous)
        set_after(edits, previous, now);

    struct edit *edit = memory_allocate(sizeof *edit);
    *edit = (struct edit){.number = ++edits->last,
                          .resource = job.resource,
                          .name = text_copy(job.name),
                          .address = TAKE(address),
                          .before = TAKE(now)};
    struct line *line = open_line(edits, job.namespace);
    STAILQ_INSERT_TAIL(&line->queue, edit, link);
    line->length++;
    map_put(edits->open, edit->address, edit);
    edits->count++;
    edits->bytes += sizeof *edit + reading_bytes(edit->before);
    if (!timer_is_running(edits->noted))
        timer_start(edits->noted, 0);
}

int64_t edits_mark(struct edits *edits)
{
    edits->closed = edits->last;
    return edits->last;
}

struct edits *edits_create(struct edits_parts parts)
{
    struct edits *edits = memory_allocate(sizeof *edits);
    *edits = (struct edits){.parts = parts,
                            .lines = map_create(),
                            .open = map_create(),
                            .noted = timer_new(parts.loop, await_durability, edits)};
    store_on_commit(parts.store, follow_commit, edits);
    return edits;
}

void edits_destroy(struct edits *edits)
{
    store_forget(edits->parts.store, edits);
    MAP_EACH (struct line, line, edits->lines) {
        while (line->length > 0)
            remove_first(line);
        close_line(line);
    }
    map_destroy(edits->lines, NULL);
    map_destroy(edits->open, NULL);
    timer_destroy(edits->noted);
    free(edits);
}

struct edits_wait *edits_wait_create(struct edits *edits, const char *namespace,
                                     void (*callback)(void *context), void *context)
{
    const struct line *line = namespace ? map_get(edits->lines, namespace) : NULL;
    size_t left = !namespace ? edits->count : line ? line->length : 0;
    if (left == 0)
        return NULL;
    struct edits_wait *wait = memory_allocate(sizeof *wait);
    *wait = (struct edits_wait){.namespace = text_copy(namespace),
                                .through = edits->last,
                                .left = left,
                                .callback = callback,
                                .context = context};
    LIST_INSERT_HEAD(&edits->waits, wait, link);
    return wait;
}

bool edits_wait_is_over(const struct edits_wait *wait)
{
    return wait->left == 0;
}

void edits_wait_destroy(struct edits_wait *wait)
{
    if (!wait)
        return;
    LIST_REMOVE(wait, link);
    free(wait->namespace);
    free(wait);
}
