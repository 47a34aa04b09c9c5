/* Answers the requests of the dashboard's page, most of them with what the manager says. */
#pragma once

#include "common/kube/kube_client.h"

struct evhttp_request;

/* Passes the request to the manager and streams its answer back, or fails and leaves the request
 * alone if it is not of a sort that the page makes. A relay ends with the page's connection. */
int dashboard_relay_start(struct kube_client *manager, struct evhttp_request *request,
                          struct error *error);

/* Each answers and frees the request. An error is sent as a Kubernetes Status. */
void dashboard_reply(struct evhttp_request *request, int code, const char *type, const char *text);
void dashboard_reply_error(struct evhttp_request *request, const struct error *error);
