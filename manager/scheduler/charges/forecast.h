/* Where an attempt's pods are expected. It starts as the placement says, and follows the pods that
 * are bound, so that while one is being replaced its node is not given away. */
#pragma once

#include "common/model/placement.h"
#include "common/model/pod_counts.h"
#include "manager/scheduler/nodes/holdings.h"

struct forecast;

struct forecast *forecast_create(const struct placement *placement);
void forecast_destroy(struct forecast *forecast);

/* The room to hold: for the bound pods where they are, and for the rest as forecast. */
holding_list forecast_follow(struct forecast *forecast, struct capacity *cluster,
                             const struct pod_group *groups, size_t count);
