/* What the reader and the writer of JSON share. */
#pragma once

#include <endian.h>
#include <jansson.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* For a string, with its quotes, or a number that jansson refused with this fault: the nearest
 * value that a tree can hold, as a new reference. NULL if the text is not JSON. */
json_t *tree_text_mend(const char *start, const char *end, const json_error_t *fault);

/* How many bytes from `start` on are ASCII that a JSON string holds with no escape. This is the
 * inner loop of reading and writing, so it tests eight at a time. */
static inline size_t tree_text_plain_length(const char *start, const char *end)
{
    const uint64_t ones = UINT64_MAX / 0xFF;
    const char *next = start;
    for (uint64_t word; end - next >= (ptrdiff_t)sizeof word; next += sizeof word) {
        memcpy(&word, next, sizeof word);
        word = le64toh(word);
        /* A subtraction sets the top bit of each byte that was too small. It may also set those
         * of later bytes, but only the first counts. */
        uint64_t special = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                           ((word ^ ones * '\\') - ones);
        special &= ones * 0x80;
        if (special)
            return (size_t)(next - start) + (size_t)__builtin_ctzll(special) / 8;
    }
    while (next < end && (signed char)*next >= ' ' && *next != '"' && *next != '\\')
        next++;
    return (size_t)(next - start);
}
