/* All that the scheduler must know of a waiting job but its age. Jobs of one shape are alike to it.
 *
 * A value owns all that it points to, and starts from {0}. A text that is not set is NULL. */
#pragma once

#include "common/model/demand.h"

/* An object that a job's pods use in their namespace. */
struct need {
    char *kind; /* ConfigMap, Secret, PersistentVolumeClaim or ServiceAccount, or a class */
    char *name;
    bool optional;          /* the pods start without it, or the job's operator makes it */
    bool copied;            /* the manager sends it with the job */
    char **exempt_clusters; /* whose overrides do away with the need */
    size_t exempt_cluster_count;
};

struct needs {
    struct need *items;
    size_t count;
};

void needs_release(struct needs *needs);
struct needs needs_copy(const struct needs *needs);
/* As the member `needs` of a shape. The first gives a new reference. */
json_t *needs_encode(const struct needs *needs);
struct needs needs_decode(const json_t *encoded);
/* NULL if there is none. */
const struct need *needs_find(const struct needs *needs, const char *kind, const char *name);

struct shape {
    struct demand demand;
    char *kind; /* such as "group/v1/Kind" */
    char *namespace;
    char *queue;                   /* the LocalQueue */
    char *workload_priority_class; /* outranks the demand's priority class */
    char *cluster_selector;
    struct needs needs;
};

void shape_release(struct shape *shape);
struct shape shape_copy(const struct shape *shape);
/* The form in which it is stored and served. The first gives a new reference. */
json_t *shape_encode(const struct shape *shape);
struct shape shape_decode(const json_t *encoded);
