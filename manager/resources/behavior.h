/* What a row of the resource table is made of. Private to this folder. */
#pragma once

#include "common/kube/fields.h"
#include "manager/resources/columns.h"
#include "manager/resources/resource.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fills in a row's key, group and plural from two string literals. */
#define IN_GROUP(group_name, plural_name)                                                          \
    .key = plural_name "." group_name, .group = (group_name), .plural = (plural_name)
#define IN_CORE_GROUP(plural_name)                                                                 \
    .key = (plural_name), .group = "", .plural = (plural_name), .versions = NAMES("v1"),           \
    .built_in = true
#define IN_KUEUE_GROUP(plural_name)                                                                \
    IN_GROUP("kueue.x-k8s.io", plural_name), .versions = NAMES("v1beta2", "v1beta1")
#define IN_FERRY_GROUP(plural_name) IN_GROUP("ferry.dev", plural_name), .versions = NAMES("v1")

/* The steps of admission, in order. Any may be left out. */
struct resource_behavior {
    /* Rewrites an unchecked object of the older version as the stored one. */
    int (*upgrade)(json_t *object, const json_t *old, struct findings *findings,
                   struct error *error);
    /* The top-level fields other than apiVersion, kind, metadata and status. */
    const struct field *fields;
    /* Defaults, and rules that span fields or compare with the stored object. */
    int (*admit)(json_t *object, const json_t *old, struct findings *findings, struct error *error);
    /* See resource_admit_history(). */
    void (*admit_history)(const struct resource *resource, json_t *object, const json_t *upstream);

    void (*downgrade)(json_t *object);
    const struct column *columns;
};

/* The rows that do not come from adapters. The files named *_kind*.c define them. */
extern const struct resource namespace_resource;
extern const struct resource event_resource;
extern const struct resource limit_range_resource;
extern const struct resource priority_class_resource;
extern const struct resource config_map_resource;
extern const struct resource secret_resource;
extern const struct resource cluster_queue_resource;
extern const struct resource cohort_resource;
extern const struct resource local_queue_resource;
extern const struct resource resource_flavor_resource;
extern const struct resource topology_resource;
extern const struct resource workload_priority_class_resource;
extern const struct resource admission_check_resource;
extern const struct resource multikueue_config_resource;
extern const struct resource multikueue_cluster_resource;
extern const struct resource worker_cluster_resource;
extern const struct resource cluster_set_resource;
extern const struct resource reservation_resource;
extern const struct resource pod_resource;
extern const struct resource workload_resource;
