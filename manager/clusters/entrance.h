/* Whether agents may open sessions just now. Its public functions are declared in clusters.h.
 * Private to this folder. */
#pragma once

#include "manager/clusters/clusters.h"

struct entrance;

struct entrance *entrance_create(void);
/* Turns away those that wait. */
void entrance_destroy(struct entrance *entrance);

/* While it is closed: takes over the request for a session, and has it wait or turns it away. */
void entrance_stop(struct entrance *entrance, const char *cluster, struct http_request *request);
/* Turns away the cluster's request if one waits; or with NULL, every one. */
void entrance_turn_away(struct entrance *entrance, const char *cluster, const char *why);
