/* What a Node says of itself and of its devices. It does no I/O. */
#pragma once

#include "common/model/demand.h"

struct device_fault;

/* Start from zero. */
struct node_health {
    const char *problem; /* as a pod's `nodeProblem`, or NULL */
    bool is_retired;     /* deleted or out of service, which is the cluster's word that it is off */
    uint32_t mishaps;    /* how often more of its devices have turned unhealthy */

    /* Private. */
    bool is_known;
    char *condition;
    struct device_fault *faults;
    size_t fault_count;
};

/* `node` is NULL once the cluster has no such Node. True if its pods may now fare otherwise. */
bool node_health_update(struct node_health *health, const json_t *node);
void node_health_release(struct node_health *health);

bool node_health_asks_for_devices(const struct requests *requests);
/* The `deviceProblem` of a pod with these requests, or NULL. `mishaps` is the count when the pod
 * came, since it cannot have been given a device that was unhealthy by then. Borrowed. */
const char *node_health_device_problem(const struct node_health *health,
                                       const struct requests *requests, uint32_t mishaps);
