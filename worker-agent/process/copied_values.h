/* Variables from the ConfigMaps and Secrets that came with a job: `copies`, as in its run order.
 * What is missing and not optional is ERROR_NOT_FOUND. No error quotes a value. */
#pragma once

#include "common/document/tree.h"

/* Sets the variable that an `env` entry takes from a configMapKeyRef or secretKeyRef. */
int copied_values_add_one(const json_t *copies, const json_t *entry, json_t *variables,
                          struct error *error);
/* Sets those of an `envFrom` entry. */
int copied_values_add_all(const json_t *copies, const json_t *entry, json_t *variables,
                          struct error *error);
