/* One Reservation, as the scheduler keeps it. Only this folder changes it. */
#pragma once

#include "common/model/run_time.h"
#include "manager/scheduler/configuration/configuration.h"
#include "manager/scheduler/nodes/picking.h"
#include "manager/scheduler/quota/charge_list.h"

/* What it has on one cluster. */
struct reserved_place {
    char *cluster;
    size_t nodes;
    struct requests resources;
};

struct reservation {
    char *name;
    json_t *spec;  /* NULL until the configuration is next rebuilt */
    int64_t start; /* instants, not dates */
    int64_t end;
    int64_t lead_time;
    struct node_set *nodes;

    /* For one that asks for an amount. The names outlast a restart, and a cluster's silence. */
    json_t *chosen;     /* an array of names for each cluster */
    bool must_check;    /* nodes have changed since it was last reviewed */
    bool must_choose;   /* it is new or edited, has lost a node, or is short of some */
    int64_t away_since; /* of a cluster that it has nodes on; or CLOCK_NEVER */

    /* From the last census. */
    size_t overrunning_jobs;
    struct node_set *overrun; /* the nodes that those are on */

    /* From the last review. */
    ARRAY(struct reserved_place) places;
    charge_list quota; /* what its queues need, of their own, to fill its nodes */
    json_t *status;    /* NULL before the first */
    bool status_is_due;
};

/* By start, and then by name. */
typedef ARRAY(struct reservation *) reservation_list;

/* `status` is the one that was last stored for it, or NULL. */
struct reservation *reservation_create(const char *name, const json_t *status, int64_t *work);
void reservation_destroy(struct reservation *reservation);
/* Takes in its object, and forgets what it had borrowed from the configuration. */
void reservation_read(struct reservation *reservation, const json_t *object, int64_t date_offset);
void reservation_forget_places(struct reservation *reservation);

bool reservation_is_maintenance(const struct reservation *reservation);
/* Whether it asks for an amount, rather than for all that it selects. */
bool reservation_is_sized(const struct reservation *reservation);
/* For the caller to release with requests_release(&need.resources). */
struct node_need reservation_need(const struct reservation *reservation);
/* A NULL queue is never named. */
bool reservation_names(const struct reservation *reservation, const struct queue *queue);
/* Adds the cluster's nodes that its clusters, names and labels select. */
void reservation_select(const struct reservation *reservation, const struct capacity *cluster,
                        struct node_set *nodes);

/* Whether two are in force at some same time. False for one and itself. */
bool reservation_overlaps(const struct reservation *reservation, const struct reservation *other);
/* Whether a run is expected to reach into it. A run time that the job has not stated counts as at
 * least the lead time. */
bool reservation_meets(const struct reservation *reservation, int64_t starts_at,
                       struct run_time run_time);
