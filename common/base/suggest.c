#include "common/base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_WORD = 80
};

static bool same_letter(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* The fewest insertions, deletions, changes and swaps that turn one word into the other. */
static size_t edit_distance(const char *left, size_t rows, const char *right, size_t columns)
{
    size_t table[3][LONGEST_WORD + 1] = {{0}};
    for (size_t column = 0; column <= columns; column++)
        table[0][column] = column;
    for (size_t row = 1; row <= rows; row++) {
        size_t *current = table[row % 3];
        const size_t *above = table[(row + 2) % 3];
        const size_t *two_above = table[(row + 1) % 3];
        current[0] = row;
        for (size_t column = 1; column <= columns; column++) {
            size_t cost = above[column - 1] + !same_letter(left[row - 1], right[column - 1]);
            cost = least(cost, least(above[column], current[column - 1]) + 1);
            if (row > 1 && column > 1 && same_letter(left[row - 1], right[column - 2]) &&
                same_letter(left[row - 2], right[column - 1]))
                cost = least(cost, two_above[column - 2] + 1);
            current[column] = cost;
        }
    }
    return table[rows % 3][columns];
}

void suggest_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t typed = strlen(suggestion->word);
    size_t length = strlen(candidate);
    size_t allowed = length <= 5 ? 1 : 2;
    if (length == 0 || typed > LONGEST_WORD || length > LONGEST_WORD || typed > length + allowed ||
        length > typed + allowed)
        return;
    size_t distance = edit_distance(suggestion->word, typed, candidate, length);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggest_nearest(const char *word, const char *const *candidates)
{
    for (const char *const *same = candidates; *same; same++)
        if (strcmp(word, *same) == 0)
            return *same;
    struct suggestion suggestion = {.word = word};
    for (; *candidates; candidates++)
        suggest_consider(&suggestion, *candidates);
    return suggestion.best;
}
