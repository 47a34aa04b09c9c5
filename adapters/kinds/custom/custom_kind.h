/* A job kind that a JobKind object describes. The adapter's `details` is that object. */
#pragma once

#include "adapters/kind.h"

/* Checks a JobKind in itself. The registry checks that its kind is not taken. */
int custom_kind_validate(json_t *definition, const json_t *old, struct findings *findings,
                         struct error *error);

/* Sets all of `adapter` but its `kind`. It borrows from `definition`. */
void custom_kind_define(struct adapter *adapter, const json_t *definition);

extern const struct adapter_operations custom_kind_operations;
