/* Pods and Workloads. None is stored: each is worked out from its job when it is asked for.
 *
 * They have revisions of their own, which are not those of stored objects. An object that is read
 * carries the present one. */
#pragma once

#include "manager/dispatch/dispatch.h"

struct derived;

/* The parts must outlive it. */
struct derived *derived_create(struct store *store, struct dispatch *dispatch);
void derived_destroy(struct derived *derived);

/* A new reference, or NULL with ERROR_NOT_FOUND. */
json_t *derived_get(struct derived *derived, const struct resource *resource, const char *namespace,
                    const char *name, struct error *error);

/* A NULL member does not narrow the scan. It may still give objects that `labels` rules out. */
struct derived_query {
    const struct resource *resource; /* required */
    const char *namespace;
    const char *name;
    const json_t *labels;        /* that the objects must have */
    const char *after_namespace; /* resume after this row; set both or neither */
    const char *after_key;
};

/* Valid during the visit only. */
struct derived_row {
    const char *namespace;
    const char *key; /* orders rows by job, and then by name */
    json_t *object;  /* NULL for a job that has none, so that the visitor can stop there too */
};

/* Visits in order of namespace and key, until `visit` returns false. */
int derived_scan(struct derived *derived, const struct derived_query *query,
                 bool (*visit)(void *context, const struct derived_row *row), void *context,
                 struct error *error);

/* Changes cost work on every job's path, so the feed has only those that someone has an interest
 * in. The `name` of each is its row's key. */
struct feed *derived_feed(struct derived *derived);

/* Declares an interest in a namespace, or with NULL in all, until it is dropped and for a few
 * seconds more: long enough for a watch to follow a list. */
struct derived_interest *derived_interest_hold(struct derived *derived,
                                               const struct resource *resource,
                                               const char *namespace);
/* Accepts NULL. */
void derived_interest_drop(struct derived_interest *interest);
/* The feed has all of its changes after this revision. */
int64_t derived_interest_since(const struct derived_interest *interest);

/* The job's apiVersion, kind and name. */
const json_t *derived_owner(const json_t *object);
/* What a pod is called on its worker. */
const char *derived_remote_name(const json_t *pod);
/* A Warning Event that says what is wrong with the pod, or NULL. New reference. */
json_t *derived_pod_warning(const json_t *pod);
