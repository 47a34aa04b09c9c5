/* The nodes that have room for a pod, from which the best is taken first. Private to this folder.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "manager/scheduler/support/array.h"

/* Lower is better, member by member. */
struct node_score {
    uint32_t drawbacks;
    int64_t extension; /* how much longer the job would keep it from being wholly free */
    double slack;      /* how many such pods it has room for */
    uint32_t slot;
};

/* Add to it, then order it once, then take from it. */
typedef ARRAY(struct node_score) shortlist;

void shortlist_order(shortlist *nodes);
/* It must not be empty. Until this call, the best is the first item. */
uint32_t shortlist_take(shortlist *nodes);
