/* All that Ferry knows about job kinds, as pure functions over JSON: no I/O and no clock.
 *
 * Every function but adapter_validate() expects a job that has passed it, or a mirror of one.
 * A returned json_t is a new reference. A value that a function fills in is the caller's to
 * release, and is {0} after a failure. */
#pragma once

#include "common/base/error.h"
#include "common/document/findings.h"
#include "common/document/tree.h"
#include "common/model/job_state.h"
#include "common/model/placement.h"
#include "common/model/pod_status.h"
#include "common/model/shape.h"

struct adapter;

struct adapter_kind {
    const char *api_version; /* "group/version" */
    const char *group;
    const char *version;
    const char *kind;
    const char *plural;
    const char *singular;
    bool built_in; /* part of Kubernetes, so clients send it strategic merge patches */
};

size_t adapter_count(void);
const struct adapter *adapter_at(size_t index);
/* NULL if the kind is not a job. */
const struct adapter *adapter_find(const char *api_version, const char *kind);
const struct adapter *adapter_of(const json_t *object);
const struct adapter_kind *adapter_kind(const struct adapter *adapter);

/* False for a kind that serves until it is deleted. */
bool adapter_ends(const struct adapter *adapter);
/* False if this set's pods only serve the others, and so have no work left once the job is done. */
bool adapter_pod_set_ends(const struct adapter *adapter, const char *pod_set);

/* Adds the kind that a valid JobKind (see auxiliary.h) defines, or redefines it. It comes after
 * those that are compiled in. An adapter stays usable for the life of the process, even once it has
 * been unregistered, and registering the same kind again gives the same pointer. */
const struct adapter *adapter_register(const json_t *definition, struct error *error);
/* By the JobKind's name. The later adapters move up one place. */
void adapter_unregister(const char *name);
/* The JobKind, with only its name and spec, or NULL for a kind that is compiled in. Borrowed. */
const json_t *adapter_definition(const struct adapter *adapter);

/* Checks the job's name and spec, and puts the spec in the form that a worker accepts (a bare 0.5
 * becomes "500m"). Doing so twice changes nothing more. `findings` may be NULL. */
int adapter_validate(const struct adapter *adapter, json_t *job, struct findings *findings,
                     struct error *error);

/* Refuses a valid job that its operator could not run as it is written. This is for a spec that is
 * being submitted or changed: one that is stored already has a mirror all the same. */
int adapter_check_runnable(const struct adapter *adapter, const json_t *job, struct error *error);

/* What the job asks of a cluster. `related` is an array of the stored objects that bear on the job,
 * such as its namespace's LimitRanges, or NULL.
 *
 * The error is ERROR_NOT_FOUND if `related` lacks an object that the job names, and otherwise
 * ERROR_INVALID: the job does not agree with one that is there. */
int adapter_demand(const struct adapter *adapter, const json_t *job, const json_t *related,
                   struct demand *demand, struct error *error);

/* Its texts are constants, or borrowed from the job. */
struct related_key {
    const char *api_version;
    const char *kind;
    const char *namespace; /* NULL for a cluster-wide kind */
    const char *name;      /* NULL for all in the namespace */
};

enum {
    ADAPTER_RELATED_KEYS = 3
};

/* Which stored objects belong in `related`. Returns how many keys it wrote. */
size_t adapter_related_keys(const struct adapter *adapter, const json_t *job,
                            struct related_key keys[ADAPTER_RELATED_KEYS]);

/* What the job's pods need in their namespace, each once, of the kinds ConfigMap, Secret,
 * PersistentVolumeClaim and ServiceAccount. A mirror needs no `related`. */
int adapter_references(const struct adapter *adapter, const json_t *job, const json_t *related,
                       struct needs *needs, struct error *error);

/* The same, once a WorkerCluster's overrides have been applied. */
int adapter_references_with(const struct adapter *adapter, const json_t *job, const json_t *related,
                            const json_t *overrides, struct needs *needs, struct error *error);

/* A small stand-in for the job, on which adapter_of(), adapter_translate_status(),
 * adapter_is_suspended() and adapter_ttl_seconds() give what they give on the whole. It has the
 * job's kind, name, namespace, UID, labels, creation time, generation and status, and the
 * annotations in which the manager shows its state.
 *
 * The labels and the status are shared with the job, so replace them rather than edit them. The
 * rest is the outline's own. An outline is out of date once its JobKind has been redefined. */
json_t *adapter_outline(const struct adapter *adapter, const json_t *job);

/* The field that the manager owns. A kind without one counts as suspended while it waits. Setting
 * it in an empty object gives a JSON merge patch that sets it in a job. */
bool adapter_is_suspended(const struct adapter *adapter, const json_t *job);
void adapter_set_suspended(const struct adapter *adapter, json_t *job, bool suspended);

/* Without this field, nothing keeps a cluster's own controller from running an origin. */
bool adapter_has_managed_by(const struct adapter *adapter);
/* "" when unset. */
const char *adapter_managed_by(const struct adapter *adapter, const json_t *job);
void adapter_set_managed_by(const struct adapter *adapter, json_t *job, const char *manager);

