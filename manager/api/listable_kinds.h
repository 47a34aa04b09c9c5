/* The kinds of job that a caller may list. A route that shows jobs of many kinds keeps to these,
 * and so grants nothing of its own. */
#pragma once

#include "manager/api/call.h"

/* As a call_handler. `keys` is an array of the kinds' keys, which is borrowed and not empty. */
typedef int listable_kinds_handler(const struct call *call, json_t *keys, struct error *error);

/* As a call_handler. It refuses a caller who may list none, and otherwise goes on with `handler`,
 * once an attached cluster has been asked about its user. */
int listable_kinds_serve(const struct call *call, listable_kinds_handler *handler,
                         struct error *error);
