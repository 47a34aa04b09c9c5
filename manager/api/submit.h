/* The two doors through which the API changes objects: to the store, and to an attached cluster. */
#pragma once

#include "manager/api/call.h"

/* Makes the write that the call asks for, with the dryRun and fieldValidation of its query and of
 * any DeleteOptions, and adds its warnings to the reply's headers. `name` and `object` are as in
 * struct write_request. Returns the resulting object in its stored version, as a new reference. */
json_t *submit_write(const struct call *call, enum write_verb verb, const char *name,
                     json_t *object, struct error *error);

/* True if the objects that the call would change live in an attached cluster. */
bool submit_is_remote(const struct call *call);
/* Passes the call on to that cluster, with a body that has been parsed. On success the request will
 * be answered. */
int submit_remotely(const struct call *call, const char *content_type, json_t *body,
                    struct error *error);
