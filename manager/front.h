/* The manager's HTTPS server, with a certificate that is kept current. It answers the health checks
 * itself. It lasts as long as the process. */
#pragma once

#include "manager/http/server.h"
#include "manager/manager.h"

struct front;

struct front_options {
    struct event_base *loop;
    const struct manager_options *manager; /* only read by front_open() */
    const char *more_hosts[2];             /* for its own certificate; either may be NULL */

    void *context;
    void (*handle)(void *context, struct http_request *request);
    /* Why /readyz must fail, or NULL. The callback itself may be NULL. */
    const char *(*unreadiness)(void *context);
    /* front_authority() has changed. After a failure it is called again. */
    int (*authority_changed)(void *context, struct error *error);
};

/* It listens from now on, and takes requests when the loop runs. */
struct front *front_open(const struct front_options *options, struct error *error);
/* Every request but the open streams must have been answered. Accepts NULL. */
void front_close(struct front *front);

struct http_server *front_server(const struct front *front);
/* https://HOST:PORT */
const char *front_url(const struct front *front);
/* The PEM that signs its certificate, or NULL for a public one. */
const char *front_authority(const struct front *front);

/* Appends findings on the certificates; see common/model/checkup.h. */
void front_check_up(const struct front *front, json_t *findings);
