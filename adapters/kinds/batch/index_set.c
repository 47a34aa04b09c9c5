#include "adapters/kinds/batch/index_set.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/buffer.h"

void index_set_release(struct index_set *set)
{
    free(set->ranges);
    *set = (struct index_set){0};
}

/* The place of the first range that ends at or after the index. */
static size_t find(const struct index_set *set, int64_t index)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (set->ranges[middle].last < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void index_set_add(struct index_set *set, int64_t first, int64_t last)
{
    set->ranges = memory_reserve(set->ranges, &set->capacity, set->count + 1, sizeof *set->ranges);
    size_t start = find(set, first - 1);
    size_t end = start;
    for (; end < set->count && set->ranges[end].first <= last + 1; end++) {
        first = MIN(first, set->ranges[end].first);
        last = MAX(last, set->ranges[end].last);
    }
    memmove(&set->ranges[start + 1], &set->ranges[end], (set->count - end) * sizeof *set->ranges);
    set->ranges[start] = (struct index_range){first, last};
    set->count = set->count + 1 - (end - start);
}

void index_set_add_text(struct index_set *set, const char *text, int64_t limit)
{
    for (char *end; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        int64_t first = strtoll(text, &end, 10);
        int64_t last = *end == '-' ? strtoll(end + 1, &end, 10) : first;
        if (first <= last && first < limit)
            index_set_add(set, first, MIN(last, limit - 1));
    }
}

bool index_set_contains(const struct index_set *set, int64_t index)
{
    size_t place = find(set, index);
    return place < set->count && set->ranges[place].first <= index;
}

int64_t index_set_size(const struct index_set *set)
{
    int64_t size = 0;
    for (size_t place = 0; place < set->count; place++)
        size += set->ranges[place].last - set->ranges[place].first + 1;
    return size;
}

char *index_set_format(const struct index_set *set)
{
    struct buffer text = {0};
    for (size_t place = 0; place < set->count; place++) {
        const struct index_range *range = &set->ranges[place];
        buffer_format(&text, "%s%" PRId64, place ? "," : "", range->first);
        if (range->last > range->first)
            buffer_format(&text, "-%" PRId64, range->last);
    }
    return text.bytes;
}
