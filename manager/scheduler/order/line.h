/* How waiting jobs are kept. Private to this folder.
 *
 * Every job without a gate is in its route's lane. Of a line, only three can be in a stage from
 * which they are tried: the first, the first that is not paused, and the backfiller. The rest are
 * STAGE_FOLLOWING. */
#pragma once

#include <sys/queue.h>

#include "manager/scheduler/order/lines.h"

enum {
    JOB_WORK = 200
};

/* A shape has a line for each way in which its jobs' run times are judged. */
enum line_kind {
    LINE_UNSTATED,
    LINE_DECLARED,
    LINE_LIMITED,
    LINE_KINDS
};

/* Its jobs weigh as many milliseconds as they were ranked by when they joined it. */
struct line {
    struct ranking jobs;
    /* Once the first has failed: the next that is within the shape's window; or NULL. */
    struct scheduler_job *backfiller;
};

struct scheduler_shape {
    LIST_ENTRY(scheduler_shape) link;
    struct route *route;
    struct line lines[LINE_KINDS];
    uint64_t possible_in;
    uint32_t window; /* as of the last failed try of one of its lines; 0 for none */
    uint32_t references;
    uint32_t bulk;
    uint8_t size_class;
    char packed[];
};

/* What a job has once it has left its line. */
struct single {
    LIST_ENTRY(single) link;
    struct scheduler_job *job;
    struct circumstances circumstances;
    uint64_t possible_in;
};

struct scheduler_job {
    struct lane_job in_lane;
    struct ranking_item in_line; /* with the same key, while it is in its line */
    struct scheduler_shape *shape;
    struct single *single;
    int64_t since;
    int64_t submitted_at;
    struct run_terms terms;
};

struct lines {
    struct routes *routes;
    struct agenda *agenda;
    struct claims *claims;
    int64_t *work;
    struct fragments *fragments;
    LIST_HEAD(, scheduler_shape) shapes;
    LIST_HEAD(, single) singles;
    struct map *refusals; /* by the names of their queues */
    int64_t highest_id;
    /* Where a reordering has got to. Each is NULL once it is done. */
    struct scheduler_shape *next_shape;
    struct single *next_single;
};

struct line *line_of(const struct scheduler_job *job);
/* The first job with a key above this one, or NULL. */
struct scheduler_job *line_first_after(const struct line *line, int64_t key);
/* The key that an ordinary job should have now. */
int64_t line_key_for(const struct scheduler_shape *shape, struct run_terms terms,
                     int64_t submitted_at, int64_t id);

/* These also put the job in its lane, and take it out. */
void line_join(const struct lines *lines, struct scheduler_job *job);
void line_leave(const struct lines *lines, struct scheduler_job *job);

/* Whether it is one of the jobs that are tried. */
bool line_is_led_by(const struct lines *lines, const struct scheduler_job *job);
/* Corrects the stage of a job whose place in its line may have changed. Accepts NULL. */
void line_settle(const struct lines *lines, struct scheduler_job *job);
/* After the job has failed: has the next that would end within `window` tried. */
void line_pass_on(const struct lines *lines, struct scheduler_job *job, int64_t window);

/* Gives its jobs the keys that their route now calls for, until the work reaches `limit`. True once
 * all have them. */
bool line_reorder(const struct lines *lines, struct line *line, const struct route *route,
                  int64_t limit);
