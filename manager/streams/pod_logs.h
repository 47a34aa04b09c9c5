/* Finds where a pod's log is to be had. */
#pragma once

#include "manager/jobs/jobs.h"
#include "manager/streams/log_address.h"

struct pod_log_query {
    const struct resource *resource; /* the job's, with `namespace` and `name` */
    const char *namespace;
    const char *name;
    int64_t attempt;       /* its number; negative for the last */
    const char *pod;       /* NULL for the first */
    const char *container; /* NULL for the main one, or in a kept tail the one that failed */
    bool previous;         /* from before the container's last restart */
};

/* Start from {0}. It is on the worker, or has a tail, or both. */
struct pod_log_source {
    struct log_address address;
    bool is_on_worker; /* its mirror has not been removed */
    char *tail;        /* see log_tail.h */
};

int pod_logs_find(struct jobs *jobs, const struct pod_log_query *query,
                  struct pod_log_source *source, struct error *error);
void pod_log_source_release(struct pod_log_source *source);
