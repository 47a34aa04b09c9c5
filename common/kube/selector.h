/* Choosing objects and nodes the way Kubernetes does. Selectors are plain JSON, and a returned
 * json_t is a new reference. Matching expects a selector that was parsed or validated here. */
#pragma once

#include "common/document/tree.h"

/* Turns "a=b,c in (d,e),!f,g>1" into a LabelSelector. NULL or blank text selects everything. The
 * error is ERROR_BAD_REQUEST. */
json_t *selector_parse(const char *text, struct error *error);
/* Checks a LabelSelector (matchLabels and matchExpressions) found at `path`. NULL is valid. */
int selector_validate(const json_t *selector, const char *path, struct error *error);
/* A missing or null selector matches nothing, and {} everything. `labels` may be NULL. */
bool selector_matches(const json_t *selector, const json_t *labels);
/* True if `labels` has every member of `wanted`, as for a pod's nodeSelector. */
bool selector_has_labels(const json_t *wanted, const json_t *labels);

/* The nodeSelectorTerms of a node affinity, of which one must match. NULL matches any node. */
int selector_validate_node_terms(const json_t *terms, const char *path, struct error *error);
bool selector_matches_node(const json_t *terms, const char *node_name, const json_t *labels);

/* Arrays of core/v1 Taints and Tolerations. NULL is valid. */
int selector_validate_taints(const json_t *taints, const char *path, struct error *error);
int selector_validate_tolerations(const json_t *tolerations, const char *path, struct error *error);
/* Whether the taint lets in a pod with these tolerations. */
bool selector_tolerates(const json_t *tolerations, const json_t *taint);
/* The first taint that keeps a pod with these tolerations away (borrowed), or NULL. */
const json_t *selector_untolerated_taint(const json_t *taints, const json_t *tolerations);

/* Turns "metadata.name=a,status.phase!=b" into
 *
 *   [{"path": "metadata.name", "operator": "=", "value": "a"}, {.., "operator": "!=", ..}]
 *
 * The caller decides which paths it supports. The error is ERROR_BAD_REQUEST. */
json_t *selector_parse_fields(const char *text, struct error *error);
/* A missing field equals ""; numbers and booleans compare as they are written. NULL matches all. */
bool selector_matches_fields(const json_t *fields, const json_t *object);
