/* What the manager learns of an attempt from its cluster, or from the cluster's silence. */
#pragma once

#include "manager/jobs/jobs.h"

/* What a report says of the mirror. */
enum mirror_state reports_read_mirror(const struct attempt_report *report);

/* Applies a report on an open attempt, and may take over the report's pods. */
int reports_apply(struct jobs *jobs, struct attempt *attempt, struct attempt_report *report,
                  struct error *error);
/* True if the report that has this digest would change nothing, so that it need not be sent. */
bool reports_is_known(const struct attempt *attempt, const char *digest);

/* Takes a charged attempt to be gone with its cluster, so that its job may run elsewhere. */
int reports_write_off(struct jobs *jobs, struct attempt *attempt, const char *why,
                      struct error *error);
/* `since` is the date of the lost cluster's last word, or CLOCK_NEVER once it is back. */
int reports_set_stale(struct jobs *jobs, struct attempt *attempt, int64_t since,
                      struct error *error);
