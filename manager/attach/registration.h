/* How the cluster's API server reaches the webhook, and which requests it sends there. */
#pragma once

#include "manager/attach/upstream.h"
#include "manager/http/server.h"

/* Beside LABEL_MANAGED, it takes a new job past the review. Only the manager's own then gets in. */
#define LABEL_PROBE "ferry.dev/probe"

struct registration;

/* `url` and `service` are as in struct attach_options, and both may be NULL. */
struct registration *registration_create(const char *url, const char *service, struct error *error);
/* Accepts NULL. */
void registration_destroy(struct registration *registration);

/* The path holds a secret, since the API server sends no token. */
void registration_set_secret(struct registration *registration, const char *secret);
/* The manager's own URL, which is used if no address was given. */
void registration_set_fallback(struct registration *registration, const char *url);
/* The PEM that signs the manager's certificate, or NULL for a public one. */
void registration_set_authority(struct registration *registration, const char *authority);

/* The host of the address that was given, or NULL. */
const char *registration_host(const struct registration *registration);
/* The URL or the Service's host, without the secret. */
const char *registration_address(const struct registration *registration);
bool registration_is_path(const struct registration *registration, const char *path);

/* The step of a JSON patch without which the cluster refuses a job. `review` has passed
 * registration_is_path(). New reference. */
json_t *registration_proof(const struct http_request *review);
/* Refuses the request and returns true if it is the cluster's call about a job that lacks that. */
bool registration_serve_guard(struct http_request *request);

/* The `webhooks` of Ferry's MutatingWebhookConfiguration. New reference. */
json_t *registration_webhooks(const struct registration *registration,
                              const struct upstream *upstream);
