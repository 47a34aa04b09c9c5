/* Carries out the scheduler's decisions. */
#pragma once

#include "manager/dispatch/record.h"

/* Makes a bounded number of decisions. Returns 1 if there may be more to make at once. */
int placement_decide(struct dispatch *dispatch, struct error *error);

/* Gives a waiting job an attempt, which the scheduler is already counting as `handle`. If no mirror
 * can be made, the handle is removed and the job waits with the reason. */
struct placement {
    const char *id;
    int64_t number;
    json_t *body;
    struct scheduler_attempt *handle;
    bool adopted; /* the mirror exists, so no order to create it may be given */
};
int placement_begin(struct dispatch *dispatch, struct record *record,
                    const struct placement *placement, struct error *error);
