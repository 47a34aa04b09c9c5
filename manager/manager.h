/* The manager: its parts, put together on one event loop.
 *
 *   front.h        the HTTPS server, for the whole process
 *   workings.h     all that runs on an open store
 *   stand_alone.h  a manager with no cluster, which is little more than those two
 *   replica.h      an attached manager; membership.h is its start, and leadership.h one term */
#pragma once

#include "common/base/error.h"
#include "manager/attach/attachment.h"
#include "manager/objects/objects.h"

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
    int64_t request_rate;             /* a second, for each token; 0 for no limit */
    struct attachment_options attach; /* used if it names a kubeconfig */
    /* For an attached manager; either may be NULL. Without the first it is to have no peers. */
    const char *replica_url;
    const char *replica_namespace;
    bool is_offline; /* serve an attached manager's data for reading, with no cluster */

    void *context;
    /* Optional. The manager has left, or has failed, and is to be stopped once this has returned.
     */
    void (*ended)(void *context);
};

/* Returns once it is listening and has written DATA_FOLDER/admin.kubeconfig. With a `replica_url`
 * it returns before the election, and writes that file once it leads or has reached its leader. An
 * attached manager runs the loop meanwhile. */
struct manager *manager_start(struct event_base *loop, const struct manager_options *options,
                              struct error *error);
/* Hands over to another replica, or releases the Lease, while the loop runs on. Then it calls
 * `ended`, which for a manager with no cluster is before it returns. */
void manager_leave(struct manager *manager);
/* At any time. Commits what is pending. Jobs keep running. Accepts NULL. */
void manager_stop(struct manager *manager);

/* Why it has ended without being asked to, or NULL. */
const struct error *manager_failure(const struct manager *manager);

/* https://HOST:PORT */
const char *manager_url(const struct manager *manager);
