/* Asks the worker which of the optional orders the agent has the rights to carry out, so that the
 * manager counts on no other. An agent may have been upgraded without its Role. */
#pragma once

#include "adapters/adapter.h"
#include "common/kube/kube_client.h"
#include "common/model/report.h"

struct abilities;

/* Pointers are borrowed, and must outlive the abilities. */
struct abilities_options {
    struct kube_client *client;
    const json_t *namespaces; /* "*" for all */

    void *context;
    bool (*is_served)(const void *context, const struct adapter *adapter);
    /* They have become known, or have changed. */
    void (*changed)(void *context);
};

struct abilities *abilities_create(const struct abilities_options *options);
void abilities_destroy(struct abilities *abilities);

/* Call it every few seconds, once the kinds have been discovered. It asks when it has not for some
 * minutes, or since abilities_outdate(). */
void abilities_refresh(struct abilities *abilities);
void abilities_outdate(struct abilities *abilities);

bool abilities_are_known(const struct abilities *abilities);
void abilities_describe(const struct abilities *abilities, struct cluster_report *description);
