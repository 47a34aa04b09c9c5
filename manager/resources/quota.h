/* The resourceGroups and fairSharing that ClusterQueues and Cohorts have in common. */
#pragma once

#include "common/kube/fields.h"

extern const struct field quota_group_fields[];
extern const struct field quota_fair_sharing_fields[];

/* The rules across the groups of a spec that has passed its table. `parent_field` is the member of
 * the spec that names the cohort to borrow from and lend to. */
int quota_check(const json_t *spec, const char *parent_field, struct error *error);

/* Column writers for a whole object: "cpu=8,memory=1Gi" summed over flavors, the same with usage as
 * in "cpu=2/8", and the usage alone. */
void quota_write_nominal(struct buffer *text, const json_t *object);
void quota_write_usage_of_nominal(struct buffer *text, const json_t *object);
void quota_write_usage(struct buffer *text, const json_t *object);
