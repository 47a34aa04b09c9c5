/* A set of a Job's completion indexes, which its status writes as "0-2,5". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct index_range {
    int64_t first, last;
};

/* Start from `SCOPED(index_set_release) struct index_set set = {0};`. */
struct index_set {
    struct index_range *ranges; /* in order, with a gap between each two */
    size_t count, capacity;
};

void index_set_release(struct index_set *set);

/* Both ends are included. */
void index_set_add(struct index_set *set, int64_t first, int64_t last);
/* Adds the indexes below `limit` that the text lists, up to anything in it that makes no sense. */
void index_set_add_text(struct index_set *set, const char *text, int64_t limit);

bool index_set_contains(const struct index_set *set, int64_t index);
int64_t index_set_size(const struct index_set *set);
/* For the caller to free(). NULL if the set is empty. */
char *index_set_format(const struct index_set *set);
