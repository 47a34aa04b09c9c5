/* The certificate that the manager serves: its own, or one that it was given. */
#pragma once

#include "common/base/crypto.h"
#include "common/base/error.h"
#include "common/kube/certificate.h"

struct serving_options {
    const char *data_folder;
    const char *listen; /* HOST:PORT */
    /* A certificate and key to use in place of its own, and the CA that clients should trust for
     * them (NULL for the system's). */
    const char *certificate_file;
    const char *key_file;
    const char *authority_file;
    const char *const *extra_names; /* NULL-terminated, or NULL */
    int64_t lifetime;               /* of its own certificate; 0 for two years */
};

/* Start from `SCOPED(serving_release) struct serving serving = {0};`. */
struct serving {
    char *certificate_file;
    char *key_file;
    char *authority; /* PEM, or NULL if clients should use the system's CAs */
    int64_t starts_at;
    int64_t expires_at;
    char *host; /* how a client on this machine names the manager */

    /* For serving_refresh(). The first three are set only if the certificate is its own. */
    char *folder;
    json_t *hosts;
    int64_t lifetime;
    char *authority_file;
    int64_t check_at;                /* monotonic */
    char loaded[CRYPTO_SHA256_SIZE]; /* digests of the files: as served, and as last read */
    char latest[CRYPTO_SHA256_SIZE];
};

/* Without a given certificate, keeps a CA and a serving certificate in DATA_FOLDER/tls. The CA
 * lasts; the certificate is issued again when its names change, when half its life is over, and
 * when the date is in doubt. */
int serving_prepare(const struct serving_options *options, struct serving *serving,
                    struct error *error);
void serving_release(struct serving *serving);

/* A new CA, such as serving_prepare() makes for a folder that has none. */
int serving_create_authority(struct certificate *authority, struct error *error);

/* Call every few seconds. Renews its own certificate when that is due, or looks for a change in the
 * given files, `authority` included. Returns 1 if there is a sound new certificate to serve, and
 * does so until serving_mark_loaded(). After a failure the present one should stay in use. */
int serving_refresh(struct serving *serving, struct error *error);
void serving_mark_loaded(struct serving *serving);

/* https://HOST:PORT, for the caller to free(). */
char *serving_url(const struct serving *serving, int port);
