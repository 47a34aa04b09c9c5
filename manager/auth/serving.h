/* The certificate that the manager serves: its own, or one that it was given. */
#pragma once

#include "common/error.h"

struct serving_options {
    const char *data_folder;
    const char *listen; /* HOST:PORT */
    /* A certificate and key to use in place of its own, and the CA that clients should trust for
     * them (NULL for the system's). */
    const char *certificate_file;
    const char *key_file;
    const char *authority_file;
    const char *const *extra_names; /* NULL-terminated, or NULL */
};

/* Start from `SCOPED(serving_release) struct serving serving = {0};`. */
struct serving {
    char *certificate_file;
    char *key_file;
    char *authority; /* PEM, or NULL if clients should use the system's CAs */
    char *host;      /* how a client on this machine names the manager */
};

/* Without a given certificate, keeps a CA and a serving certificate in DATA_FOLDER/tls. The CA
 * lasts; the certificate is issued again when its names change or it nears expiry. */
int serving_prepare(const struct serving_options *options, struct serving *serving,
                    struct error *error);
void serving_release(struct serving *serving);

/* https://HOST:PORT, for the caller to free(). */
char *serving_url(const struct serving *serving, int port);
