/* What a manager that runs for years must do now and then: keep its certificate and
 * admin.kubeconfig current, and its records of changes and of usage short. */
#pragma once

#include "manager/auth/serving.h"
#include "manager/http/server.h"
#include "manager/manager.h"

struct upkeep;

/* All of these must outlive it, but for `data_folder`, which is copied. */
struct upkeep_parts {
    struct event_base *loop;
    struct store *store;
    struct http_server *server;
    struct attach *attach; /* may be NULL */
    const char *url;
    const char *data_folder;
    int64_t keep_audit;
    int64_t keep_usage; /* 0 for ever */
};

/* Takes over the contents of `serving`, which is what the server was started with. */
struct upkeep *upkeep_start(const struct upkeep_parts *parts, struct serving *serving);
/* Accepts NULL. */
void upkeep_stop(struct upkeep *upkeep);

/* See admin_write_kubeconfig(). Takes a `struct upkeep *`. */
int upkeep_write_admin(void *context, struct error *error);
/* Appends findings on the certificates; see common/model/checkup.h. Takes a `struct upkeep *`. */
void upkeep_check_up(void *context, json_t *findings);
