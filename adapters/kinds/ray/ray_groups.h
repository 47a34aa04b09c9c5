/* The sizes of a Ray cluster's worker groups. Private to this folder. */
#pragma once

#include "adapters/kind.h"

/* Gives the pod set, whose holder is a group of this cluster's spec, its counts. */
void ray_groups_size(const json_t *cluster, struct pod_set *set);
/* True if the autoscaler could resize the group, but Ferry cannot let it. */
bool ray_groups_is_pinned(const json_t *cluster, const json_t *group);

/* Leaves the autoscaler nothing to change. */
void ray_groups_fix_size(json_t *group, int64_t replicas);
/* Keeps the set's group within its count, in a mirror. */
void ray_groups_bound(const struct pod_set *set);

/* Sets the most pods that the autoscaler may make. */
void ray_groups_set_ceiling(json_t *group, int64_t ceiling);
/* For `sort_for_dismissal`. */
void ray_groups_sort_for_dismissal(const struct pod_status **pods, size_t count);
/* Names for deletion those of the set's pods that lie above a ceiling. While autoscaling is on,
 * KubeRay deletes no others. */
void ray_groups_dismiss(const struct pod_set *set, int64_t ceiling, const struct pod_list *pods);
