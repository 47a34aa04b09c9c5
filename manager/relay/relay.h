/* Gets each request to the leader, wherever that is: it is served here, or passed on and its answer
 * streamed back. While there is no leader to be reached it is parked, for a limited time.
 *
 * A request goes out again only if it surely was not served, or is safe to repeat. One that another
 * replica has relayed is served or turned back, and never passed on. */
#pragma once

#include "manager/relay/peers.h"

struct relay;

struct relay_options {
    struct event_base *loop;
    const struct peers *peers; /* borrowed */

    void *context;
    /* Serves a request here. Called only between relay_lead() and the next relay_follow(). */
    void (*serve)(void *context, struct http_request *request);
    /* True if the request bears the webhook's secret. Called in every role. */
    bool (*is_review)(void *context, const struct http_request *request);
};

/* It starts with no leader known. */
struct relay *relay_create(const struct relay_options *options);
/* Refuses what is parked and cuts what is in flight, so call it before the server is destroyed.
 * Accepts NULL. */
void relay_destroy(struct relay *relay);

/* For every request but health checks and those under PEERS_PREFIX. */
void relay_handle(struct relay *relay, struct http_request *request);

/* Neither of these two calls back from within, and repeating one changes nothing. When the leader
 * changes, what is in flight to the old one is cut or parked again. */

/* This replica can serve from now on. */
void relay_lead(struct relay *relay);
/* The replica at `url` leads in `epoch`, or with NULL none is known. It need not be serving yet. */
void relay_follow(struct relay *relay, const char *url, int64_t epoch);

/* Prepares a hand-over that fails no user's write. New writes are parked, while reads, reviews and
 * agents are still served. `done` is called from the loop, with the options' context, once the
 * writes under way are answered or a second has passed. relay_follow() ends this, with no call. */
void relay_wind_down(struct relay *relay, void (*done)(void *context));
