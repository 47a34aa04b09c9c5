/* Kinds that are not jobs, but that jobs are made from. They are stored like any other object.
 *
 *   TrainingRuntime, ClusterTrainingRuntime   reach adapters in `related`
 *   JobDefaults                               for submit_apply_defaults(), and in `related`
 *   JobKind                                   for adapter_register() */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/fields.h"

struct auxiliary_kind {
    struct adapter_kind kind;
    bool namespaced;
    /* Checks and tidies the spec, as adapter_validate() does. `old` is NULL on creation. */
    int (*validate)(json_t *object, const json_t *old, struct findings *findings,
                    struct error *error);
};

/* NULL past the last. */
const struct auxiliary_kind *auxiliary_kind_at(size_t index);
/* NULL if the object is of another kind. */
const struct auxiliary_kind *auxiliary_kind_of(const json_t *object);
