#include "common/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

void *memory_require(void *allocated)
{
    if (!allocated) {
        fputs("ferry: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *memory_allocate(size_t size)
{
    return memory_allocate_array(1, size);
}

void *memory_allocate_array(size_t count, size_t size)
{
    return memory_require(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return memory_require(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *memory_reserve(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t doubled = *capacity * 2;
    *capacity = needed > doubled ? needed : doubled;
    return memory_resize(items, *capacity, size);
}

void memory_free_variable(void *variable)
{
    free(*(void **)variable);
}

void *memory_take_variable(void *variable)
{
    void *value = *(void **)variable;
    *(void **)variable = NULL;
    return value;
}
