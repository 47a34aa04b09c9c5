/* Which kinds are jobs. adapter.h declares the functions that other folders use. */
#pragma once

#include "adapters/adapter.h"

/* Checks a JobKind, and that no other job kind has its names. `old` may be NULL. */
int registry_validate_definition(json_t *definition, const json_t *old, struct findings *findings,
                                 struct error *error);
