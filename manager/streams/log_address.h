/* The names by which an agent finds one container's log, kept apart from the attempt that they are
 * from. */
#pragma once

#include "manager/jobs/job.h"

/* It owns its texts. Start from {0}. */
struct log_address {
    char *cluster;
    struct order_subject attempt;
    char *pod;
    char *container; /* NULL leaves the choice to the agent */
};

struct log_address log_address_of(const struct attempt_row *attempt, const char *pod,
                                  const char *container);
void log_address_release(struct log_address *address);
