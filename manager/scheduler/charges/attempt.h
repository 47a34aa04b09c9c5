/* How attempts are kept. Private to this folder. */
#pragma once

#include <sys/queue.h>

#include "common/base/search_tree.h"
#include "manager/scheduler/charges/admitted.h"
#include "manager/scheduler/charges/forecast.h"

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

enum {
    VISIT_WORK = 50,   /* to look at an attempt */
    CHANGE_WORK = 600, /* to move it in the order of preemption */
};

struct set_sizing {
    int64_t pledged; /* the pods that its next shrink will end */
    int64_t stuck;   /* of those that are leaving */
};

/* What an attempt has if it can be resized, or has pods that are leaving. */
struct sizing {
    struct placement placement;
    /* Between them, the pods that are leaving or pledged. The attempt's own booking is without
     * them. */
    struct booking leaving;
    struct booking held_up;      /* those that are stuck or stranded */
    struct resizable *resizable; /* NULL while it may not be resized */
    struct set_sizing sets[];
};

struct scheduler_attempt {
    RB_ENTRY(scheduler_attempt) order_link; /* unless it is an orphan */
    RB_ENTRY(scheduler_attempt) end_link;   /* while it has an expected end */
    struct admitted_entry entry;
    int64_t first_end;         /* as expected when it was placed */
    int64_t declared;          /* its job's time */
    int64_t overrun;           /* as counted in `record` */
    struct run_record *record; /* while it is on the timeline, if its job declared its time */
    struct booking booking;
    struct local_queue *local;
    struct forecast *forecast;
    struct sizing *sizing; /* or NULL */
    bool stuck;
    enum object_kind class_kind;
    char *class_name; /* NULL if it names none */
    void *owner;
    LIST_ENTRY(scheduler_attempt) link;

    /* Set from the choice to evict it until that has been taken. */
    char *eviction;
    int64_t preemptor;
    TAILQ_ENTRY(scheduler_attempt) eviction_link;
};

struct admitted {
    struct configuration *configuration;
    struct run_times *run_times;
    int64_t *work;
    RB_HEAD(attempt_tree, scheduler_attempt) order;
    RB_HEAD(timeline_tree, scheduler_attempt) timeline;
    LIST_HEAD(, scheduler_attempt) all; /* newest first */
    TAILQ_HEAD(, scheduler_attempt) evictions;
    struct map *ending; /* the sum of the bookings that are ending, by cluster */
    booking_list held_up;
    struct resizes *resizes;
    /* Where each part of a review has got to in `all`. NULL once it is done. */
    struct scheduler_attempt *next_to_follow;
    struct scheduler_attempt *next_to_drain;
};

/* It comes before every real entry. */
extern const struct admitted_entry admitted_first_entry;

/* Makes due the statuses that show its charge. */
void admitted_touch(struct admitted *admitted, const struct scheduler_attempt *attempt);

/* Each does nothing if its end is not known. */
void timeline_add(struct admitted *admitted, struct scheduler_attempt *attempt,
                  const struct placement *placement);
void timeline_remove(struct admitted *admitted, struct scheduler_attempt *attempt);

/* An attempt changes only between these two calls, when it takes no quota and no room, and its own
 * booking is the whole of its charge. */
void attempt_unbook(struct admitted *admitted, struct scheduler_attempt *attempt);
void attempt_book(struct admitted *admitted, struct scheduler_attempt *attempt);

/* Sets its quota, and how many pods its forecast may hold. Its room stays as it is. With
 * `resizable`, it gets a sizing unless its pod sets take turns. What it has pledged must fit. */
void attempt_set_placement(struct scheduler_attempt *attempt, const struct placement *placement,
                           bool resizable);
void attempt_drop_sizing(struct scheduler_attempt *attempt);

/* The rest is for an attempt that has a sizing. How many pods of a set it goes on with: */
int64_t attempt_kept_pods(const struct scheduler_attempt *attempt, size_t pod_set);
/* Adds to `freed` the quota and room of some of a set's pods, numbered so that the last go first.
 * What their dismissal would not free goes to `kept` instead, which may be NULL. */
void attempt_add_pods(const struct scheduler_attempt *attempt, size_t pod_set, int64_t first,
                      int64_t count, struct booking *freed, struct booking *kept);
/* Makes the pods that are now leaving stuck, or none. The attempt must be unbooked. */
void attempt_set_stuck(struct scheduler_attempt *attempt, bool stuck);

/* What resizes.c is told. An attempt's entry may change only between the last two. */
struct resizes *resizes_create(struct admitted *admitted);
void resizes_destroy(struct resizes *resizes);
/* Each does nothing to an attempt that may not be resized. The first two need it unbooked. */
void resizes_forbid(struct scheduler_attempt *attempt);
void resizes_break_pledges(struct scheduler_attempt *attempt);
void resizes_unlist(struct scheduler_attempt *attempt);
void resizes_list(struct scheduler_attempt *attempt);
