/* Nodes are of no use to a queue whose cohort has lent its quota out. Private to this folder. */
#pragma once

#include "manager/scheduler/reservations/choice.h"

/* Works out `reservation->quota`: as much as its nodes have, flavor by flavor, out of the nominal
 * quotas of its queues in the order in which they are named. False if that is no change. */
bool kept_quota_review(const struct choice_grounds *grounds, struct reservation *reservation);
