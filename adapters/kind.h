/* What a job kind supplies, behind adapter.h. Code that all kinds share works on pod sets.
 *
 * Calls point one way. This folder is the framework, and names no kind. kinds/ builds on it,
 * catalog/ holds what must name several kinds, and local/ plays their operators. */
#pragma once

#include "adapters/adapter.h"
#include "adapters/pod_sets.h"

/* A member of a local run's status, for what it must remember. It never reaches the origin. */
#define LOCAL_RUN_NOTES "localRun"

struct pod_labels;
struct references;

/* A mirror in the making. The templates in `sets` are already confined and stamped, and the counts
 * are those of the placement. */
struct mirror_draft {
    const json_t *origin;
    json_t *mirror;
    json_t *workload; /* holds the templates; the mirror itself, unless the kind renders */
    const json_t *related;
    const struct pod_sets *sets;
    const struct adapter_stamp *stamp;
};

struct adapter_operations {
    /* Checks and tidies the spec. `name` is the job's, or one like those it may be given. */
    int (*validate)(const struct adapter *adapter, json_t *job, const char *name,
                    struct findings *findings, struct error *error);
    /* Lists the templates that the workload holds. It may be given one that is not valid. */
    void (*pod_sets)(const struct adapter *adapter, const json_t *workload, struct pod_sets *sets);
    /* Gives the job this many nodes, adding the roles that takes. Zero only adds missing parts. */
    int (*scale)(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error);

    struct adapter_observation (*observe)(const struct adapter *adapter, const json_t *status);
    /* Edits `status`, a copy of the origin's. */
    void (*translate)(const struct adapter *adapter, const json_t *origin,
                      const struct adapter_view *view, json_t *status);

    /* The rest may be NULL. */

    /* For an operator that decides a job's outcome some time before it calls the job finished: that
     * outcome, or else any state that is not finished. */
    struct adapter_observation (*observe_decision)(const json_t *status);
    /* See adapter_check_runnable(). */
    int (*check_runnable)(const struct adapter *adapter, const json_t *job, struct error *error);
    /* Writes out what the kind's schema, webhook and operator take a spec to leave out, so that two
     * can be compared. `spec` is in normal form (see comparison.h), and may not be valid. */
    void (*write_defaults)(const struct adapter *adapter, json_t *spec);
    /* Edits a copy of the set's template as the operator does when it makes a pod, as far as that
     * bears on what the pod requests and refers to. */
    void (*add_to_pod)(const struct adapter *adapter, const json_t *workload,
                       const struct pod_set *set, json_t *template);
    /* Adds the labels that the operator gives the set's pods; see pod_labels.h. */
    void (*label_pods)(const struct adapter *adapter, const json_t *job, const struct pod_set *set,
                       struct pod_labels *labels);
    /* Calls references_note_made() for each object that the operator makes for the job of this
     * name, and that a pod could refer to. */
    void (*made_objects)(const struct adapter *adapter, const json_t *workload, const char *name,
                         struct references *references);
    /* See adapter_status_from_pods(). */
    json_t *(*status_from_pods)(const json_t *status, const struct pod_list *pods);
    /* Fills in the counts that an operator would report with all pods in `state`. */
    void (*count_pods)(const struct adapter *adapter, const json_t *mirror, enum job_state state,
                       json_t *status);
    /* Writes out, in a copy of the job, the templates that its operator would supply. */
    void (*complete)(json_t *job);
    /* For a kind whose templates lie in other objects: a new workload that holds them. */
    json_t *(*render)(const json_t *job, const json_t *related, struct error *error);
    /* For such a kind: lends `edit` a pod set that stands for the job's own settings. */
    int (*edit_settings)(json_t *job,
                         int (*edit)(const struct pod_set *set, const void *context,
                                     struct error *error),
                         const void *context, struct error *error);
    /* Writes at most ADAPTER_RELATED_KEYS - 1, and returns how many. */
    size_t (*related_keys)(const json_t *job, struct related_key *keys);
    int (*finish_mirror)(const struct adapter *adapter, const struct mirror_draft *draft,
                         struct error *error);
    /* For a kind that runs as a JobSet: its spec in a mirror, as a new reference; and the way to
     * put an edited one back, unless it is the mirror's own. */
    json_t *(*read_job_set)(const json_t *mirror);
    void (*write_job_set)(json_t *mirror, json_t *spec);
    void (*companions)(const json_t *mirror, json_t *companions);
    /* See the functions of these names in adapter.h. */
    void (*postpone_cleanup)(json_t *mirror);
    json_t *(*leftover)(const json_t *mirror);
    const struct adapter_kind *(*namesake)(const json_t *mirror);
    /* See adapter_pods_wanted(). It is asked only about a set that has completions. */
    int64_t (*pods_wanted)(const struct adapter *adapter, const json_t *status,
                           const struct pod_set_placement *set);
    /* The name of the set's pod that the others cannot work without, to free(); or NULL. */
    char *(*essential_pod)(const struct adapter *adapter, const json_t *mirror,
                           const struct pod_set *set);
    /* Gives one of a running mirror's sets, which has a holder, a new count. See resize.h. */
    void (*resize)(const struct adapter *adapter, json_t *mirror, const struct pod_set *set,
                   int64_t count, const struct pod_list *pods);
    /* Sorts live pods of one list, none of which is ending, so that a shrink ends the first. A kind
     * whose pods go by their numbers has no need of it. */
    void (*sort_for_dismissal)(const struct pod_status **pods, size_t count);
    json_t *(*resized_child)(const json_t *mirror);
};

struct adapter {
    struct adapter_kind kind;
    const struct adapter_operations *operations;
    const void *details; /* the operations' own */
    /* Where these fields lie (see paths.h); NULL for those that the kind lacks. */
    const char *suspend;
    const char *managed_by;
    const char *ttl;
    const char *deadline;
    const char *priority_class;
    const char *entrypoint; /* a shell command that the operator runs, in place of a container's */
    /* The pod set whose pods only serve the others and never end by themselves; "*" for all. */
    const char *serving_pod_set;
    bool endless;
    bool resizes; /* some of its jobs have growth limits, and its operations have `resize` */
    bool may_refuse_affinity; /* a worker allows it in the kind's pods only if it is set up to */
};

#define ADAPTER_KIND(group, version, kind, plural, singular, built_in)                             \
    {                                                                                              \
        group "/" version, group, version, kind, plural, singular, built_in                        \
    }

/* For `made_objects`. The format gives the object's name. */
void references_note_made(struct references *references, const char *kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
