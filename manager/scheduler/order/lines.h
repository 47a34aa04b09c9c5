/* The waiting jobs, in lines. A line is the jobs of one shape, which differ only in age, so that if
 * the first does not fit then none does. A job with circumstances of its own leaves its line and is
 * tried by itself. */
#pragma once

#include "manager/scheduler/charges/claims.h"
#include "manager/scheduler/charges/setbacks.h"
#include "manager/scheduler/order/routes.h"
#include "manager/scheduler/shapes/preferences.h"

struct lines;
struct scheduler_shape;
struct scheduler_job;

struct circumstances {
    struct preferences preferences;
    struct setbacks setbacks;
    struct claim *claim; /* its owner is the job */
    char *gate;          /* why it is never tried, or NULL */
    bool goes_first;
};

struct lines *lines_create(struct routes *routes, struct agenda *agenda, struct claims *claims,
                           int64_t *work);
/* Also frees every shape, job and claim. */
void lines_destroy(struct lines *lines);

struct scheduler_shape *lines_add_shape(struct lines *lines, const struct shape *shape);
void lines_release_shape(struct lines *lines, struct scheduler_shape *shape);
/* For the caller to release. */
struct shape lines_read_shape(struct lines *lines, const struct scheduler_shape *shape);
struct scheduler_job *lines_add_job(struct lines *lines, struct scheduler_shape *shape, int64_t id,
                                    int64_t since);
void lines_remove_job(struct lines *lines, struct scheduler_job *job);
/* See scheduler_pause_through(). */
void lines_pause_through(struct lines *lines, int64_t id);

int64_t lines_job_id(const struct scheduler_job *job);
int64_t lines_job_since(const struct scheduler_job *job);
struct route *lines_job_route(const struct scheduler_job *job);
/* For the caller to release. */
struct shape lines_job_shape(struct lines *lines, const struct scheduler_job *job);
const struct circumstances *lines_job_circumstances(const struct scheduler_job *job);
/* A place for the caller to note when the job's line was last known to fit an empty fleet. It
 * starts at 0, and goes back to 0 when the job avoids a cluster. */
uint64_t *lines_job_possible_in(struct scheduler_job *job);

void lines_gate(struct lines *lines, struct scheduler_job *job, const char *reason);
void lines_avoid(struct lines *lines, struct scheduler_job *job, const char *cluster, int64_t until,
                 const char *reason);
void lines_avoid_node(struct lines *lines, struct scheduler_job *job, const char *cluster,
                      const char *node, int64_t until);
void lines_put_first(struct lines *lines, struct scheduler_job *job);
void lines_prefer(struct lines *lines, struct scheduler_job *job, const char *cluster);
void lines_set_setbacks(struct lines *lines, struct scheduler_job *job, struct setbacks setbacks);
/* As claims_add(). It replaces the job's own claim and, if it is a reservation, its queue's. */
void lines_claim(struct lines *lines, struct scheduler_job *job, struct claim_terms terms,
                 struct booking booking);
/* Does nothing if it has none. */
void lines_drop_claim(struct lines *lines, struct scheduler_job *job);
/* Has the job count as untried. */
void lines_renew(struct scheduler_job *job);

/* As agenda_next() and agenda_fail(). The first may also give NULL once the work is at `limit`. */
struct scheduler_job *lines_next(struct lines *lines, bool *may_borrow, int64_t limit);
void lines_fail(struct scheduler_job *job, const struct failed_try *failure);

/* How many jobs in a queue come before one of this priority and ID, and could run some day. The
 * count takes bounded time, so it is an estimate in a queue with thousands of routes, or with
 * hundreds of lines of several jobs that cannot run. */
size_t lines_count_ahead(struct lines *lines, const struct queue *queue, int32_t priority,
                         int64_t id, bool goes_first);
/* The job that an item of a lane is. */
struct scheduler_job *lines_job_of(struct ranking_item *item);
