/* Which attempts a job may preempt. They are read in order as they are needed, so that
 * taking one victim costs the same however many attempts run. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* Candidates go tier by tier. */
enum tier {
    TIER_OUTSIDER, /* it borrows, and is outside of the `owner` */
    TIER_BORROWER,
    TIER_OWN /* it is in the job's own queue */
};

/* A donor's candidates on one cluster, or on all that are heard from, as far as they have been
 * read. They are kept, since the choice for each cluster begins with the same ones for quota. */
struct reading {
    bool is_open;
    struct capacity *cluster;
    attempt_list read;
    attempt_list heads; /* each cluster's next, or NULL */
};

/* A queue whose attempts may be preempted: the job's own, or one that borrows in its cohort. */
struct donor {
    struct queue *queue;
    enum tier tier;
    int64_t ceiling; /* the highest priority that may be preempted there */
    ARRAY(const struct quota *)
    wanted;              /* its contested quotas; of another queue, those it borrows */
    attempt_list groups; /* the first of each that may have candidates; see admitted_next_group() */
    /* By `to_shrink`: those on all clusters, and on the one that was last asked about. */
    struct reading everywhere[2];
    struct reading nearby[2];
};

struct candidates {
    struct search *search;
    bool within_nominal; /* the job must end up not borrowing */
    bool only_lacks_room;
    charge_list contested; /* its charges that are short, or all of them if only room is */
    /* The lowest account, from the job's queue upwards, whose own quota has space for the job; or
     * NULL. The job takes back from borrowers outside of it as of right. With fair sharing, only
     * the queue counts, and only what is contested. */
    const struct account *owner;
    ARRAY(struct donor) donors; /* the job's own first, and those of one cohort together */
};

/* For the search's selected flavors, and usage as it is now. */
void candidates_find(struct candidates *candidates, struct search *search, bool within_nominal);
/* For a job that preempts nobody, and only takes back growth. */
void candidates_find_none(struct candidates *candidates, struct search *search);
void candidates_release(struct candidates *candidates);

enum tier candidates_tier(const struct candidates *candidates, const struct queue *queue);
/* The highest priority that the job may preempt in another queue in order to borrow. */
int64_t candidates_borrowing_ceiling(const struct search *search);
/* As victims are lifted, another queue or a cohort above it may cease to borrow what is contested,
 * and its attempts are then safe. */
bool candidates_donor_is_liable(const struct candidates *candidates, const struct donor *donor);

/* Whether there is one in this tier or an earlier. An attempt counts here even if it is stopping.
 */
bool candidates_exist(const struct candidates *candidates, enum tier last);

/* Negative if `left` is taken first, by what matters more than their starts: the tier; in one queue
 * that goes by past use, the higher past use; and the lower priority. Ties go by
 * admitted_compare(). */
int candidates_compare(const struct candidates *candidates, const struct scheduler_attempt *left,
                       const struct scheduler_attempt *right);

/* A place among one donor's candidates, which are in the order of candidates_compare(). It is
 * valid until that donor's are asked for on another cluster. */
struct candidate_cursor {
    struct scheduler_attempt *attempt; /* NULL past the last */
    struct donor *donor;
    struct capacity *cluster;
    bool to_shrink;
    size_t position;
};

/* Those on one cluster or, with NULL, those on any cluster that hold contested quota. With
 * `to_shrink`, only those that have pods to give up. Where a minimum run time rules one out, that
 * is noted in the search. */
struct candidate_cursor candidates_first(const struct candidates *candidates, struct donor *donor,
                                         struct capacity *cluster, bool to_shrink);
void candidates_advance(const struct candidates *candidates, struct candidate_cursor *cursor);

/* The item that is first by admitted_compare(), passing over NULLs; or NULL. */
struct scheduler_attempt **candidates_earliest(const attempt_list *heads, int64_t *work);
