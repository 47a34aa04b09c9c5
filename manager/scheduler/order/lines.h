/* The waiting jobs, in lines. A line is the jobs of one shape, which differ only in age and in how
 * long they will run. So if the first does not fit then none does, unless it is short enough to be
 * backfilled. A job with circumstances of its own leaves its line and is tried by itself. */
#pragma once

#include "manager/scheduler/charges/claims.h"
#include "manager/scheduler/charges/setbacks.h"
#include "manager/scheduler/order/routes.h"
#include "manager/scheduler/shapes/preferences.h"

struct lines;
struct scheduler_shape;
struct scheduler_job;

/* Of a queue's first blocked job for which no promise could be found. No job behind it gets the
 * queue's promise: the order within a queue need not be the one between queues, so promises could
 * then displace one another in a ring. */
struct refusal {
    struct scheduler_job *job;
    struct precedence precedence;
    uint64_t made_in;    /* see claims_changes() */
    bool was_open_ended; /* not even such a promise could be found */
};

struct circumstances {
    struct preferences preferences;
    struct setbacks setbacks;
    struct claim *claim; /* its owner is the job */
    struct refusal *refusal;
    char *gate; /* why it is never tried, or NULL */
    /* Once an overrun has put off its promise, the time that was promised; otherwise 0. Promises
     * come and go with edits, and that must not make way for more that overrun. */
    int64_t missed_deadline;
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

/* See struct scheduler_arrival. */
struct job_facts {
    int64_t id;
    int64_t since;
    int64_t submitted_at;
    struct run_terms terms;
};

struct scheduler_job *lines_add_job(struct lines *lines, struct scheduler_shape *shape,
                                    const struct job_facts *facts);
void lines_remove_job(struct lines *lines, struct scheduler_job *job);
/* See scheduler_pause_through(). */
void lines_pause_through(struct lines *lines, int64_t id);
/* Follows a change in a queue's order, until the work reaches `limit`. No job may be tried until
 * all are in order. */
void lines_reorder(struct lines *lines, int64_t limit);
bool lines_are_in_order(const struct lines *lines);

int64_t lines_job_id(const struct scheduler_job *job);
int64_t lines_job_since(const struct scheduler_job *job);
struct route *lines_job_route(const struct scheduler_job *job);
struct precedence lines_job_precedence(const struct scheduler_job *job);
struct run_estimate lines_job_estimate(const struct scheduler_job *job);
/* Whether it, or the first of its line, was found not to fit even if nothing else ran. */
bool lines_job_is_dormant(const struct scheduler_job *job);
const struct scheduler_shape *lines_job_shared_shape(const struct scheduler_job *job);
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
/* As claims_add(). It replaces the job's own claim and, if it is a promise, its queue's. */
void lines_claim(struct lines *lines, struct scheduler_job *job, struct claim_draft draft);
/* Drops any promise that the job has, and makes it its queue's refused job. */
void lines_refuse(struct lines *lines, struct refusal refusal);
/* NULL if the queue has none. */
const struct refusal *lines_refusal(const struct lines *lines, const struct queue *queue);
/* For a change of configuration. */
void lines_drop_refusals(struct lines *lines);
/* Drops its claim or its refusal, if it has one. */
void lines_drop_claim(struct lines *lines, struct scheduler_job *job);
/* Has the job count as untried. */
void lines_renew(struct scheduler_job *job);

/* As agenda_next() and agenda_fail(). The first may also give NULL once the work is at `limit`. */
struct scheduler_job *lines_next(struct lines *lines, bool *may_borrow, int64_t limit);
void lines_fail(struct lines *lines, struct scheduler_job *job, const struct failed_try *failure);

struct scheduler_job *lines_job_of(struct lane_job *job);
