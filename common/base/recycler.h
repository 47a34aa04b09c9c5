/* malloc() and free() for JSON trees, which come and go as hundreds of small blocks at a time. That
 * is more than the C library keeps at hand, so this keeps a bounded number itself. */
#pragma once

#include <stddef.h>

/* Never NULL, so jansson's constructors fail only on bad arguments. free() may release the block.
 */
void *recycler_allocate(size_t size);
/* Takes any block from malloc(). */
void recycler_free(void *block);
