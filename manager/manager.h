/* The manager: its parts, put together on one event loop. */
#pragma once

#include "common/base/error.h"
#include "manager/attach/attach.h"

struct event_base;
struct manager;

#define MANAGER_DEFAULT_LISTEN "127.0.0.1:7443"
#define MANAGER_DEFAULT_REQUEST_RATE 20000

struct manager_options {
    const char *data_folder;
    const char *listen; /* HOST:PORT; port 0 takes a free one */
    /* A certificate and key to serve in place of its own, and the CA that clients should trust for
     * it (NULL for the system's). */
    const char *certificate_file;
    const char *key_file;
    const char *authority_file;
    const char *const
        *extra_names;           /* more hosts for its own certificate; NULL-terminated or NULL */
    long long keep_mirrors;     /* how long a finished mirror and its logs stay, in ms */
    struct retention retention; /* an attached cluster's jobs are not Ferry's to delete */
    long long keep_audit;       /* the same, for the record of changes */
    long long keep_usage;
    long long certificate_lifetime; /* of its own; 0 for the default */
    bool fair_sharing;
    int64_t request_rate;         /* a second, for each token; 0 for no limit */
    struct attach_options attach; /* used if it names a kubeconfig */
};

/* Returns once it is listening and has written DATA_FOLDER/admin.kubeconfig. */
struct manager *manager_start(struct event_base *loop, const struct manager_options *options,
                              struct error *error);
/* Commits what is pending. Jobs keep running. Accepts NULL. */
void manager_stop(struct manager *manager);

/* https://HOST:PORT */
const char *manager_url(const struct manager *manager);
