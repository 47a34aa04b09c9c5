/* Where a Kubernetes-style server is, and how to prove who we are to it. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

struct kubeconfig_options {
    /* NULL for the files in $KUBECONFIG, merged as kubectl does, or else ~/.kube/config. */
    const char *path;
    const char *context; /* NULL for the current context */
    bool allow_insecure; /* accept insecure-skip-tls-verify, and plain http beyond loopback */
};

/* One context, resolved. A member that does not apply is NULL. */
struct kubeconfig {
    char *path;    /* with `context`, the options that load it again */
    char *context; /* NULL if it did not come from a file */

    char *server;
    char *namespace; /* the context's, or "default" */
    char *ca;        /* PEM */
    char *server_name;
    char *proxy;
    bool insecure;

    char *token;
    char *token_file;  /* read again as it rotates */
    char *certificate; /* PEM */
    char *key;         /* PEM */
    json_t *exec;      /* the user's `exec` member, with a relative command resolved */
};

/* Errors name the file and the field. A missing file is ERROR_NOT_FOUND. */
struct kubeconfig *kubeconfig_load(const struct kubeconfig_options *options, struct error *error);

/* The service account of the pod that we run in. ERROR_NOT_FOUND outside a pod. */
struct kubeconfig *kubeconfig_in_cluster(struct error *error);

struct kubeconfig *kubeconfig_copy(const struct kubeconfig *config);
/* Accepts NULL. The second form is for `SCOPED(kubeconfig_release) struct kubeconfig *config`. */
void kubeconfig_destroy(struct kubeconfig *config);
void kubeconfig_release(struct kubeconfig **config);

/* The YAML text of a kubeconfig whose cluster and context are called `name`, for the caller to
 * free(). `ca` is PEM, or NULL to trust the system's authorities. */
char *kubeconfig_render(const char *name, const char *server, const char *ca, const char *user,
                        const char *token);
/* The same, with a default namespace unless that is NULL. */
char *kubeconfig_render_in(const char *namespace, const char *name, const char *server,
                           const char *ca, const char *user, const char *token);
