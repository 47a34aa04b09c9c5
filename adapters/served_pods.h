/* What the manager needs in order to show a job's pods, of which workers report little but the
 * names. A returned json_t is a new reference. */
#pragma once

#include "adapters/adapter.h"

/* The job's pod sets: [{"name", "count", "minCount", "template"}]. `related` is as for
 * adapter_demand(). Empty if the job does not agree with it. The templates may be the job's own, so
 * copy one before editing it. */
json_t *served_pods_templates(const struct adapter *adapter, const json_t *job,
                              const json_t *related);

/* Adds the well-known labels that the kind's operator gives this pod. */
void served_pods_label(const struct adapter *adapter, const json_t *job, const char *pod_set,
                       const char *pod, json_t *labels);
/* False if the job's name alone shows that none of its pods has all these labels. */
bool served_pods_may_have(const struct adapter *adapter, const char *job, const json_t *labels);
/* Those of the labels that bear on that, for any kind; NULL if none does. */
json_t *served_pods_name_labels(const json_t *labels);

/* The job with the selector that an API server would have generated for it, if its kind has one.
 * `kubectl logs job/NAME` needs that. `job` is left as it is. */
json_t *served_pods_add_selector(const struct adapter *adapter, json_t *job);
/* Takes that selector out of a job, which need not be valid, that a client has sent back. */
void served_pods_drop_selector(const struct adapter *adapter, json_t *job);
