/* The room that one attempt or claim takes on a cluster's nodes. Start from {0}. A node keeps its
 * slot for as long as it is held. */
#pragma once

#include "manager/scheduler/nodes/capacity.h"
#include "manager/scheduler/support/array.h"

struct holding {
    tally amount;
    union {
        struct column *column;
        struct occupant *occupant; /* then the amount is a number of pods */
    };
    uint32_t slot;
    bool has_occupant;
    uint8_t first_stage; /* both are 0 but between holdings_set_stages() and holdings_reduce() */
    uint8_t last_stage;
};

typedef ARRAY(struct holding) holding_list;

/* The slot of a node that need not be known yet. Add a holding on it at once. */
uint32_t holdings_find_slot(struct capacity *cluster, const char *node);
/* These only change the list, which must not be taken at the time. */
void holdings_add(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                  const char *resource, tally amount);
/* Adds one for the same thing on the same node, unless the amount is 0. */
void holdings_add_like(holding_list *holdings, struct capacity *cluster, struct holding like,
                       tally amount);
/* Pods that keep some others off their node. `key` is from separation_key(), and may be NULL. */
void holdings_add_occupant(holding_list *holdings, struct capacity *cluster, uint32_t slot,
                           const char *key, int64_t pods);
/* Adds those of `other`, or with a negative sign takes them away, and reduces the list. */
void holdings_merge(holding_list *holdings, struct capacity *cluster, const holding_list *other,
                    int sign);
/* Says in which stages those from `first` on are needed. STAGE_LIMIT itself may be one. */
void holdings_set_stages(holding_list *holdings, size_t first, struct stage_span stages);
/* Leaves one holding for each node and resource: the most that is needed in any one stage. */
void holdings_reduce(holding_list *holdings, struct capacity *cluster);
void holdings_release(holding_list *holdings, struct capacity *cluster);

/* Says until when an attempt will have them, which steers other jobs to or from their nodes. */
void holdings_expect_end(const holding_list *holdings, struct capacity *cluster, int64_t end);

/* Takes their room in one view. A negative sign gives it back. */
void holdings_take(const holding_list *holdings, struct capacity *cluster, enum room_view view,
                   int sign);
/* For holdings that are not taken: whether their nodes are usable, have that room, and have no pod
 * that clashes with theirs. */
bool holdings_fit(const holding_list *holdings, const struct capacity *cluster,
                  enum room_view view);
bool holdings_equal(const holding_list *left, const holding_list *right);
/* What there is of its resource on its node. An occupant always has just what it needs. */
tally holdings_room(const struct holding *holding, enum room_view view);

/* The rest is for lists that are reduced, but `other` need not be. */
/* How much of a resource is not free now, for holdings that are not taken. */
tally holdings_shortfall(const holding_list *holdings, const char *resource);
bool holdings_are_within(const holding_list *holdings, const holding_list *larger);
/* Whether the two have a node in common. They must be of one cluster. */
bool holdings_meet(const holding_list *holdings, const holding_list *other);
