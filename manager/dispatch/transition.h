/* The one way in which a job or an attempt changes: step the lifecycle, store the result, bring the
 * scheduler and the origin into line, and give the order that follows. */
#pragma once

#include "manager/dispatch/record.h"

struct transition {
    struct lifecycle_event event; /* `now` is filled in */
    bool denied;                  /* a refusal came from a webhook or an admission policy */
    const char *reason;           /* of a report; both may be NULL */
    const char *message;
    const char *payload; /* EVENT_PLACE: the JSON object whose members the run order carries */
};

int transition_apply(struct dispatch *dispatch, struct record *record,
                     const struct transition *transition, struct error *error);
/* Loads the record first. `id` may be that of a charge which the transition frees. */
int transition_apply_to_attempt(struct dispatch *dispatch, const char *id,
                                const struct transition *transition, struct error *error);

/* Sends the attempt's standing order. A NULL `payload` is read from the store if it is needed. */
int transition_send_order(struct dispatch *dispatch, const struct attempt_row *attempt,
                          const char *payload, struct error *error);
/* The members that every order about an attempt has. New reference. */
json_t *transition_order_head(const struct attempt_row *attempt, const char *type);
