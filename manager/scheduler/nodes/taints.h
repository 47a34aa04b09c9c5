/* The taints and tolerations that Kubernetes adds by itself. */
#pragma once

#include "manager/scheduler/shapes/gang.h"

/* What the admission plugin ExtendedResourceToleration gives the set's pods: a toleration of the
 * NoSchedule taint that is named after each extended resource that they ask for. New reference. */
json_t *taints_implied_tolerations(const struct pod_set *set);
/* One of those, or NULL if the resource is not an extended one. */
json_t *taints_implied_toleration(const char *resource);

enum taints_hindrance {
    TAINTS_NONE,
    TAINTS_PASSING, /* only by the marks of a node's condition, which go when it recovers */
    TAINTS_LASTING
};

/* How far the taints keep away a pod that has these tolerations and Kubernetes's default ones. */
enum taints_hindrance taints_judge(const json_t *taints, const json_t *tolerations);
