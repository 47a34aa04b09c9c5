/* Finds where a pod's log is to be had. */
#pragma once

#include "manager/dispatch/dispatch.h"

struct pod_log_address {
    const struct resource *resource; /* the job's, with `namespace` and `name` */
    const char *namespace;
    const char *name;
    int64_t attempt;       /* its number; negative for the last */
    const char *pod;       /* NULL for the first */
    const char *container; /* NULL for the main one, or in a kept tail the one that failed */
    bool previous;         /* from before the container's last restart */
};

/* Start from {0}. At least one of `order` and `tail` is set. */
struct pod_log_source {
    char *cluster;
    json_t *order; /* a log order without its selection; NULL once the mirror has been removed */
    char *tail;    /* see log_tail.h */
};

int pod_logs_find(struct dispatch *dispatch, const struct pod_log_address *address,
                  struct pod_log_source *source, struct error *error);
void pod_log_source_release(struct pod_log_source *source);
