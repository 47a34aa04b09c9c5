/* Red-black trees whose links lie inside the items. No call's cost grows faster than the logarithm
 * of the size, and a walk can stop and later go on from a key. See tree(3bsd) for the macros. */
#pragma once

#include <bsd/sys/tree.h>

/* Defines the functions behind the RB_ macros for one type of tree, private to the file. */
#define SEARCH_TREE_FUNCTIONS(name, type, link, compare)                                           \
    RB_GENERATE_INTERNAL(name, type, link, compare, __attribute__((unused)) static) /* NOLINT */
