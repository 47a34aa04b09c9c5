/* One look at where a job could go. This is the state that the look works with; planning.h has the
 * questions that can be put. A search changes nothing that outlasts search_end(). */
#pragma once

#include "manager/scheduler/charges/admitted.h"
#include "manager/scheduler/charges/claims.h"
#include "manager/scheduler/configuration/routing.h"
#include "manager/scheduler/fit/flavors.h"
#include "manager/scheduler/fit/plan.h"
#include "manager/scheduler/reservations/clearance.h"
#include "manager/scheduler/shapes/preferences.h"

struct search_grounds {
    struct configuration *configuration;
    struct admitted *admitted;
    struct claims *claims;
    int64_t *work;
    const struct reservations *reservations; /* NULL to ignore them */
};

/* The job. All is borrowed, and its routing must have no problem. */
struct search_subject {
    const struct shape *shape;
    const struct routing *routing;
    int64_t job_id;
    struct precedence precedence;
    const struct preferences *preferences;
    struct setbacks setbacks;
    struct claim *claim;      /* or NULL */
    struct run_time run_time; /* as the scheduler judges it */
    struct run_time stated_run_time;
};

struct target {
    struct capacity *cluster;
    double load;
    bool is_preferred; /* as the job's home, or for what a Reservation keeps there */
    size_t position;
};

struct search {
    struct search_grounds grounds;
    struct search_subject subject;
    int64_t now;
    int64_t starts_at; /* the start that is being looked at: `now`, or later for a promise */
    struct queue *queue;
    const struct queue_rules *rules;
    int32_t priority;
    struct gang gang;
    struct wariness wariness;
    struct clearance clearance; /* see reserved.h */
    /* If it keeps off nodes that it doubts: a cluster that could, or may, hold it without them. */
    const struct capacity *refuge;
    json_t *cluster_selector; /* NULL for none */
    struct flavors *flavors;
    const charge_list *charges;   /* of the selected flavors */
    ARRAY(struct target) targets; /* see search_list_targets() */
    bool targets_listed;
    booking_list lifted;
    bool knows_height;
    int least_height; /* at which it would borrow, with any flavors */
    bool lacked_room; /* some assignment had the quota */
    bool may_reclaim; /* it could preempt in other queues, if they borrowed enough */
    int64_t retry_at; /* when the passing of time alone could change the outcome */
    /* The longest run time with which a job that is otherwise the same might start now; or 0. */
    int64_t window;
    int64_t paused_until;    /* set if only its setbacks kept it from preempting */
    int64_t protected_until; /* set if a minimum run time ruled a victim out */
    struct plan plan;
};

/* What keeps a job off a cluster, whatever room it has. Those before OBSTACLE_OFFLINE are lasting.
 */
enum obstacle {
    OBSTACLE_SELECTOR,
    OBSTACLE_KIND,
    OBSTACLE_NAMESPACE,
    OBSTACLE_NEEDS,
    OBSTACLE_PRIORITY_CLASS,
    OBSTACLE_REFUSED,
    OBSTACLE_OFFLINE,
    OBSTACLE_CORDONED,
    OBSTACLE_BACKOFF,
    OBSTACLE_NONE,
};

/* Lifts the claims that yield to this job, and settles whether it may use the nodes that it doubts.
 * The search must not be moved. */
void search_begin(struct search *search, const struct search_grounds *grounds,
                  const struct search_subject *subject, int64_t now);
void search_end(struct search *search);

enum obstacle search_obstacle(const struct search *search, const struct capacity *cluster);
/* Fills in the clusters without an obstacle, in the order of the set's strategy. */
void search_list_targets(struct search *search);
/* How long its victims might take to make way. */
int64_t search_longest_stop(const struct search *search);
/* For the selected flavors. With ROOM_EMPTY, it looks past every Reservation. */
struct packing_request search_request(struct search *search, int64_t size, enum room_view view);

/* Lifts a booking until search_restore_to() is given an earlier `search->lifted.count`. */
void search_lift(struct search *search, struct booking *booking);
void search_restore_to(struct search *search, size_t count);
void search_lift_promises(struct search *search);
