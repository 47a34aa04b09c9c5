/* How many logs may be sent at once. Logs get at most half of the files that the process may open,
 * so that reports, orders and jobs never lack any. A namespace gets at most four fifths of what the
 * others leave, so that it cannot shut them out. All the agents in a process share these limits. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

struct log_share;

/* Takes room for one log, or returns NULL with ERROR_THROTTLED. */
struct log_share *log_share_take(const char *namespace, bool follows, struct error *error);
/* Accepts NULL. */
void log_share_give_back(struct log_share *share);
