/* The way in which settings from elsewhere edit a job's pods: TrainJob's overrides, a
 * WorkerCluster's `spec.overrides`, a namespace's defaults and the flags of `ferry submit`.
 * Overrides are a list, applied in order by strategic merge:
 *
 *   [{"podSets": ["worker"],                  optional; without it, all of them
 *     "template": {"metadata": .., "spec": ..},   part of a pod template
 *     "imageRegistry": "registry.example.com/mirror"}]   replaces the registry of every image
 *
 * A container named "*" stands for each one in its list. A container that the pod lacks is added
 * only if it has an image. */
#pragma once

#include "common/kube/fields.h"

struct pod_set;
struct pod_sets;

enum override_mode {
    /* Tolerations add up, and a variable or volume takes the place of the one with its name. */
    OVERRIDE_ADD,
    /* The same, but whatever the template already has stays as it is. "*" is the main container. */
    OVERRIDE_FILL,
    /* Plain strategic merge, in which a list of tolerations replaces the template's. */
    OVERRIDE_MERGE,
};

/* Edits the set's template in place. `overrides` may be NULL. */
int overrides_apply(const struct pod_set *set, const json_t *overrides, enum override_mode mode,
                    struct error *error);

/* Fills the gaps of each set from each JobDefaults among `objects`. */
int overrides_apply_defaults(const struct pod_sets *sets, const json_t *objects,
                             struct error *error);

/* Refuses an object whose `spec.overrides`, which have passed override_fields, cannot be merged
 * into a pod, as when a port lacks its containerPort. If `old` has the same ones they pass, so that
 * a cluster that was stored with them can still be cordoned. */
int overrides_check_mergeable(const json_t *object, const json_t *old, struct error *error);

/* The `members` of one entry. */
extern const struct field override_fields[];
/* The `check` for an entry that is applied after the job has been charged, as a cluster's are: it
 * may not set resources. */
int overrides_check_free_of_charge(json_t *override, const char *path, struct findings *findings,
                                   struct error *error);
