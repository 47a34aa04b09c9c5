/* Comparing manifests by what they mean. Operators, webhooks and SDKs decode an object into their
 * own types and send it back with quantities respelt, empty fields added or dropped, and defaults
 * written out. None of that is an edit. */
#pragma once

#include "adapters/adapter.h"

/* One spelling of `value`, which lies under `key` in a manifest (as a container lies under
 * "containers"): two values mean the same if these are equal. It is only for comparing. NULL if the
 * value says nothing; otherwise a new reference. */
json_t *comparison_normal_form(const char *key, const json_t *value);

/* True if the two jobs' specs mean the same to their kind's operator, leaving `suspend` aside.
 * Either may be NULL, or not valid. */
bool comparison_same_spec(const struct adapter *adapter, const json_t *job, const json_t *other);

/* For a kind's `write_defaults`: gives `object` each member of `defaults`, which is JSON text, that
 * it lacks, at any depth. `object` may be NULL. */
void comparison_fill(json_t *object, const char *defaults);
