#include "common/base/sorting.h"

#include <stdlib.h>

static int compare_numbers(const void *left, const void *right)
{
    int64_t first = *(const int64_t *)left;
    int64_t second = *(const int64_t *)right;
    return (first > second) - (first < second);
}

void sorting_order_numbers(int64_t *numbers, size_t count)
{
    if (count)
        qsort(numbers, count, sizeof *numbers, compare_numbers);
}
