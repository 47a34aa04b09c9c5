/* The statuses of RayCluster and RayJob. */
#pragma once

#include "adapters/adapter.h"

struct adapter_observation ray_observe_cluster(const struct adapter *adapter, const json_t *status);
void ray_translate_cluster(const struct adapter *adapter, const json_t *origin,
                           const struct adapter_view *view, json_t *status);
struct adapter_observation ray_observe_job(const struct adapter *adapter, const json_t *status);
void ray_translate_job(const struct adapter *adapter, const json_t *origin,
                       const struct adapter_view *view, json_t *status);