/* How long the origin asks to be kept once finished, or -1. */
int64_t adapter_ttl_seconds(const struct adapter *adapter, const json_t *job);

struct adapter_stamp {
    const char *attempt;
    int64_t number;
    const char *manager;
};

/* The object to create on the worker: the origin without what belongs to the manager's side, sized,
 * confined and stamped (see marks.h) for this placement. A pod set that the placement lacks keeps
 * its size. The mirror shares with the origin what lies deep in its pods, such as each variable and
 * volume, so replace such a part rather than edit it. */
json_t *adapter_mirror(const struct adapter *adapter, const json_t *origin, const json_t *related,
                       const struct placement *placement, const struct adapter_stamp *stamp,
                       struct error *error);

/* What must exist on the worker before the mirror is created, and be deleted with it:
 * [{"plural": "trainingruntimes", "object": {..}}], usually empty. Each object is in the mirror's
 * namespace, has its stamp, and has a name that no other attempt uses. */
json_t *adapter_companions(const struct adapter *adapter, const json_t *mirror);

struct adapter_observation {
    enum job_state state; /* JOB_PLACED, JOB_RUNNING, JOB_SUCCEEDED or JOB_FAILED */
    const char *reason;   /* both borrowed from the job, and "" when it gives none */
    const char *message;
};

/* Reads what a job's status says of it. */
struct adapter_observation adapter_observe(const struct adapter *adapter, const json_t *job);
/* The same, but a mirror has finished as soon as its outcome can no longer change. Its operator may
 * not say so until the last pod has gone, which on a dead node is never. */
struct adapter_observation adapter_observe_mirror(const struct adapter *adapter,
                                                  const json_t *mirror);

/* For an operator that does not say how its pods are doing: `status`, which may be NULL, with that
 * worked out from the pods. NULL if it needs nothing. */
json_t *adapter_status_from_pods(const struct adapter *adapter, const json_t *status,
                                 const struct pod_list *pods);

/* An operator may clean up after a finished mirror by deleting it, and with it an outcome that
 * nobody has read. This edits a mirror, before it is created, so that the operator leaves it alone.
 * Whoever does so must delete its leftover. */
void adapter_postpone_cleanup(const struct adapter *adapter, json_t *mirror);
/* The child that keeps the pods of such a mirror running once it has finished:
 * {"apiVersion", "plural", "name"}. NULL if it has not finished, or has none. */
json_t *adapter_leftover(const struct adapter *adapter, const json_t *mirror);

/* A child that the operator names as the mirror is named, and whose outcome it would take for the
 * mirror's even if another job had made it: the child's kind, or NULL. */
const struct adapter_kind *adapter_namesake(const struct adapter *adapter, const json_t *mirror);

struct adapter_view {
    enum job_state state; /* the manager's verdict, which overrides the mirror's */
    const json_t *remote; /* the status of this attempt's mirror; NULL if there is none */
    const json_t *before; /* the origin's status when this attempt began, for running totals */
    const char *reason;   /* why the job waits, stops or failed; NULL to use the mirror's words */
    const char *message;
    int64_t now;
};

/* The origin's next status: legal for its kind as a successor of its present one. The same view at
 * a later time gives an equal status, so that nothing is written in a loop. */
json_t *adapter_translate_status(const struct adapter *adapter, const json_t *origin,
                                 const struct adapter_view *view);

/* The status that an operator would give a mirror all of whose pods are in `state` (JOB_RUNNING,
 * JOB_SUCCEEDED or JOB_FAILED). For clusters that run nothing. */
json_t *adapter_simulate_status(const struct adapter *adapter, const json_t *mirror,
                                enum job_state state, int64_t started, int64_t now);

/* A local run: the adapter plays the kind's operator, and its caller the kubelet. */
struct adapter_run {
    const json_t *status;        /* from the previous step, or NULL */
    const struct pod_list *pods; /* all that were made and not removed */
    const char *address;         /* where the pods reach one another */
    int port;                    /* free, for their rendezvous */
    int64_t started;
    int64_t now;
};

bool adapter_runs_locally(const struct adapter *adapter);

/* What the operator would do next. */
struct adapter_step {
    json_t *status; /* the mirror's; adapter_observe() reads the outcome from it */
    /* The names of pods to forget, before any are made. A live one is ended first, and is
     * `terminating` until then. */
    char **remove;
    size_t remove_count;
    json_t **create; /* v1 Pods, with the name, labels, restartPolicy and env that it would give */
    size_t create_count;
    bool end_pods;   /* once the job has succeeded, it ends the pods that still run */
    int64_t wake_at; /* when to take the next step even if nothing changed, or CLOCK_NEVER */
};

void adapter_step_release(struct adapter_step *step);

/* Call it at the start, and whenever a pod changes. */
int adapter_local_step(const struct adapter *adapter, const json_t *mirror,
                       const struct adapter_run *run, struct adapter_step *step,
                       struct error *error);
