/* Keeps a kube_client's token and client certificate fresh. */
#pragma once

#include "common/kube/http_client.h"
#include "common/kube/kubeconfig.h"

struct kube_credentials;

enum {
    KUBE_CREDENTIALS_PENDING = 1
};

/* `config` and `http` must outlive it; it gives `http` the client certificate. `settled` is called
 * when a pending credential has come, or has failed to. */
struct kube_credentials *
kube_credentials_create(struct event_base *loop, struct kubeconfig *config,
                        struct http_client *http,
                        void (*settled)(void *context, const struct error *failure), void *context);
void kube_credentials_destroy(struct kube_credentials *credentials);

/* Returns 0 when a request can be sent, KUBE_CREDENTIALS_PENDING, or -1. */
int kube_credentials_prepare(struct kube_credentials *credentials, struct error *error);
/* NULL if there is none. */
const char *kube_credentials_token(const struct kube_credentials *credentials);
/* Goes up whenever the credential is replaced. */
uint64_t kube_credentials_generation(const struct kube_credentials *credentials);

/* The server refused the credential of this generation. True if there may be a better one. */
bool kube_credentials_refused(struct kube_credentials *credentials, uint64_t generation);
