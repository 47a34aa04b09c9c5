/* A replica's data folder, for the life of the process. A leader opens it as a store and sends each
 * commit to its standbys. A standby keeps a copy of the leader's database there, which is always
 * what that database was after some commit. docs/replication.md describes how.
 *
 * No callback comes from within a function declared here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/document/tree.h"

/* The requests under /replica/v1/ that replication_handle() answers have this third segment. */
#define REPLICATION_SEGMENT "history"

struct event_base;
struct http_request;
struct peers;
struct replication;
struct standbys;
struct store;

/* Makes the folder and locks it. Refuses one that another manager holds. */
struct replication *replication_create(struct event_base *loop, const char *folder,
                                       struct error *error);
/* Resigns, or stops following. Accepts NULL. */
void replication_destroy(struct replication *replication);

/* Says how this replica calls the others, and what they know it as. Without this it cannot follow,
 * and as a leader it keeps no journal. `peers` is borrowed, and the texts are copied. */
void replication_join(struct replication *replication, struct peers *peers, const char *name,
                      const char *url);

/* How good the folder's data is. Of two, the better has the higher epoch, and then commit. */
struct replication_position {
    bool is_empty; /* there is no database */
    /* It cannot be read, or is in a newer format than this version knows, so leading would fail. */
    bool is_unusable;
    /* It ends with the last commit of a term that was handed over. */
    bool is_handed_over;
    /* Both are 0 for data that no term wrote last: a backup, or that of an earlier release. */
    int64_t epoch;
    int64_t commit;
};

/* In any role, and with no I/O. A standby's counts all that it has received. */
struct replication_position replication_position(const struct replication *replication);

/* Keeps the copy in step with the leader at `url`, trying again for as long as it takes. It takes
 * nothing from a leader whose epoch is below `epoch`. NULL stops following, and the same arguments
 * again change nothing. It must not be leading. */
void replication_follow(struct replication *replication, const char *url, int64_t epoch);

/* For a replica that has won the Lease in `epoch`, before it leads. It asks the replicas at `urls`
 * how far their copies go, and fetches the best if that has much that its own lacks. False until
 * that is over, when `done` is called: usually at once, and within 6 s. Only a URL given to
 * replication_follow() interrupts it. */
bool replication_seek_better(struct replication *replication, const json_t *urls, int64_t epoch,
                             void (*done)(void *context), void *context);

/* Renames the database, so that the folder counts as empty. It must not be leading. */
int replication_set_aside(struct replication *replication, struct error *error);

/* Stops following, and opens the store for a term, in place of store_open(). `last_epoch` is that
 * of the term before, or 0 if nobody knows. Revisions leap, unless the copy has all of that term.
 * timekeeper_start() then carries on the last leader's clock. A solo manager's epoch is 0. */
struct store *replication_lead(struct replication *replication, int64_t epoch, int64_t last_epoch,
                               struct error *error);
/* Makes the term's last commit, so whatever writes to the store must be gone. Calls back once a
 * standby has everything, or none is connected, or after `limit`; but not after a resignation. */
void replication_hand_over(struct replication *replication, int64_t limit,
                           void (*done)(void *context, bool is_copied), void *context);
/* Ends the standbys' streams and closes the store, in place of store_close(). It does nothing if
 * there is no term. The replica may follow or lead again. */
void replication_resign(struct replication *replication);

/* Answers a request that is known to come from a replica. */
void replication_handle(struct replication *replication, struct http_request *request);

/* Sets two of a standby's facts, if it is listed. Either text may be NULL. */
void replication_remark_on_standby(struct replication *replication, const char *name,
                                   const char *url_problem, const char *other_flags);
/* For standbys.h. It lives until the resignation, and is NULL without a term. */
const struct standbys *replication_standbys(const struct replication *replication);
