/* A model API server's calls to the mutating webhooks that a write matches. */
#pragma once

#include "manager/http/server.h"
#include "tests/simulation/cluster/storage.h"

/* `object` is borrowed, and is NULL if the write was denied or the webhook could not be reached. */
typedef void admission_callback(void *context, json_t *object);

/* Calls back once, perhaps before it returns. `before` is NULL for a creation. The model has one
 * configuration, takes no namespace to have labels, and knows only the matchConditions that Ferry
 * writes. */
void admission_review(struct storage *storage, const struct http_request *request,
                      const char *plural, const json_t *before, json_t *object,
                      admission_callback *callback, void *context);
