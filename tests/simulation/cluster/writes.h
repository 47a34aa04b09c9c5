/* A model API server's verbs on one object. Each answers the request, now or later. */
#pragma once

#include "manager/http/server.h"
#include "tests/simulation/cluster/storage.h"

/* It must last for the run. */
struct target {
    struct storage *storage;
    struct http_request *request;
    const char *plural;
    const char *namespace; /* NULL if the path has none */
    const char *name;      /* NULL for a creation */
    bool is_status;
    const json_t *base; /* what an update was worked out from */
};

void writes_create(struct target *target);
void writes_update(struct target *target); /* PUT or PATCH */
void writes_delete(struct target *target);

/* The stored object, or NULL once the request has been answered with 404. */
const json_t *writes_find(const struct target *target);
void writes_refuse(const struct target *target, int code, const char *reason, const char *message);
