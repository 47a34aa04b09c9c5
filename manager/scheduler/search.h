/* One look at where a job could go: its flavors, size, cluster and nodes, and any victims. A search
 * changes nothing that outlasts search_end(). */
#pragma once

#include "manager/scheduler/flavors.h"

typedef ARRAY(struct scheduler_attempt *) attempt_list;

struct plan {
    size_t assignment;
    int64_t size;
    struct capacity *cluster;
    struct packing packing;
    bool borrows;
    bool lacks_quota; /* only from search_find_eventually() */
    bool waits;       /* for its victims, and for attempts that are stopping already */
    attempt_list victims;
};

struct target {
    struct capacity *cluster;
    double load;
    size_t position;
};

struct search {
    struct scheduler *scheduler;
    const struct line *line;
    const struct scheduler_shape *shape;
    struct queue *queue;
    int64_t job_id;
    int64_t now;
    struct flavors flavors;
    ARRAY(struct target) targets; /* see search_list_targets() */
    bool targets_listed;
    ARRAY(struct booking *) lifted;
    bool lacked_room;     /* some assignment had the quota */
    int64_t retry_at;     /* when the passing of time alone could change the outcome */
    int64_t paused_until; /* set if only its setbacks kept it from preempting */
    bool met_protected;   /* a minimum run time ruled a victim out */
    struct plan plan;
};

/* What keeps a line off a cluster, whatever room it has. The first five are lasting. */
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

/* The line's shape must have no problem. Lifts the claims that yield to this job. */
void search_begin(struct search *search, struct scheduler *scheduler, const struct line *line,
                  int64_t job_id, int64_t now);
/* Puts back all that was lifted. The plan stays until search_end(). */
void search_restore(struct search *search);
void search_end(struct search *search);

/* Each of these fills in `search->plan` and selects its flavors if it returns true. */

/* A way to start now or, failing that, by preempting. */
bool search_find(struct search *search, bool may_preempt);
/* A way to start once other attempts have ended (ROOM_DRAINED), or on empty nodes (ROOM_EMPTY). */
bool search_find_eventually(struct search *search, enum room_view view);

/* The plan in the form that scheduler.h gives. New reference. */
json_t *search_placement(const struct search *search);

/* For preemption.c, claims.c and explanations. */

enum obstacle search_obstacle(const struct search *search, const struct capacity *cluster);
/* Fills in the clusters without an obstacle, in the order of the set's strategy. */
void search_list_targets(struct search *search);
/* For the selected flavors. */
struct packing_request search_request(struct search *search, int64_t size, enum room_view view);
/* Lifts a booking until search_restore_to() is given an earlier `search->lifted.count`. */
void search_lift(struct search *search, struct booking *booking);
void search_restore_to(struct search *search, size_t count);
void plan_release(struct plan *plan);
/* Releases `to`, and leaves `from` empty. */
void plan_move(struct plan *to, struct plan *from);
