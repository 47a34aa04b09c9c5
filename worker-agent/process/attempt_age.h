/* How long an attempt has run, for its deadlines. It counts from the launch of its first pod, and
 * by the time since the machine booted, so neither a shortage at the start nor a step of the clock
 * uses any. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start from {0}. */
struct attempt_start {
    bool is_noted; /* false also if it was begun by a release that noted no more than a date */
    char boot[64];
    int64_t since_boot;
};

/* 0 if it has not begun in this boot. */
int64_t attempt_age(const struct attempt_start *start);
/* Notes that it began `age` ago, unless it has begun in this boot. */
void attempt_age_begin(struct attempt_start *start, int64_t age);
