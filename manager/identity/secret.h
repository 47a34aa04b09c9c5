/* Reading and writing a Secret on the attached cluster. Private to this folder. */
#pragma once

#include "common/kube/kube_client.h"

/* Where one Secret is. It owns its texts. */
struct secret_address {
    const char *name;
    char *title; /* "the Secret NAMESPACE/NAME", for messages */
    char *collection_path;
    char *path;
};

/* `name` is borrowed. */
struct secret_address secret_address_of(const char *namespace, const char *name);
void secret_address_release(struct secret_address *address);

/* A Secret with no data, which has yet to be created. New reference. */
json_t *secret_create(const struct secret_address *address);
/* A copy of one value, for the caller to free(). NULL if it is missing or is not text. */
char *secret_get(const json_t *secret, const char *key);
void secret_set(json_t *secret, const char *key, const char *text);

/* The caller adds its callback. A write creates the Secret, or if `secret` has a resourceVersion,
 * replaces that version and no other. */
struct kube_request secret_read_request(const struct secret_address *address);
struct kube_request secret_write_request(const struct secret_address *address,
                                         const json_t *secret);
