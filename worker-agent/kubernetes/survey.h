/* Keeps the inventory and the attempts in step with the cluster: finds out who the cluster is and
 * which job kinds it serves, watches nodes, pods and mirrors, and notices when it cannot. */
#pragma once

#include "worker-agent/kubernetes/attempts.h"

struct survey;

/* Pointers are borrowed, and must outlive the survey. */
struct survey_options {
    struct kube_client *client;
    struct inventory *inventory;
    struct attempts *attempts;
    const json_t *namespaces; /* where mirrors are watched; "*" for everywhere */

    void *context;
    /* The identity, the kinds, the objects, the rights or the problem has changed. */
    void (*changed)(void *context);
};

struct survey *survey_create(const struct survey_options *options);
void survey_destroy(struct survey *survey);

/* As the operation in backend.h. */
void survey_follow_kinds(struct survey *survey, bool must_look_again);

/* The UID of the namespace kube-system; NULL until the whole cluster has been seen once. */
const char *survey_identity(const struct survey *survey);
/* Adds the kinds that the cluster serves, and what the agent has the rights for. */
void survey_describe(const struct survey *survey, struct cluster_report *description);
/* As holdings_report(). */
json_t *survey_objects(const struct survey *survey);
/* Why the cluster cannot be seen now, or NULL. */
const char *survey_problem(const struct survey *survey);
