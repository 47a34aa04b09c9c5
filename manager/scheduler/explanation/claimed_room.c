#include "manager/scheduler/explanation/claimed_room.h"

/* A claim's holdings are in order of their slots. */
static holding_list view_node(const holding_list *holdings, uint32_t slot)
{
    size_t first = 0;
    for (size_t limit = holdings->count; first < limit;) {
        size_t middle = (first + limit) / 2;
        if (holdings->items[middle].slot < slot)
            first = middle + 1;
        else
            limit = middle;
    }
    size_t end = first;
    while (end < holdings->count && holdings->items[end].slot == slot)
        end++;
    return (holding_list){.items = end > first ? &holdings->items[first] : NULL,
                          .count = end - first};
}

/* A NULL slot stands for all. */
static void take(const struct claims *claims, const struct capacity *cluster, const uint32_t *slot,
                 int sign)
{
    for (int preempting = 0; preempting <= 1; preempting++) {
        for (struct claim *claim = claims_first(claims, preempting); claim;
             claim = claim_next(claim)) {
            const struct booking *booking = claim_booking(claim);
            if (!booking->applied || (cluster && booking->cluster != cluster))
                continue;
            const holding_list part =
                slot ? view_node(&booking->holdings, *slot) : booking->holdings;
            holdings_take(&part, booking->cluster, ROOM_NOW, sign);
        }
    }
}

void claimed_room_take(const struct claims *claims, const struct capacity *cluster, int sign)
{
    take(claims, cluster, NULL, sign);
}

struct requests claimed_room_on_node(const struct claims *claims, const struct capacity *cluster,
                                     uint32_t slot)
{
    SCOPED(requests_release)
    struct requests unclaimed = capacity_node_room(cluster, slot, ROOM_NOW);
    take(claims, cluster, &slot, -1);
    struct requests idle = capacity_node_room(cluster, slot, ROOM_NOW);
    take(claims, cluster, &slot, 1);
    for (size_t i = 0; i < idle.count; i++)
        idle.items[i].amount -= unclaimed.items[i].amount;
    return idle;
}
