/* A simulated pod's log, which has one line for its start and one for its exit. These are
 * backend.h's log operations. */
#pragma once

#include "common/base/map.h"
#include "worker-agent/backend/backend.h"

struct event_base;

/* `attempts` holds each `struct simulated_attempt` by its ID, and must outlive the log. */
struct backend_log *simulated_log_open(struct event_base *loop, const struct map *attempts,
                                       const struct order *order, struct backend_log_reader reader,
                                       struct error *error);
void simulated_log_resume(struct backend_log *log);
void simulated_log_close(struct backend_log *log);
