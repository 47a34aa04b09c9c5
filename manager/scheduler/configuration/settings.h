/* The configuration objects, as they were last set. Each is known by its name, and a LocalQueue by
 * "namespace/name". What is returned is valid until that object is next set or removed. */
#pragma once

#include "common/base/map.h"
#include "common/document/tree.h"

enum object_kind {
    KIND_NAMESPACE,
    KIND_PRIORITY_CLASS,
    KIND_WORKLOAD_PRIORITY_CLASS,
    KIND_FLAVOR,
    KIND_COHORT,
    KIND_CLUSTER_QUEUE,
    KIND_LOCAL_QUEUE,
    KIND_WORKER_CLUSTER,
    KIND_CLUSTER_SET,
    KIND_ADMISSION_CHECK,
    KIND_MULTIKUEUE_CONFIG,
    KIND_MULTIKUEUE_CLUSTER,
    KIND_RESERVATION,
    KIND_COUNT
};

struct settings;

struct settings *settings_create(void);
void settings_destroy(struct settings *settings);

const char *settings_kind_name(enum object_kind kind);
/* KIND_COUNT for a kind that does not bear on scheduling. */
enum object_kind settings_kind_of(const json_t *object);
/* For the caller to free. */
char *settings_key_of(enum object_kind kind, const json_t *object);

/* A NULL `object` removes. False if that changes nothing that the scheduler reads. */
bool settings_put(struct settings *settings, enum object_kind kind, const char *key,
                  const json_t *object);
/* NULL if there is none. */
const json_t *settings_get(const struct settings *settings, enum object_kind kind, const char *key);
/* Of json_t, by key. */
const struct map *settings_all(const struct settings *settings, enum object_kind kind);

struct priority_class {
    enum object_kind kind;
    const char *name; /* NULL for the default */
};

/* The one that counts, of the two that a job may name. */
struct priority_class settings_choose_class(const char *workload_class, const char *pod_class);
/* The PriorityClass with `globalDefault`, or NULL. */
const json_t *settings_default_class(struct settings *settings);
/* False if the class does not exist, and then it gives the default priority. */
bool settings_priority(struct settings *settings, struct priority_class class, int32_t *priority);
