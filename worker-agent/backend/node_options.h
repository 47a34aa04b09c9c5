/* The comma-separated lists with which a user describes a node. `text` may be NULL. Errors name
 * the flag and quote the item at fault. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* The items, trimmed and without the empty ones, as an array of strings. New reference. */
json_t *node_options_split(const char *text);

/* "cpu=64,memory=512Gi", set in `amounts`. */
int node_options_resources(const char *text, json_t *amounts, struct error *error);
/* "key=value", set in `labels`. */
int node_options_labels(const char *text, json_t *labels, struct error *error);
/* "key=value:Effect" or "key:Effect", appended to `taints`. */
int node_options_taints(const char *text, json_t *taints, struct error *error);
