/* The nearest word, for "did you mean". Case is ignored, and a swap of neighbours is one slip. */
#pragma once

#include <stddef.h>

/* Start from `struct suggestion suggestion = {.word = typed};` and offer it each candidate. */
struct suggestion {
    const char *word;
    const char *best; /* borrowed; NULL while no candidate has been close enough */
    size_t distance;
};

void suggest_consider(struct suggestion *suggestion, const char *candidate);

/* The same over a NULL-terminated list. */
const char *suggest_nearest(const char *word, const char *const *candidates);
