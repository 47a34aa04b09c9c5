/* The queues played forward, on totals in place of nodes. Each attempt ends when it is expected to,
 * and nothing new arrives. At each end the waiting jobs start in order as far as they fit, and the
 * rest may go ahead of a queue's first if they keep its promise, as in the scheduler itself.
 *
 * A timetable holds only numbers, so it can be played in slices while the scheduler moves on. Its
 * parts are named by the indexes that the calls give. Private to this folder. */
#pragma once

#include "common/base/clock.h"
#include "manager/scheduler/support/array.h"

struct timetable;

struct timetable *timetable_create(int64_t now);
/* Accepts NULL. */
void timetable_destroy(struct timetable *timetable);

/* A pool is one quota, or one resource of one cluster. */
size_t timetable_add_pool(struct timetable *timetable);
void timetable_set_free(struct timetable *timetable, size_t pool, double amount);

struct timetable_need {
    size_t pool;
    double amount;
    double unusable; /* so much more must be free, since it lies in pieces that are no use */
};

#define TIMETABLE_WHOLE_WAY SIZE_MAX

/* No job that would run between these times may use this much of the pool; or, with
 * TIMETABLE_WHOLE_WAY for a pool, start in this way at all. */
struct timetable_closure {
    size_t pool;
    double amount;
    int64_t from;
    int64_t until;
};

/* One way for a job to start: on one cluster, with one choice of flavors. */
struct timetable_way {
    ARRAY(struct timetable_need) needs;
    ARRAY(struct timetable_closure) closures;
};

struct timetable_queue {
    bool strict;
    int64_t promise_after; /* as in struct queue_rules */
    int64_t reserve_after;
};

size_t timetable_add_queue(struct timetable *timetable, struct timetable_queue queue);
/* A line is the jobs of a queue that have the same ways to start. With none, they block nobody. */
size_t timetable_add_line(struct timetable *timetable, size_t queue);
/* Takes over its arrays. The ways that were added first are preferred. */
void timetable_add_way(struct timetable *timetable, size_t line, struct timetable_way way);

struct timetable_span {
    int64_t time;  /* a length or an end; CLOCK_NEVER if nobody knows */
    bool is_guess; /* no user stated it */
};

struct timetable_job {
    int64_t id;
    size_t line;
    int32_t priority;
    int64_t since;
    /* The scheduler has found nodes for it then, so from then no pieces are unusable to it.
     * CLOCK_NEVER if it has no such promise. */
    int64_t promised_at;
    struct timetable_span length;
    int64_t planned_length; /* by which it is kept out of closures */
};

/* Each queue's jobs come together, in their order. Jobs are numbered from 0 as they are added. */
void timetable_add_job(struct timetable *timetable, struct timetable_job job);
/* Of an attempt that runs now; or with no needs, of a closure. */
void timetable_add_end(struct timetable *timetable, struct timetable_span end,
                       const struct timetable_need *needs, size_t count);

/* Goes on until `*work` reaches `limit`. True once no more jobs can start. Add nothing afterwards.
 */
bool timetable_play(struct timetable *timetable, int64_t *work, int64_t limit);

/* How far it has been played. */
int64_t timetable_time(const struct timetable *timetable);
/* Whether the job starts just as a closure ends, which no job that ends early can bring forward. */
bool timetable_awaits_opening(const struct timetable *timetable, size_t job);
/* CLOCK_NEVER if the job has not started by then. It is a guess if any end before it was. */
struct timetable_span timetable_start(const struct timetable *timetable, size_t job);
