/* Tells whether an attempt's gang has formed, is forming or is stuck.
 *
 * It awaits a pod that has no node while that pod's set is short of its minimum, and any pod at all
 * until one is bound or the job runs. Pods that have not been made yet are no sign of trouble once
 * others run, since some kinds start their roles in turn. Nothing is awaited while the agent does
 * not tell of the pods. */
#pragma once

#include "common/base/map.h"
#include "manager/store/attempt_table.h"

/* Every pod set has had nodes for its minimum, but for those that start later, unless `all`. */
bool start_check_is_bound(const struct attempt_row *attempt, bool all);

/* The rest is for this folder. */

struct awaited_pods {
    struct map *names; /* NULL for none. The values are valid until the attempt's pods change. */
    bool any;
};

struct awaited_pods start_check_awaited(const struct attempt_row *attempt);
void start_check_release(struct awaited_pods *awaited);
/* True if it awaits something, and nothing that it awaited `before`. */
bool start_check_is_new_wait(const struct attempt_row *attempt, const struct awaited_pods *before);

/* True if the job runs and awaits nothing, so that its start is over whatever the counts say. */
bool start_check_is_settled(const struct attempt_row *attempt);

/* Why the attempt is stuck, in the worker's words where it has any, for the caller to free(). NULL
 * if it awaits nothing. */
char *start_check_explain(const struct attempt_row *attempt);
