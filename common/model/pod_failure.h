/* The first failure among an attempt's pods. The rest of a gang fails because of it, and its pod is
 * often deleted or replaced, so both the agent and the manager remember it as they see pods. */
#pragma once

#include "common/model/pod_status.h"

/* From the least to the most telling. */
enum pod_failure_kind {
    POD_FAILURE_NONE,
    POD_FAILURE_TOLD_TO_END, /* which may well be the result of another's failure */
    POD_FAILURE_NODE,        /* its node is in trouble, and the pod may yet recover */
    POD_FAILURE_FAULT,       /* a container failed, or the cluster ended the pod */
};

/* Start from {0}. Texts are cut to fit, and "" when not known. */
struct pod_failure {
    enum pod_failure_kind kind;
    char pod[254], node[254], container[64];
    char reason[64], message[512];
    int64_t exit_code;   /* 0 if there is none */
    int64_t at;          /* by the worker's clock; 0 if not known */
    bool infrastructure; /* its node or its cluster is to blame, and not its program */
};

bool pod_failure_equal(const struct pod_failure *left, const struct pod_failure *right);

/* What the pod's node or cluster has done to it: a lost node, an eviction, or a failure on a device
 * that is unhealthy. POD_FAILURE_NONE if nothing. */
struct pod_failure pod_failure_of_infrastructure(const struct pod_status *pod);

/* Takes in a pod, or NULL. */
void pod_failure_note(struct pod_failure *first, const struct pod_status *pod);
/* Keeps whichever of the two is the first real failure. */
void pod_failure_merge(struct pod_failure *first, const struct pod_failure *other);

/* As `firstFailure` in the agent protocol. A new reference, or NULL for POD_FAILURE_NONE. */
json_t *pod_failure_encode(const struct pod_failure *failure);
/* What is not a failure, such as NULL, gives POD_FAILURE_NONE. */
struct pod_failure pod_failure_decode(const json_t *encoded);

/* "pod a on node b exited with code 1", for the caller to free(). */
char *pod_failure_describe(const struct pod_failure *failure);
