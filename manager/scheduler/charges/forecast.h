/* Where an attempt's pods are expected. It starts as the placement says, and follows the pods that
 * are bound, so that while one is being replaced its node is not given away. */
#pragma once

#include "common/model/dismissal.h"
#include "common/model/placement.h"
#include "common/model/pod_counts.h"
#include "manager/scheduler/nodes/packing.h"

struct forecast;

struct forecast *forecast_create(const struct placement *placement);
void forecast_destroy(struct forecast *forecast);

/* From the next forecast_follow(), it expects no more pods than the placement is charged for. */
void forecast_set_limits(struct forecast *forecast, const struct placement *placement);
/* The room to hold: for the bound pods where they are, and for the rest as forecast, at the peak of
 * the job's stages. */
holding_list forecast_follow(struct forecast *forecast, struct capacity *cluster,
                             const struct pod_group *groups, size_t count);
/* Of a set's expected pods, as of that call. */
int64_t forecast_count_bound(const struct forecast *forecast, size_t pod_set);

/* Numbers a set's pods, so that a shrink ends the last. The order must be of the pods that were
 * last followed, and its nodes are copied. False if that is no change. Without an order, the last
 * are those that are not bound, and before them those on the nodes that it got most lately. */
bool forecast_set_order(struct forecast *forecast, size_t pod_set, struct dismissal_order order);
void forecast_forget_orders(struct forecast *forecast);
/* Both are about `count` of a set's pods, from number `first`. The second adds their room to
 * `freed`, or if their dismissal would not free it to `kept`, which may be NULL. */
int64_t forecast_count_keeping_quota(const struct forecast *forecast, size_t pod_set, int64_t first,
                                     int64_t count);
void forecast_hold_some(const struct forecast *forecast, size_t pod_set, int64_t first,
                        int64_t count, struct capacity *cluster, holding_list *freed,
                        holding_list *kept);
/* Expects pods on these spots too, and adds their room. */
void forecast_extend(struct forecast *forecast, const spot_list *spots, struct capacity *cluster,
                     holding_list *holdings);
/* Where it expects the pods that some others of its own may not join. The caller frees the list. */
spot_list forecast_separated_spots(const struct forecast *forecast, const struct capacity *cluster);
/* Replaces the nodes of the placement's pod sets. */
void forecast_describe(const struct forecast *forecast, struct placement *placement);
