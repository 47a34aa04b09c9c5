/* What keeps the pods of one pod set from sharing a node with others: their host ports, and their
 * required anti-affinity by host name. NULL stands for nothing, which is what most sets have.
 *
 * A value owns all that it points to. Copies share its JSON, so replace that rather than edit it.
 */
#pragma once

#include "common/model/host_ports.h"

#define LABEL_NAMESPACE_NAME "kubernetes.io/metadata.name"

enum {
    SEPARATION_SET_LIMIT = 32
};

struct separation {
    /* A bit for each of its own job's pod sets, in their order, with whose pods it may not share a
     * node. Its own may be among them. If one set has another's bit, the other has its bit too. */
    uint32_t pod_sets;

    /* The rest is about other jobs, and never holds the job's name. */
    struct host_ports ports;
    /* Kubernetes' PodAffinityTerms, with only labelSelector, namespaces and namespaceSelector. The
     * last looks only at a namespace's name. These three are NULL unless a set of the job has a
     * term that could select another job's pods. */
    json_t *terms;
    json_t *labels;
    char *namespace;
};

/* For one that is not on the heap. */
void separation_release(struct separation *separation);
/* These take NULL. */
void separation_destroy(struct separation *separation);
struct separation *separation_copy(const struct separation *separation);
/* A new reference. Each gives NULL for NULL, and the second makes what it can of anything. */
json_t *separation_encode(const struct separation *separation);
struct separation *separation_decode(const json_t *encoded);
/* The encoded form of what bears on other jobs, as text to free(); NULL if nothing does. */
char *separation_key(const struct separation *separation);

/* Whether a term of `separation` selects a pod of this namespace with these labels. */
bool separation_repels(const struct separation *separation, const char *namespace,
                       const json_t *labels);

static inline uint32_t separation_bit(size_t pod_set)
{
    return pod_set < SEPARATION_SET_LIMIT ? (uint32_t)1 << pod_set : 0;
}
