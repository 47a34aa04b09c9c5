/* What an API server requires of a batch Job. */
#pragma once

#include "common/document/tree.h"

/* The `causes` of a 422, as a new reference. Empty if all is well. `before` may be NULL. */
json_t *validation_check_job(const json_t *before, const json_t *job);

bool validation_has_condition(const json_t *object, const char *type);
bool validation_is_job(const char *plural);
/* "Succeeded", "Failed" or NULL, by the status of a job of any kind. */
const char *validation_outcome(const json_t *job);
/* The same, also while a Job still waits for its pods to end. */
const char *validation_decided_outcome(const json_t *job);
