/* What KubeRay adds to a cluster's pods, and makes for them. */
#pragma once

#include "adapters/kind.h"

/* KubeRay's own container that hands a job in, with the head's image. New reference. */
json_t *ray_submitter_container(const json_t *head_template);

void ray_add_to_pod(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                    json_t *template);
void ray_label_pods(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                    struct pod_labels *labels);
void ray_list_made_objects(const struct adapter *adapter, const json_t *cluster, const char *name,
                           struct references *references);
