/* Errors in the form that Kubernetes clients read. */
#pragma once

#include "common/document/tree.h"

/* A failure Status, with `details.causes` if the error blames a field. New reference. */
json_t *http_status(const struct error *error);
