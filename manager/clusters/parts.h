/* Private to this folder: the parts of `struct clusters`, each opaque outside the file of its name.
 */
#pragma once

#include "common/base/map.h"
#include "manager/clusters/clusters.h"

struct clusters {
    struct jobs *jobs;
    struct map *by_name;
    struct cluster_listener *listeners;
    size_t listener_count;
    struct liveness *liveness;
    struct entrance *entrance;
    struct sessions *sessions;
    struct cluster_fence fence;
};

/* Makes the record if there is none. */
struct cluster *clusters_get(struct clusters *clusters, const char *name);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a declarator and a member */
#define EACH_LISTENER(listener, clusters, callback)                                                \
    for (const struct cluster_listener *listener = (clusters)->listeners;                          \
         listener != (clusters)->listeners + (clusters)->listener_count; listener++)               \
        if (listener->callback)
/* NOLINTEND(bugprone-macro-parentheses) */
