/* RayCluster, and RayJob, which embeds one. */
#pragma once

#include "adapters/kind.h"

extern const struct adapter ray_cluster_adapter, ray_job_adapter;
