#include "common/base/recycler.h"

#include <malloc.h>
#include <stdlib.h>

#include "common/base/memory.h"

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

/* An array and not a list through the blocks, so that taking one never waits for its memory. */
static _Thread_local struct shelf {
    int count;
    void *blocks[MOST_KEPT + 1];
} shelves[CLASSES];

void *recycler_allocate(size_t size)
{
    size_t class = size <= SMALLEST ? 0 : (size - SMALLEST - 1) / STEP + 1;
    if (class >= CLASSES || shelves[class].count == 0)
        return memory_require(malloc(size));
    return shelves[class].blocks[--shelves[class].count];
}

void recycler_free(void *block)
{
    size_t size = malloc_usable_size(block);
    size_t class = size < SMALLEST ? CLASSES : (size - SMALLEST) / STEP;
    if (class >= CLASSES || shelves[class].count >= MOST_KEPT)
        free(block);
    else
        shelves[class].blocks[shelves[class].count++] = block;
}
