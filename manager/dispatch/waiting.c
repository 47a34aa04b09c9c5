#include "manager/dispatch/waiting.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    int64_t id;
    struct scheduler_job *job; /* NULL in a gap */
};

struct waiting {
    struct entry *entries;
    size_t count;
    size_t capacity;
    size_t gaps;
};

struct waiting *waiting_create(void)
{
    return memory_allocate(sizeof(struct waiting));
}

void waiting_destroy(struct waiting *waiting)
{
    if (waiting)
        free(waiting->entries);
    free(waiting);
}

/* Where the ID is, or would go. */
static size_t position_of(const struct waiting *waiting, int64_t id)
{
    size_t low = 0;
    for (size_t high = waiting->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (waiting->entries[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds(const struct waiting *waiting, size_t position, int64_t id)
{
    return position < waiting->count && waiting->entries[position].id == id;
}

struct scheduler_job *waiting_get(const struct waiting *waiting, int64_t id)
{
    size_t position = position_of(waiting, id);
    return holds(waiting, position, id) ? waiting->entries[position].job : NULL;
}

static void close_gaps(struct waiting *waiting)
{
    size_t kept = 0;
    for (size_t index = 0; index < waiting->count; index++)
        if (waiting->entries[index].job)
            waiting->entries[kept++] = waiting->entries[index];
    waiting->count = kept;
    waiting->gaps = 0;
}

void waiting_set(struct waiting *waiting, int64_t id, struct scheduler_job *job)
{
    size_t position = position_of(waiting, id);
    if (holds(waiting, position, id)) {
        waiting->gaps -= !waiting->entries[position].job;
        waiting->gaps += !job;
        waiting->entries[position].job = job;
        if (waiting->gaps > waiting->count / 2)
            close_gaps(waiting);
    } else if (job) {
        waiting->entries = memory_reserve(waiting->entries, &waiting->capacity, waiting->count + 1,
                                          sizeof(struct entry));
        memmove(&waiting->entries[position + 1], &waiting->entries[position],
                (waiting->count++ - position) * sizeof(struct entry));
        waiting->entries[position] = (struct entry){id, job};
    }
}
