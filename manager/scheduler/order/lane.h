/* The waiting jobs of one route, which share a ClusterQueue and a priority, in order of age.
 *
 * A queue's ranking holds no jobs, but only entries: for each of its lanes, one for the first job
 * in each stage. So a lane changes its priority or its queue by moving a few entries, and a queue
 * moves all its jobs from one stage to another by moving its entries. A lane learns of such a move
 * when it is next touched, from the stages that its entries are then in. */
#pragma once

#include "manager/scheduler/support/ranking.h"

/* See agenda.c. */
enum stage {
    STAGE_NEW,
    STAGE_FAILED,
    STAGE_UNSWEPT,
    STAGE_SWEPT,
    STAGE_FOLLOWING, /* it is not tried, since it is behind a job that is just like it */
    STAGE_DORMANT = RANKING_UNCOUNTED
};

/* A job is an item whose key is its ID, and whose rank is one of these. A preemptor's room is
 * spoken for, so a StrictFIFO queue would be stuck if a newcomer could go before it. */
enum {
    RANK_ORDINARY,
    RANK_FIRST, /* ahead of the ordinary jobs of its priority, in every lane */
    RANK_PREEMPTOR
};

struct lane;

struct lane *lane_create(void);
/* It must be empty. */
void lane_destroy(struct lane *lane);

/* Keeps the lane's entries in a queue's ranking, or in none if that is NULL. Jobs with an ID up to
 * `paused_through` get none. With `renew`, each job that was tried becomes STAGE_NEW. */
void lane_attach(struct lane *lane, struct ranking *entries, int32_t priority,
                 int64_t paused_through, bool renew);

void lane_add(struct lane *lane, struct ranking_item *job, enum stage stage);
void lane_remove(struct lane *lane, struct ranking_item *job);
enum stage lane_stage(struct lane *lane, const struct ranking_item *job);
void lane_set_stage(struct lane *lane, struct ranking_item *job, enum stage stage);

/* The job that an entry stands for. */
struct ranking_item *lane_entry_job(const struct ranking_item *entry);

/* The job after this one among those that the entry stands for, or NULL. */
struct ranking_item *lane_entry_next_job(const struct ranking_item *entry,
                                         const struct ranking_item *job);

/* How many jobs, neither paused nor dormant, come before one with this ID that is RANK_FIRST, or
 * else ordinary. */
size_t lane_count_before(struct lane *lane, int64_t id, bool goes_first);
/* The next dormant job that is not paused, or NULL. `previous` may be NULL. */
struct ranking_item *lane_next_dormant(struct lane *lane, const struct ranking_item *previous);
