/* The one door through which the API changes objects. */
#pragma once

#include "manager/api/call.h"

/* Makes the write that the call asks for, with the dryRun and fieldValidation of its query and of
 * any DeleteOptions, and adds its warnings to the reply's headers. `name` and `object` are as in
 * struct write_request. Returns the resulting object in its stored version, as a new reference. */
json_t *submit_write(const struct call *call, enum write_verb verb, const char *name,
                     json_t *object, struct error *error);
