/* What replicas show one another, all derived from their secret. Private to this folder. */
#pragma once

#include "common/base/crypto.h"

/* The name in the certificate. It is never looked up. */
#define PEER_HOST "replica.ferry.invalid"

struct peer_credentials {
    char *certificate; /* PEM, signed by its own key, and valid at any date */
    char *key;
    char proof[CRYPTO_SHA256_SIZE];
};

/* The same secret gives the same bytes, and none of them gives away the secret. */
void peer_credentials_derive(const char *secret, struct peer_credentials *credentials);
void peer_credentials_release(struct peer_credentials *credentials);
