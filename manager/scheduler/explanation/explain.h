/* Why a job waits, in the form that scheduler.h gives. The answer comes from the same search that
 * places jobs, run when asked for. Each json_t is a new reference. */
#pragma once

#include "manager/scheduler/fit/search.h"
#include "manager/scheduler/order/lines.h"

struct explain_context {
    const struct search_grounds *grounds;
    struct lines *lines;
    int64_t paused_through;
    int64_t now;
};

/* The subject's routing may have a problem. */
json_t *explain_subject(const struct explain_context *context,
                        const struct search_subject *subject);
json_t *explain_gate(const char *reason);
/* The summary if the verdict would be "Never", for the caller to free; or NULL. */
char *explain_hopelessness(const struct explain_context *context,
                           const struct search_subject *subject);
