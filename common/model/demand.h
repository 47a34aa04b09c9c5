/* What a job asks of a cluster, whatever its kind.
 *
 * A value owns all that it points to, and starts from {0}. A text that is not set is NULL.
 * Selectors and tolerations are Kubernetes' own documents, and so stay JSON. Copies and encoded
 * forms share them, so replace one rather than edit it. */
#pragma once

#include "common/document/tree.h"

/* In the resource's unit; see quantity.h. */
struct resource_amount {
    char *resource;
    int64_t amount;
};

/* Each resource appears once. */
struct requests {
    struct resource_amount *items;
    size_t count;
};

void requests_release(struct requests *requests);
struct requests requests_copy(const struct requests *requests);
bool requests_equal(const struct requests *left, const struct requests *right);
/* 0 if the resource is not among them. */
int64_t requests_amount(const struct requests *requests, const char *resource);
/* As a Kubernetes ResourceList, such as {"cpu": "500m"}. The first gives a new reference. */
json_t *requests_encode(const struct requests *requests);
struct requests requests_decode(const json_t *encoded);

struct separation; /* see separation.h */

struct topology_request {
    char *level; /* a node label; NULL for no request */
    bool required;
};

enum {
    STAGE_LIMIT = 64
};

/* The stages of its job in which a pod set may have pods, from 0. Sets whose spans do not meet
 * never run at once, so a job is charged and fitted for its fullest stage, resource by resource. */
struct stage_span {
    int32_t first;
    int32_t last;
};

static inline bool stage_spans_meet(struct stage_span left, struct stage_span right)
{
    return left.first <= right.last && right.first <= left.last;
}

/* Both forms of a pod set have it as the member `stages`, which is left out for {0}. */
void stage_span_put(json_t *pod_set, struct stage_span span);
struct stage_span stage_span_read(const json_t *pod_set);

struct pod_set_demand {
    char *name;
    int64_t count;
    int64_t minimum_count;
    int64_t shrink_limit; /* above the minimum: the fewest that an elastic job may get; or 0 */
    int64_t growth_limit; /* the most that it may have once it runs; 0 if it cannot be resized */
    struct requests requests; /* of one pod */
    json_t *node_selector;
    json_t *tolerations;
    json_t *node_selector_terms; /* the required node affinity */
    char *runtime_class;
    struct topology_request topology;
    char *pod_priority_class; /* where it is not the job's; "" for none */
    bool never_preempts;      /* its pods displace none of a worker's own */
    bool evicts_nobody;       /* its own preemptionPolicy is Never */
    bool starts_later;        /* its pods are made only once others are ready or done */
    bool scales_itself; /* its count is a ceiling, under which its own autoscaler makes pods */
    struct stage_span stages;
    struct separation *separation;
};

/* Sums over all pods are known to fit in 64 bits. */
struct demand {
    struct pod_set_demand *pod_sets;
    size_t pod_set_count;
    struct topology_request topology; /* for all pod sets together */
    bool elastic; /* it may be shrunk towards the minimum; otherwise it is charged in full */
    char *priority_class; /* the PriorityClass that the spec names */
    bool has_active_deadline;
    int64_t active_deadline_seconds;
};

void demand_release(struct demand *demand);
struct demand demand_copy(const struct demand *demand);
/* The form in which it is stored and served. The first gives a new reference. */
json_t *demand_encode(const struct demand *demand);
struct demand demand_decode(const json_t *encoded);
