/* Serves the order `log` from a container's log file. */
#pragma once

#include "common/base/map.h"
#include "worker-agent/backend/backend.h"

struct event_base;

/* `attempts` holds each `struct local_attempt` by its ID, and must outlive the stream. */
struct backend_log *log_stream_open(struct event_base *loop, const struct map *attempts,
                                    const struct order *order, struct backend_log_reader reader,
                                    struct error *error);
void log_stream_resume(struct backend_log *log);
void log_stream_close(struct backend_log *log);
