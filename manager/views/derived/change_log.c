#include "manager/views/derived/change_log.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/text.h"
#include "manager/metrics/metrics.h"
#include "manager/views/derived/parts.h"

#define STEP_SECONDS 0.001

enum {
    USUAL_BYTES = 16 * 1024 * 1024,
    MOST_BYTES = 256 * 1024 * 1024, /* whatever the pins ask */
    RING_START = 256
};

enum difference {
    DIFFERENCE_UNKNOWN,
    DIFFERENCE_NONE,
    DIFFERENCE_SOME
};

struct entry {
    struct derived_change change; /* first, so that the entry can be found from it */
    struct source shown;
    struct source old; /* for a modification */
    enum difference difference;
    size_t bytes;
};

struct change_log_pin {
    LIST_ENTRY(change_log_pin) link;
    int64_t revision;
};

struct change_log {
    struct entry **ring; /* by revision, modulo the capacity */
    size_t capacity;
    int64_t freed;   /* the entries are those after this revision */
    int64_t dropped; /* readers get only those after this one */
    int64_t latest;
    int64_t published;
    size_t bytes;
    LIST_HEAD(, change_log_pin) pins;
    struct chore *trimming;
    void (*listener)(void *context);
    void *listener_context;
};

static struct entry **slot_of(const struct change_log *log, int64_t revision)
{
    return &log->ring[(size_t)revision % log->capacity];
}

static struct source copy_source(const struct source *source)
{
    struct source copy = {.basis = basis_hold(source->basis), .name = text_copy(source->name)};
    if (source->pod) {
        copy.pod = memory_allocate(sizeof *copy.pod);
        *copy.pod = pod_status_copy(source->pod);
    }
    return copy;
}

static void release_source(struct source *source)
{
    basis_drop(source->basis);
    free(source->name);
    if (source->pod)
        pod_status_release(source->pod);
    free(source->pod);
}

static void free_oldest(struct change_log *log)
{
    struct entry *entry = *slot_of(log, ++log->freed);
    if (log->dropped < log->freed)
        log->dropped = log->freed;
    log->bytes -= entry->bytes;
    release_source(&entry->shown);
    release_source(&entry->old);
    free(entry);
}

static void trim(void *context)
{
    struct change_log *log = context;
    int64_t unwanted = log->published;
    const struct change_log_pin *pin;
    LIST_FOREACH (pin, &log->pins, link)
        if (pin->revision < unwanted && change_log_reaches(log, pin->revision))
            unwanted = pin->revision;
    double deadline = metrics_clock() + STEP_SECONDS;
    while (log->freed < log->dropped || (log->bytes > USUAL_BYTES && log->freed < unwanted)) {
        free_oldest(log);
        if (metrics_clock() >= deadline) {
            chore_wake(log->trimming);
            return;
        }
    }
}

struct change_log *change_log_create(struct chores *chores, int64_t revision)
{
    struct change_log *log = memory_allocate(sizeof *log);
    log->capacity = RING_START;
    log->ring = memory_allocate_array(log->capacity, sizeof(void *));
    log->freed = log->dropped = log->latest = log->published = revision;
    log->trimming = chore_create(chores, DERIVED_CHORE_OWNER, trim, log);
    return log;
}

void change_log_destroy(struct change_log *log)
{
    while (log->freed < log->latest)
        free_oldest(log);
    chore_destroy(log->trimming);
    free(log->ring);
    free(log);
}

static void grow(struct change_log *log)
{
    size_t capacity = 2 * log->capacity;
    struct entry **ring = memory_allocate_array(capacity, sizeof(void *));
    for (int64_t revision = log->freed + 1; revision <= log->latest; revision++)
        ring[(size_t)revision % capacity] = *slot_of(log, revision);
    free(log->ring);
    log->ring = ring;
    log->capacity = capacity;
}

static void append(struct change_log *log, struct entry *entry)
{
    entry->bytes += sizeof *entry;
    log->bytes += entry->bytes;
    while (log->bytes > MOST_BYTES && log->freed < log->published)
        free_oldest(log);
    if ((size_t)(log->latest - log->freed) == log->capacity)
        grow(log);
    entry->change.revision = ++log->latest;
    *slot_of(log, log->latest) = entry;
}

