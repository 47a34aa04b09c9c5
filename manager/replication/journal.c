#include "manager/replication/journal.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

struct journal {
    struct journal_entry **ring; /* each at its commit's number, modulo the capacity */
    size_t capacity;             /* a power of two */
    int64_t first;
    size_t count;
    size_t bytes;
};

struct journal *journal_create(void)
{
    struct journal *journal = memory_allocate(sizeof *journal);
    journal->capacity = 64;
    journal->ring = memory_allocate_array(journal->capacity, sizeof(struct journal_entry *));
    return journal;
}

void journal_destroy(struct journal *journal)
{
    journal_drop_through(journal, INT64_MAX);
    free(journal->ring);
    free(journal);
}

static struct journal_entry **slot_of(const struct journal *journal, int64_t commit)
{
    return &journal->ring[(size_t)commit & (journal->capacity - 1)];
}

void journal_drop_through(struct journal *journal, int64_t commit)
{
    for (; journal->count > 0 && journal->first <= commit; journal->first++, journal->count--) {
        struct journal_entry *entry = *slot_of(journal, journal->first);
        journal->bytes -= sizeof *entry + entry->length;
        free(entry);
    }
}

static void grow(struct journal *journal)
{
    struct journal larger = *journal;
    larger.capacity = 2 * journal->capacity;
    larger.ring = memory_allocate_array(larger.capacity, sizeof(struct journal_entry *));
    for (size_t index = 0; index < journal->count; index++) {
        int64_t commit = journal->first + (int64_t)index;
        *slot_of(&larger, commit) = *slot_of(journal, commit);
    }
    free(journal->ring);
    *journal = larger;
}

void journal_add(struct journal *journal, int64_t commit, const char *bytes, size_t length)
{
    if (commit != journal->first + (int64_t)journal->count) {
        journal_drop_through(journal, INT64_MAX);
        journal->first = commit;
    }
    struct journal_entry *entry = memory_resize(NULL, 1, sizeof *entry + length);
    entry->made_at = clock_monotonic();
    entry->length = length;
    memcpy(entry->bytes, bytes, length);
    while (journal->count > 0 && journal->bytes + sizeof *entry + length > JOURNAL_MOST_BYTES)
        journal_drop_through(journal, journal->first);
    if (journal->count == journal->capacity)
        grow(journal);
    *slot_of(journal, commit) = entry;
    journal->count++;
    journal->bytes += sizeof *entry + length;
}

const struct journal_entry *journal_get(const struct journal *journal, int64_t commit)
{
    bool is_there = commit >= journal->first && commit - journal->first < (int64_t)journal->count;
    return is_there ? *slot_of(journal, commit) : NULL;
}

size_t journal_bytes(const struct journal *journal)
{
    return journal->bytes;
}
