/* The room that one attempt or claim takes on a cluster's nodes. Start from {0}. A node keeps its
 * slot for as long as it is held. */
#pragma once

#include "manager/scheduler/nodes/capacity.h"
#include "manager/scheduler/support/array.h"

struct holding {
    tally amount;
    struct column *column;
    uint32_t slot;
};

typedef ARRAY(struct holding) holding_list;

/* The slot of a node that need not be known yet. Add a holding on it at once. */
uint32_t holdings_find_slot(struct capacity *cluster, const char *node);
/* These two only change the list, which must not be taken at the time. */
void holdings_add(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                  const char *resource, tally amount);
void holdings_release(holding_list *holdings, struct capacity *cluster);

/* Takes their room in one view. A negative sign gives it back. */
void holdings_take(const holding_list *holdings, struct capacity *cluster, enum room_view view,
                   int sign);
/* For holdings that are not taken: whether their nodes are usable and have that room. */
bool holdings_fit(const holding_list *holdings, const struct capacity *cluster,
                  enum room_view view);
bool holdings_equal(const holding_list *left, const holding_list *right);
