/* The waiting jobs of one route, which share a ClusterQueue and a priority, in their order.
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

enum {
    RANK_ORDINARY,
    RANK_FIRST,    /* ahead of the ordinary jobs of its priority, in every lane */
    RANK_PREEMPTOR /* and ahead of those too */
};

/* Keys from here on are those of ordinary jobs in a ShortestFirst queue. All others are IDs. */
#define LANE_TIMED_KEYS (INT64_C(1) << 62)

struct lane_job {
    struct ranking_item item; /* its rank is one of those above, and its weight its bulk */
    int64_t id;
};

/* The key of a job that is ordered as if it had been submitted at that time. */
int64_t lane_timed_key(int64_t time, int64_t id);

struct lane;

struct lane *lane_create(void);
/* It must be empty. */
void lane_destroy(struct lane *lane);

struct lane_terms {
    struct ranking *entries; /* a queue's, or NULL */
    int32_t priority;
    /* A preemptor's room is spoken for, so a StrictFIFO queue could be stuck if a newcomer went
     * before it. There its entry has the rank LANE_TOP_RANK. */
    bool is_strict;
    int64_t paused_through; /* jobs with a key up to this get no entry */
};

enum {
    LANE_TOP_RANK = INT32_MAX
};

/* With `renew`, each job that was tried becomes STAGE_NEW. */
void lane_attach(struct lane *lane, struct lane_terms terms, bool renew);
/* Puts its jobs with timed keys back by that long, against those of other lanes. False if that is
 * no change. */
bool lane_set_delay(struct lane *lane, int64_t delay);
/* A job's key, with the delay. */
int64_t lane_delayed_key(const struct lane *lane, int64_t key);

void lane_add(struct lane *lane, struct lane_job *job, enum stage stage);
void lane_remove(struct lane *lane, struct lane_job *job);
enum stage lane_stage(struct lane *lane, const struct lane_job *job);
void lane_set_stage(struct lane *lane, struct lane_job *job, enum stage stage);

/* The least of its jobs' bulks; see route_bulk_of(). */
uint32_t lane_least_bulk(const struct lane *lane);
/* Each job that is due to be tried again counts as having failed. */
void lane_fail_all(struct lane *lane);

/* The job that an entry stands for. */
struct lane_job *lane_entry_job(const struct ranking_item *entry);
/* The entry's rank, and a key that goes by age alone, to compare with other queues'. */
struct ranking_item lane_entry_by_age(const struct ranking_item *entry);
/* The job after this one among those that the entry stands for, or NULL. */
struct lane_job *lane_entry_next_job(const struct ranking_item *entry, const struct lane_job *job);

/* How many jobs, neither paused nor dormant, come before one with this delayed key that is
 * RANK_FIRST, or else ordinary. */
size_t lane_count_before(struct lane *lane, int64_t key, bool goes_first);
/* The next job that is not paused, among those that are dormant or those that are not; or NULL.
 * `previous` may be NULL. */
struct lane_job *lane_job_after(struct lane *lane, const struct lane_job *previous, bool dormant);
