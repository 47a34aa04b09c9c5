/* The labels that a pod set's pods will have on a worker, as far as can be told beforehand. */
#pragma once

#include "adapters/pod_sets.h"

struct adapter;

/* No label has this value, so no selector names it. */
#define POD_LABEL_UNKNOWN "?"

enum pod_label_scope {
    POD_LABEL_COMMON,  /* other jobs' pods may have the same value */
    POD_LABEL_OWN,     /* all of the set's pods have one value, which no other job's have */
    POD_LABEL_VARYING, /* the set's pods differ in it */
};

struct pod_labels {
    json_t *values;
    json_t *scopes; /* of the keys that are not common */
};

/* The template's, the operator's and Ferry's. */
struct pod_labels pod_labels_foresee(const struct adapter *adapter, const json_t *job,
                                     const struct pod_set *set);
void pod_labels_release(struct pod_labels *labels);

void pod_labels_put(struct pod_labels *labels, enum pod_label_scope scope, const char *key,
                    const char *value);
void pod_labels_put_varying(struct pod_labels *labels, const char *key);
enum pod_label_scope pod_labels_scope(const struct pod_labels *labels, const char *key);
