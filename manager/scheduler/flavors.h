/* The ways in which a queue's flavors can be given to a shape. An assignment picks one flavor for
 * each pod set and resource group that it draws on. They are numbered in order of preference. */
#pragma once

#include "manager/scheduler/model.h"

struct group_choice {
    size_t pod_set;
    const struct resource_group *group;
    ARRAY(const struct group_flavor *) options;
    const struct group_flavor *chosen;
};

struct flavors {
    const struct scheduler_shape *shape;
    ARRAY(struct group_choice) choices;
    size_t assignments; /* 0 if some pod set can use no flavor */
    bool tied;          /* too many to try, so pod sets go through a group's flavors together */

    /* Of the selected assignment. */
    charge_list charges;
    struct confinement *confinements; /* see flavors_confinements() */
    bool confined;
};

/* The shape must have no problem. */
void flavors_init(struct flavors *flavors, const struct scheduler_shape *shape);
void flavors_release(struct flavors *flavors);

void flavors_select(struct flavors *flavors, size_t assignment, int64_t size);
/* One for each pod set. */
const struct confinement *flavors_confinements(struct flavors *flavors);
/* Adds "flavors", "nodeSelector" and "tolerations" to a pod set of a placement. */
void flavors_describe(const struct flavors *flavors, size_t pod_set, json_t *placed);

/* Why a pod set may not use a flavor, for the caller to free; or NULL. */
char *flavors_objection(const struct pod_set *set, const json_t *flavor);
