/* What a process keeps of its attached cluster, whether it leads or not. attach.h is what a term
 * adds to that. */
#pragma once

#include "manager/attach/registration.h"
#include "manager/attach/setup.h"

struct attachment_options {
    const char *kubeconfig; /* a path, or ATTACH_IN_CLUSTER */
    bool allow_insecure;
    /* How the cluster's API server reaches the manager: an https URL, or a Service on port 443 as
     * NAMESPACE/NAME. With neither, it is given the manager's own address. */
    const char *webhook_url;
    const char *webhook_service;
};

struct attachment {
    struct upstream *upstream;
    struct registration *registration;
};

/* Checks that the cluster is the one that the folder's data belongs to, as tie_check_folder() does,
 * and installs the CRDs that it lacks. It runs the loop. */
struct attachment *attachment_open(struct event_base *loop,
                                   const struct attachment_options *options, const char *folder,
                                   bool may_rebuild, struct error *error);
/* Accepts NULL. */
void attachment_close(struct attachment *attachment);
