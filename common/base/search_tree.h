/* Red-black trees whose links lie inside the items. No call's cost grows faster than the logarithm
 * of the size, and a walk can stop and later go on from a key. See tree(3bsd) for the macros. */
#pragma once

#include <bsd/sys/tree.h>

/* Defines the functions behind the RB_ macros for one type of tree, private to the file. */
#define SEARCH_TREE_FUNCTIONS(name, type, link, compare)                                           \
    __attribute__((unused)) static void name##_free_from(struct type *item,                        \
                                                         void (*free_item)(void *item))            \
    {                                                                                              \
        if (!item)                                                                                 \
            return;                                                                                \
        name##_free_from(RB_LEFT(item, link), free_item);                                          \
        name##_free_from(RB_RIGHT(item, link), free_item);                                         \
        free_item(item);                                                                           \
    }                                                                                              \
    RB_GENERATE_INTERNAL(name, type, link, compare, __attribute__((unused)) static) /* NOLINT */

/* Frees every item, after which the tree must not be used. */
#define SEARCH_TREE_DESTROY(name, tree, free_item) name##_free_from(RB_ROOT(tree), free_item)
