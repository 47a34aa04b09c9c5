/* What "ferry doctor" reports, which the manager and the command gather in one array of
 *
 *   {"topic": "queues", "level": "ok" | "warning" | "fault", "message": "..", "fix": ".."} */
#pragma once

#include "common/base/clock.h"
#include "common/document/tree.h"

#define CHECKUP_CONNECTION "connection"
#define CHECKUP_CERTIFICATES "certificates"
#define CHECKUP_ATTACHMENT "attachment"
#define CHECKUP_CLUSTERS "clusters"
#define CHECKUP_QUEUES "queues"

/* How long before it expires a certificate or token draws a warning. */
#define CHECKUP_NOTICE (30 * CLOCK_DAY)

enum checkup_level {
    CHECKUP_OK,
    CHECKUP_WARNING, /* jobs run, but not everywhere or not for long */
    CHECKUP_FAULT,   /* some jobs cannot run */
};

const char *checkup_level_name(enum checkup_level level);

/* Appends a finding, and returns it, borrowed, for checkup_fix(). */
json_t *checkup_add(json_t *findings, const char *topic, enum checkup_level level,
                    const char *format, ...) PRINTF_LIKE(4, 5);
/* Says what to do about it, which all but CHECKUP_OK need. */
void checkup_fix(json_t *finding, const char *format, ...) PRINTF_LIKE(2, 3);
