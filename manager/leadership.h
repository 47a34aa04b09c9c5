/* One term of an attached manager: the store, the ledger and the workings, from their start to
 * their end. It never runs the loop. */
#pragma once

#include "manager/election/election.h"
#include "manager/front.h"
#include "manager/membership.h"
#include "manager/workings.h"

struct leadership;

/* In their order, though any may be the last. */
enum leadership_stage {
    LEADERSHIP_STARTING,
    LEADERSHIP_FAILED, /* to start, or for a while to store anything; see leadership_failure() */
    LEADERSHIP_SERVING,
    LEADERSHIP_WINDING_DOWN, /* it still serves, and places nothing */
    LEADERSHIP_WOUND_DOWN,   /* likewise, and waits for leadership_hand_over() */
    LEADERSHIP_HANDING_OVER,
    LEADERSHIP_HANDED_OVER,
};

/* All must outlive it. */
struct leadership_options {
    struct event_base *loop;
    const struct manager_options *manager;
    const struct membership *membership;
    const struct front *front;
    struct election *election; /* which it has won; NULL for a solo manager */

    void *context;
    /* Any answer below may have changed. It must destroy nothing. */
    void (*changed)(void *context);
    /* Those that are not the term's own. */
    struct replica_facts (*facts)(void *context);
};

struct leadership *leadership_begin(const struct leadership_options *options);
/* At any stage. It commits what is pending, and answers the requests that it holds. Accepts NULL.
 */
void leadership_end(struct leadership *leadership);

enum leadership_stage leadership_stage(const struct leadership *leadership);
const struct error *leadership_failure(const struct leadership *leadership);
/* NULL unless it takes requests. */
const struct workings *leadership_workings(const struct leadership *leadership);
/* Why it is still starting, if that is more than a matter of moments; or NULL. */
const char *leadership_obstacle(const struct leadership *leadership);

/* Call it after `changed`, and whenever the election's answers may have changed. False if the term
 * must end. */
bool leadership_follow_election(struct leadership *leadership);

/* The two steps of a clean hand-over, from LEADERSHIP_SERVING and from LEADERSHIP_WOUND_DOWN. The
 * second closes the workings, and lets a standby's copy catch up. */
void leadership_wind_down(struct leadership *leadership);
void leadership_hand_over(struct leadership *leadership);

/* How far this replica's data goes, in any role. */
struct rules_position leadership_position(const struct membership *membership);
