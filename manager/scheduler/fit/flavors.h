/* The ways in which a queue's flavors can be given to a gang. An assignment picks one flavor for
 * each pod set and resource group that it draws on. They are numbered in order of preference. */
#pragma once

#include "common/model/placement.h"
#include "manager/scheduler/configuration/queue_rules.h"
#include "manager/scheduler/nodes/suitability.h"
#include "manager/scheduler/quota/charge_list.h"

struct flavors;

/* Whether the queue has a flavor that the set may use for each of its resources. */
bool flavors_can_serve(const struct queue_rules *rules, const struct pod_set *set);

/* Borrows all. The queue must have no problem. */
struct flavors *flavors_create(const struct gang *gang, const struct queue_rules *rules,
                               const struct wariness *wariness, int64_t *work);
void flavors_destroy(struct flavors *flavors);

/* 0 if some pod set can use no flavor. */
size_t flavors_count_assignments(const struct flavors *flavors);
/* Appends a sentence for each flavor that such a pod set cannot use. */
void flavors_list_objections(const struct flavors *flavors, json_t *sentences);

void flavors_select(struct flavors *flavors, size_t assignment, int64_t size);

/* The rest is of the selected assignment. The list stays at one address. */
const charge_list *flavors_charges(const struct flavors *flavors);
/* It makes one choice for each pod set and resource group. */
size_t flavors_count_choices(const struct flavors *flavors);
bool flavors_choice_uses(const struct flavors *flavors, size_t choice, const struct quota *quota);
/* One for each pod set. */
struct suitability *const *flavors_suitabilities(struct flavors *flavors);
/* After a change to the wariness. */
void flavors_forget_suitabilities(struct flavors *flavors);
/* Sets the flavors, node selector and tolerations of one pod set of a placement. */
void flavors_describe(const struct flavors *flavors, size_t pod_set,
                      struct pod_set_placement *placed);
