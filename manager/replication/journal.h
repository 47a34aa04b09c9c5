/* The records of a leader's latest commits, in memory. Private to this folder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    JOURNAL_MOST_BYTES = 64 * 1024 * 1024
};

struct journal;

struct journal_entry {
    int64_t made_at; /* monotonic */
    size_t length;
    char bytes[];
};

struct journal *journal_create(void);
void journal_destroy(struct journal *journal);

/* Drops the oldest to make room, and all of them unless `commit` follows the last. */
void journal_add(struct journal *journal, int64_t commit, const char *bytes, size_t length);
void journal_drop_through(struct journal *journal, int64_t commit);

/* NULL if it is not there. */
const struct journal_entry *journal_get(const struct journal *journal, int64_t commit);
size_t journal_bytes(const struct journal *journal);
