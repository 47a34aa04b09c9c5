/* A model API server's lists and watches. */
#pragma once

#include "manager/http/server.h"
#include "tests/simulation/cluster/storage.h"

struct watches;

struct watches *watches_create(struct storage *storage);
void watches_destroy(struct watches *watches);

/* A list comes in one page, as a server may choose. */
void watches_serve(struct watches *watches, struct http_request *request, const char *api_version,
                   const char *kind, const char *plural);

/* Forgets the history so far. A watch that resumes from within it is told that it has expired. */
void watches_compact(struct watches *watches);
/* Holds back the events of one resource, or with NULL of all, as a watch cache that has fallen
 * behind does. */
void watches_lag(struct watches *watches, const char *plural, int64_t duration);
