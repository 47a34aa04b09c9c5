/* Who may do what. Every request with one of Ferry's tokens is put to access_check(). What is not
 * granted here by name is for admins alone, so a new route starts out closed. */
#pragma once

#include "manager/store/token_table.h"

#define REVIEW_ACCESS_GROUP "authorization.k8s.io"
#define REVIEW_ACCESS_PLURAL "selfsubjectaccessreviews"
#define REVIEW_RULES_PLURAL "selfsubjectrulesreviews"
#define REVIEW_SELF_GROUP "authentication.k8s.io"
#define REVIEW_SELF_PLURAL "selfsubjectreviews"
#define JOB_SUMMARIES_PLURAL "jobsummaries"
#define HOLDUPS_PLURAL "holdups"
#define METRICS_PATH "/metrics"
#define HISTORY_PLURAL "history"
#define USAGE_PLURAL "usage"
#define REPLICAS_PLURAL "replicas"
#define WORKER_NODES_PLURAL "workernodes"

/* In the terms of Kubernetes' RBAC. Members that do not apply are NULL or "". */
struct access {
    const char *verb;
    const char *path;     /* set only when the request is not about a resource */
    const char *group;    /* not NULL if there is a resource */
    const char *resource; /* the plural */
    const char *subresource;
    const char *namespace;
    const char *name;
};

/* ERROR_FORBIDDEN unless the caller's role allows it. */
int access_check(const struct token_row *caller, const struct access *access, struct error *error);

/* True for what every user may do: discovery, questions about themselves, the search, and the list
 * of holdups. */
bool access_is_open(const struct access *access);

/* A route that only shows a kind's objects in another form takes the right to read that kind. Gives
 * that access, or else the same one. */
struct access access_underlying(const struct access *access);

/* Gives ERROR_FORBIDDEN, saying what was refused and `why`. */
int access_refuse(const char *user, const struct access *access, const char *why,
                  struct error *error);
