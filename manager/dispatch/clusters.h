/* Whether each cluster is in touch, and what takes room on it. */
#pragma once

#include "manager/dispatch/state.h"

/* An attempt that the scheduler is counting. */
struct charge {
    char *id;
    struct cluster *cluster;
    struct scheduler_attempt *handle;
    char *cluster_queue;
    bool stale;   /* its origin says that the cluster is lost */
    bool doubted; /* known only from a backup, until its cluster says whether it is still there */
    /* For an orphan, whose job the manager does not hold it to account for: the last report. */
    json_t *orphan;
    bool adoptable;
    bool announced; /* its job has been told of it */
    bool confirmed; /* an orphan that the present session has reported */
};

struct cluster {
    char *name;
    struct map *charges; /* by attempt ID */
    size_t orphans;
    int64_t start_timeout;
    int64_t finish_timeout;
    json_t *overrides;   /* its WorkerCluster's, or NULL */
    json_t *description; /* the last that its agent gave, or NULL */
    bool status_due;     /* something in its status changed that the scheduler does not see */
    bool synced;
    bool online;             /* synced, and its agent can see it */
    bool awaited;            /* it has connected before, but not since the manager started */
    bool heard;              /* it has synced since the manager started */
    int64_t silent_since;    /* monotonic */
    int64_t last_heard;      /* while it is offline */
    int64_t next_loss_check; /* monotonic */
};

/* Makes the record if there is none. */
struct cluster *cluster_get(struct dispatch *dispatch, const char *name);
/* Takes in a WorkerCluster, new or edited. */
int cluster_declare(struct dispatch *dispatch, const json_t *object, struct error *error);
/* Refuses to delete a WorkerCluster that still has jobs, unless it is marked as forgotten. */
int cluster_check_removal(struct dispatch *dispatch, const json_t *object, struct error *error);
/* Writes off the cluster's attempts, and revokes its tokens. */
int cluster_remove(struct dispatch *dispatch, const char *name, struct error *error);
/* For map_destroy(). Leaves the handles to the scheduler. */
void cluster_free(void *argument);

/* Tells the scheduler whether the cluster is online, after `synced` or `description` changed. */
int cluster_update_contact(struct dispatch *dispatch, struct cluster *cluster, struct error *error);

/* Applies the loss policies to silent clusters. `next` is lowered to the monotonic time at which to
 * call again. */
int clusters_check_losses(struct dispatch *dispatch, int64_t *next, struct error *error);

struct charge *charge_add(struct cluster *cluster, const char *id, struct scheduler_attempt *handle,
                          const char *cluster_queue);
void charge_remove(struct dispatch *dispatch, struct charge *charge);
