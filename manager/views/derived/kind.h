/* What Pods and Workloads each provide. */
#pragma once

#include "common/model/pod_status.h"
#include "manager/views/derived/basis.h"

/* All that one object is built from. */
struct source {
    struct basis *basis;
    char *name;
    struct pod_status *pod; /* NULL for a Workload */
    const char *why;        /* a waiting job's explanation, if that has been worked out */
};

/* About how much memory a source's pod takes. Accepts NULL. */
size_t source_pod_bytes(const struct pod_status *pod);

enum derived_kind_number {
    DERIVED_PODS,
    DERIVED_WORKLOADS,
    DERIVED_KINDS
};

/* A returned json_t is a new reference. */
struct derived_kind {
    enum derived_kind_number number;
    /* Fills in the sources of the job's objects, and says how many. There is room for one more than
     * there are `pods`. The names are the caller's to free, and the rest is borrowed. */
    size_t (*list)(struct basis *basis, const struct pod_list *pods, struct source *sources);
    /* For two sources of one name: whether their objects have the same UID; and, if so, whether
     * they are sure to be equal. */
    bool (*is_same_object)(const struct source *left, const struct source *right);
    bool (*is_unchanged)(const struct source *left, const struct source *right);
    json_t *(*build)(const struct source *source);
    /* Only the labels and the fields that a selector can ask about, which is far cheaper. */
    json_t *(*outline)(const struct source *source);
    /* The names of the jobs that an object of this name could belong to, likeliest first. */
    json_t *(*guess_jobs)(const char *name);
};

extern const struct derived_kind derived_pod_kind;
extern const struct derived_kind derived_workload_kind;

const struct derived_kind *derived_kind_of(const struct resource *resource);
