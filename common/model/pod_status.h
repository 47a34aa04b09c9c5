/* A pod, as its worker reports it and as the manager remembers it. schema/agent-protocol.md says
 * what each member means.
 *
 * A value owns all that it points to, and starts from {0}. A text that is not set is NULL, and a
 * time that is not known is 0. */
#pragma once

#include "common/model/demand.h"

enum pod_phase {
    POD_PENDING,
    POD_RUNNING,
    POD_SUCCEEDED,
    POD_FAILED,
    POD_UNKNOWN /* the manager's word for one that its agent has stopped listing */
};

struct container_run {
    char *waiting; /* "" if it waits for no stated reason */
    char *id;
    int64_t started_at;
    int64_t ended_at;
    bool has_exit_code;
    int64_t exit_code;
    char *reason;
    int64_t restarts;
    bool counts_restarts;           /* so even 0 is encoded */
    struct container_run *previous; /* or NULL */
};

struct container_status {
    char *name;
    bool unready;
    struct container_run *run; /* or NULL */
};

struct pod_status {
    char *name;
    char *pod_set;
    struct container_status *containers; /* the main one first, and init containers last */
    size_t container_count;
    size_t init_container_count;
    char *node;
    enum pod_phase phase;
    struct requests requests;
    int64_t restarts;
    bool counts_restarts; /* so even 0 is encoded */
    bool has_exit_code;
    int64_t exit_code;
    char *exit_reason;
    char *reason;
    char *message;
    char *container; /* the one that the reason is about */
    bool waiting;
    int64_t created_at;
    char *address;
    bool terminating;
    bool disrupted;
    char *node_problem;
    char *device_problem;

    /* The manager adds these. */
    int64_t seen_at;     /* when it was first reported in its present state */
    int64_t lost_at;     /* on the steady clock: when it was first reported with a node problem */
    bool forgotten;      /* an admin has said that its lost node will not come back with it */
    bool given_up;       /* its agent has been told not to wait for that node */
    bool gone;           /* its cluster no longer has it */
    bool log_kept;       /* the manager has the end of its log */
    char *log_container; /* whose log that is, if it was kept at a stop */
};

struct pod_list {
    struct pod_status *items;
    size_t count;
    size_t capacity;
};

void pod_status_release(struct pod_status *pod);
struct pod_status pod_status_copy(const struct pod_status *pod);
bool pod_status_equal(const struct pod_status *left, const struct pod_status *right);
/* The first gives a new reference. The second always sets the name and the pod set. */
json_t *pod_status_encode(const struct pod_status *pod);
struct pod_status pod_status_decode(const json_t *encoded);
const char *pod_phase_name(enum pod_phase phase);

/* It has not ended, as far as is known. */
bool pod_status_is_live(const struct pod_status *pod);
/* It is live, and has no node yet. */
bool pod_status_is_waiting(const struct pod_status *pod);
/* It is live on a node that is lost, so nobody can tell whether it still runs. */
bool pod_status_is_stranded(const struct pod_status *pod);
/* It is live on a node, has not been told to end, and has no trouble with its hardware. */
bool pod_status_is_sound(const struct pod_status *pod);
/* It runs, or is starting on its node, and has not been told to end. */
bool pod_status_is_under_way(const struct pod_status *pod);

/* NULL if there is none. */
struct container_status *pod_status_find_container(const struct pod_status *pod, const char *name);
/* Adds one after the others of its sort. The result is valid until another is added. */
struct container_status *pod_status_add_container(struct pod_status *pod, const char *name,
                                                  bool is_init);
/* The init container that it has got to, if no other container has ever started. Otherwise NULL. */
const char *pod_status_init_container(const struct pod_status *pod);
/* True for an init container of a pod whose other containers have started. If it has not succeeded
 * by then it is a sidecar, which is killed with its pod and has no say in how the pod did. */
bool pod_status_is_past_init(const struct pod_status *pod,
                             const struct container_status *container);

/* Frees a run and the runs before it. Accepts NULL. */
void container_run_destroy(struct container_run *run);

void pod_list_release(struct pod_list *list);
bool pod_list_equal(const struct pod_list *left, const struct pod_list *right);
/* Takes over what `pod` owns. The result is valid until the list next grows. */
struct pod_status *pod_list_add(struct pod_list *list, struct pod_status pod);
/* Looks at each in turn. NULL if there is none. */
const struct pod_status *pod_list_find(const struct pod_list *list, const char *name);
/* An array. The first gives a new reference, and the second passes over what is no object. */
json_t *pod_list_encode(const struct pod_list *list);
struct pod_list pod_list_decode(const json_t *encoded);
