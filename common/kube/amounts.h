/* Amounts of several resources, held as Kubernetes holds them: {"cpu": "500m", "memory": "1Gi"}.
 *
 * Any quantity is read, and those written are canonical strings. A NULL map is empty. */
#pragma once

#include "common/kube/quantity.h"

/* In the resource's unit (see quantity.h); 0 if the map lacks it. */
int64_t amounts_get(const json_t *amounts, const char *resource);
void amounts_set(json_t *amounts, const char *resource, int64_t amount);

/* total += amounts * times. If a sum does not fit it becomes INT64_MAX, and the result is false. */
bool amounts_add(json_t *total, const json_t *amounts, int64_t times);
/* total -= amounts, stopping at zero. Resources that `total` lacks stay absent. */
void amounts_subtract(json_t *total, const json_t *amounts);

/* The first resource of which `needed` has more than `available`, or NULL if all of it fits. */
const char *amounts_shortage(const json_t *needed, const json_t *available);

/* What a scheduler sets aside for a pod with this spec: containers, sidecars, init containers,
 * pod-level resources and overhead, with limits standing in for missing requests. Zero amounts are
 * left out. New reference, or NULL if a quantity is malformed or a sum does not fit. */
json_t *amounts_of_pod(const json_t *pod_spec, struct error *error);

/* "cpu=2, memory=4Gi", sorted by name, for the caller to free(). */
char *amounts_describe(const json_t *amounts);