/* A basis is counted once for a run of entries that share it. */
static size_t weigh(const struct change_log *log, const struct source *source)
{
    const struct entry *last = log->latest > log->freed ? *slot_of(log, log->latest) : NULL;
    bool is_counted =
        last && (last->shown.basis == source->basis || last->old.basis == source->basis);
    return source_pod_bytes(source->pod) + (is_counted ? 0 : source->basis->bytes);
}

void change_log_add(struct change_log *log, const struct resource *resource, int64_t edit,
                    const struct source *old, const struct source *new)
{
    struct entry *entry = memory_allocate(sizeof *entry);
    entry->shown = copy_source(new ? new : old);
    entry->bytes = weigh(log, &entry->shown);
    if (old && new) {
        entry->old = copy_source(old);
        entry->bytes += weigh(log, old);
    }
    entry->change = (struct derived_change){
        .edit = edit,
        .type = !old  ? CHANGE_ADDED
                : new ? CHANGE_MODIFIED
                      : CHANGE_DELETED,
        .resource = resource,
        .namespace = tree_string(entry->shown.basis->job, "metadata", "namespace"),
        .name = entry->shown.name};
    append(log, entry);
}

void change_log_publish(struct change_log *log)
{
    if (log->published == log->latest)
        return;
    log->published = log->latest;
    if (log->bytes > USUAL_BYTES || log->freed < log->dropped)
        chore_wake(log->trimming);
    if (log->listener)
        log->listener(log->listener_context);
}

int64_t change_log_mark(struct change_log *log)
{
    append(log, memory_allocate(sizeof(struct entry)));
    change_log_publish(log);
    return log->latest;
}

void change_log_cut(struct change_log *log)
{
    log->dropped = log->latest + 1;
    change_log_mark(log);
}

void change_log_listen(struct change_log *log, void (*callback)(void *context), void *context)
{
    log->listener = callback;
    log->listener_context = context;
}

int64_t change_log_revision(const struct change_log *log)
{
    return log->published;
}

bool change_log_reaches(const struct change_log *log, int64_t revision)
{
    return revision >= log->dropped;
}

const struct derived_change *change_log_next(const struct change_log *log, int64_t revision)
{
    if (revision >= log->published || revision < log->dropped)
        return NULL;
    return &(*slot_of(log, revision + 1))->change;
}

struct change_log_pin *change_log_pin_create(struct change_log *log)
{
    struct change_log_pin *pin = memory_allocate(sizeof *pin);
    pin->revision = INT64_MAX;
    LIST_INSERT_HEAD(&log->pins, pin, link);
    return pin;
}

void change_log_pin_destroy(struct change_log_pin *pin)
{
    LIST_REMOVE(pin, link);
    free(pin);
}

void change_log_pin_move(struct change_log_pin *pin, int64_t revision)
{
    pin->revision = revision;
}

char *derived_change_key(const struct derived_change *change)
{
    const struct basis *basis = ((const struct entry *)change)->shown.basis;
    return derived_key(basis->resource, tree_string(basis->job, "metadata", "name"), change->name);
}

json_t *derived_change_outline(const struct derived_change *change, bool before)
{
    const struct entry *entry = (const struct entry *)change;
    return derived_kind_of(change->resource)
        ->outline(before && change->type == CHANGE_MODIFIED ? &entry->old : &entry->shown);
}

json_t *derived_change_object(const struct derived_change *change)
{
    struct entry *entry = (struct entry *)change;
    if (entry->difference == DIFFERENCE_NONE)
        return NULL;
    const struct derived_kind *kind = derived_kind_of(change->resource);
    json_auto_t *object = kind->build(&entry->shown);
    if (change->type == CHANGE_MODIFIED && entry->difference == DIFFERENCE_UNKNOWN) {
        json_auto_t *old = kind->build(&entry->old);
        entry->difference = tree_equal(old, object) ? DIFFERENCE_NONE : DIFFERENCE_SOME;
        if (entry->difference == DIFFERENCE_NONE)
            return NULL;
    }
    derived_set_revision(object, change->revision);
    return TAKE(object);
}
