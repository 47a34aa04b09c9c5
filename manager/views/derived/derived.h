/* Pods and Workloads. None is stored: each is worked out from its job when it is asked for.
 *
 * They have revisions of their own, which are not those of stored objects. An object that is read
 * carries the present one. */
#pragma once

#include "common/base/chores.h"
#include "manager/jobs/jobs.h"
#include "manager/views/derived/change.h"
#include "manager/views/derived/scan.h"

struct derived;
struct derived_interest;

/* The parts must outlive it. */
struct derived *derived_create(struct event_base *loop, struct chores *chores, struct store *store,
                               struct jobs *jobs);
/* The store must have nothing pending, and every interest must have been dropped. */
void derived_destroy(struct derived *derived);

/* A new reference, or NULL with ERROR_NOT_FOUND. */
json_t *derived_get(struct derived *derived, const struct resource *resource, const char *namespace,
                    const char *name, struct error *error);
/* Visits in order of namespace and key. */
int derived_scan(struct derived *derived, const struct derived_query *query, derived_visitor *visit,
                 void *context, struct error *error);

/* The changes, as in manager/objects/feed.h. They cost work on every job's path, so there are only
 * those that someone has an interest in. They trail what a scan sees, since they are worked out in
 * steps once their jobs' edits are durable. A change is valid until the next call of a function
 * here that is not const, or until control returns to the event loop. */
int64_t derived_revision(const struct derived *derived);
bool derived_reaches(const struct derived *derived, int64_t revision);
const struct derived_change *derived_next_change(const struct derived *derived, int64_t revision);
/* There is one listener at most. A NULL callback removes it. */
void derived_listen(struct derived *derived, void (*callback)(void *context), void *context);
/* A scan has seen the changes whose `edit` is at most this, and none of the others. */
int64_t derived_mark_edits(struct derived *derived);

/* Declares an interest in a namespace, or with NULL in all, until it is dropped and for a few
 * seconds more. `namespace` must outlive it. */
struct derived_interest *derived_interest_hold(struct derived *derived,
                                               const struct resource *resource,
                                               const char *namespace);
/* Accepts NULL. */
void derived_interest_drop(struct derived_interest *interest);
/* None of its changes after this revision has been left out. */
int64_t derived_interest_since(const struct derived_interest *interest);
/* Asks to keep the changes after `revision`, as far as memory allows. INT64_MAX asks for none. */
void derived_interest_keep(struct derived_interest *interest, int64_t revision);
/* True once the changes include all that a scan could see at the first call. If they do not yet,
 * the callback says when to ask again. */
bool derived_interest_catch_up(struct derived_interest *interest, void (*callback)(void *context),
                               void *context);

/* The job's apiVersion, kind and name. */
const json_t *derived_owner(const json_t *object);
/* What a pod is called on its worker. */
const char *derived_remote_name(const json_t *pod);
/* A Warning Event that says what is wrong with the pod, or NULL. New reference. */
json_t *derived_pod_warning(const json_t *pod);
