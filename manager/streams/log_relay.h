/* Brings a pod's log from its cluster's agent, one part at a time. */
#pragma once

#include "manager/clusters/clusters.h"

struct log_relays;
struct log_relay;

struct log_relays *log_relays_create(struct clusters *clusters);
/* Call it once every session has ended. Accepts NULL. */
void log_relays_destroy(struct log_relays *relays);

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

/* Orders the log, under an ID of its own making. */
struct log_relay *log_relay_open(struct log_relays *relays, const char *cluster,
                                 const struct order_subject *attempt, const struct log_request *log,
                                 struct log_relay_reader reader, struct error *error);
void log_relay_resume(struct log_relay *relay);
/* Tells the agent to stop, and frees the relay with no further callback. Accepts NULL. */
void log_relay_close(struct log_relay *relay);
