/* What users are told of holdups. docs/api.md describes the members. */
#pragma once

#include "manager/jobs/holdups.h"

/* The attempt's holdup, with what it is still charged. A new reference, or NULL if it has none. */
json_t *holdup_view_describe(struct jobs *jobs, const struct attempt_row *attempt);
/* The same with the names of its job, as an item of the list. `*item` is NULL if it has none. */
int holdup_view_make_item(struct jobs *jobs, const struct attempt_row *attempt, json_t **item,
                          struct error *error);

/* A job that waits. */
struct holdup_waiter {
    const struct shape *shape;
    const char *namespace;
    bool sees_all; /* whoever asks may know of the jobs in other namespaces */
};

/* Adds to its explanation (see scheduler_explain_job()) a detail for each of a few charges that are
 * on their way out, in its queue or on its clusters, and hold something that it asks for. */
int holdup_view_explain_wait(struct jobs *jobs, const struct holdup_waiter *waiter, json_t *why,
                             struct error *error);
