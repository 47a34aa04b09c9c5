/* The `overrides` of a WorkerCluster or JobDefaults: changes to the pod templates of jobs. */
#pragma once

#include "common/fields.h"

/* The members of one override, and of one environment variable. */
extern const struct field override_rules_fields[];
extern const struct field override_rules_variable_fields[];
