#include "common/recycler.h"

#include <malloc.h>
#include <stdlib.h>

#include "common/memory.h"

/* A sanitizer must see each block being freed. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(SANITIZED)
#define MOST_KEPT 0
#else
#define MOST_KEPT 2048
#endif

/* Blocks of class n hold at least SMALLEST + n * STEP bytes. */
enum {
    SMALLEST = 24,
    STEP = 16,
    CLASSES = 12
};

static _Thread_local struct shelf {
    void **first; /* each block starts with the address of the next */
    int count;
} shelves[CLASSES];

void *recycler_allocate(size_t size)
{
    size_t class = size <= SMALLEST ? 0 : (size - SMALLEST - 1) / STEP + 1;
    if (class >= CLASSES || !shelves[class].first)
        return memory_require(malloc(size));
    void **block = shelves[class].first;
    shelves[class].first = *block;
    shelves[class].count--;
    return block;
}

void recycler_free(void *block)
{
    size_t size = malloc_usable_size(block);
    size_t class = size < SMALLEST ? CLASSES : (size - SMALLEST) / STEP;
    if (class >= CLASSES || shelves[class].count >= MOST_KEPT) {
        free(block);
        return;
    }
    *(void **)block = shelves[class].first;
    shelves[class].first = block;
    shelves[class].count++;
}
