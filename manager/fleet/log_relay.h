/* Brings a pod's log from its cluster's agent, one part at a time. */
#pragma once

#include "manager/fleet/fleet.h"

struct log_relay;

/* Neither callback is called from within a log_relay function. */
struct log_relay_reader {
    void *context;
    /* Takes a part, which may be empty. False holds the next back until log_relay_resume(). */
    bool (*write)(void *context, const char *bytes, size_t length);
    /* `failure` is NULL at the end of the log. The relay has been freed. The kind is
     * ERROR_NOT_FOUND if the worker could not read the log, and ERROR_UNAVAILABLE if its agent has
     * gone. */
    void (*end)(void *context, const struct error *failure);
};

/* Adds `log` to a log order and sends it. */
struct log_relay *log_relay_open(struct fleet *fleet, const char *cluster, json_t *order,
                                 struct log_relay_reader reader, struct error *error);
void log_relay_resume(struct log_relay *relay);
/* Tells the agent to stop, and frees the relay with no further callback. Accepts NULL. */
void log_relay_close(struct log_relay *relay);
