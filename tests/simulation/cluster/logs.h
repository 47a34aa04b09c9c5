/* A model API server's answer to a request for a pod's log. */
#pragma once

#include "manager/http/server.h"
#include "tests/simulation/cluster/kubelets.h"

/* A log holds only its last line, as if it had just been rotated, and following it adds none. */
void logs_serve(struct kubelets *kubelets, struct http_request *request, const json_t *pod);
