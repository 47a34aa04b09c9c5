/* The room that one attempt or claim takes on a cluster's nodes. Start from {0}. A node keeps its
 * slot for as long as it is held. */
#pragma once

#include "manager/scheduler/nodes/capacity.h"
#include "manager/scheduler/support/array.h"

struct holding {
    tally amount;
    struct column *column;
    uint32_t slot;
    uint8_t first_stage; /* both are 0 but between holdings_set_stages() and holdings_reduce() */
    uint8_t last_stage;
};

typedef ARRAY(struct holding) holding_list;

/* The slot of a node that need not be known yet. Add a holding on it at once. */
uint32_t holdings_find_slot(struct capacity *cluster, const char *node);
/* These only change the list, which must not be taken at the time. */
void holdings_add(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                  const char *resource, tally amount);
/* Adds those of `other`, or with a negative sign takes them away, and reduces the list. */
void holdings_merge(holding_list *holdings, struct capacity *cluster, const holding_list *other,
                    int sign);
/* Says in which stages those from `first` on are needed. STAGE_LIMIT itself may be one. */
void holdings_set_stages(holding_list *holdings, size_t first, struct stage_span stages);
/* Leaves one holding for each node and resource: the most that is needed in any one stage. */
void holdings_reduce(holding_list *holdings, struct capacity *cluster);
void holdings_release(holding_list *holdings, struct capacity *cluster);

/* Takes their room in one view. A negative sign gives it back. */
void holdings_take(const holding_list *holdings, struct capacity *cluster, enum room_view view,
                   int sign);
/* For holdings that are not taken: whether their nodes are usable and have that room. */
bool holdings_fit(const holding_list *holdings, const struct capacity *cluster,
                  enum room_view view);
bool holdings_equal(const holding_list *left, const holding_list *right);
