/* The objects that put an agent on a Kubernetes cluster. They are those of the Helm chart
 * deploy/helm/ferry-agent, installed as "ferry-agent" in a namespace of that name. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

#define AGENT_MANIFEST_DEFAULT_IMAGE "ferry:" FERRY_VERSION

struct agent_manifest_options {
    const char *credential; /* the text of the agent's kubeconfig */
    const char *image;      /* NULL for the default */
    /* An array of the namespaces where it may run jobs, "*" meaning all. NULL or empty: "default".
     */
    const json_t *namespaces;
};

/* An array of objects, in the order in which to apply them. Fails only for a bad image or
 * namespace. New reference. */
json_t *agent_manifest(const struct agent_manifest_options *options, struct error *error);
