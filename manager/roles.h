/* How a replica moves between its roles. Private to this folder.
 *
 * Whatever happens only asks for roles_settle(), which compares the election with what is running,
 * and takes the next step. So a term never starts or ends from within a callback of its own. */
#pragma once

#include "manager/election/gossip.h"
#include "manager/leadership.h"
#include "manager/readiness.h"
#include "manager/relay/relay.h"

enum {
    ROLES_REMEMBERED_TERMS = 64
};

struct departure {
    bool has_begun;
    bool has_successor;   /* another replica may serve in its place */
    bool has_held_writes; /* it has asked the relay to hold new writes back */
    bool are_writes_done;
    bool is_drained;
    /* Monotonic, or 0: when it left the election, and since when it has known of no leader. */
    int64_t resigned_at;
    int64_t leaderless_since;
};

struct replica {
    struct event_base *loop;
    const struct manager_options *options;
    struct membership *membership;
    struct front *front;
    struct peers *peers;
    struct relay *relay;
    struct election *election; /* NULL for a solo manager, as are the next two */
    struct gossip *gossip;
    struct roll_call *roll_call;
    struct timer *settling;

    struct leadership *leadership; /* NULL unless it leads */
    int64_t terms;
    int64_t failure_pause; /* after the next term that fails */
    int64_t known_epoch;
    int64_t term_starts[ROLES_REMEMBERED_TERMS]; /* monotonic, in a ring; any replica's */
    size_t term_start_count;

    struct readiness readiness;
    bool is_announced; /* admin.kubeconfig has been written */
    struct departure departure;
    bool has_failed;
    struct error failure;
    bool has_ended;
};

/* Each takes the replica. */
void roles_settle(void *context);
void roles_settle_soon(void *context);
int roles_write_admin(void *context, struct error *error);

/* NULL unless it leads, and takes requests. */
const struct workings *roles_workings(const struct replica *replica);
enum gossip_service roles_service(const struct replica *replica);
/* Ends the term, if there is one. */
void roles_end_term(struct replica *replica);

/* departure.c: the way out. */
void departure_begin(struct replica *replica);
/* Takes the next step, if it has begun. */
void departure_advance(struct replica *replica);
