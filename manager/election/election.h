/* One replica's part in choosing the leader, through a Lease on the attached cluster. rules.h has
 * the protocol. It has connections of its own, so that no renewal waits behind other requests. */
#pragma once

#include "common/kube/kube_client.h"
#include "manager/election/rules.h"

struct election;

#define ELECTION_LEASE "ferry-manager"
/* A number beyond this is taken for damage. It is the largest that every JSON reader keeps. */
#define ELECTION_HIGHEST_EPOCH ((INT64_C(1) << 53) - 1)

/* Everything is copied. */
struct election_options {
    const struct kubeconfig *cluster;
    const char *namespace;
    const char *name;
    const char *url;  /* where the other replicas reach this one; NULL if there are to be none */
    const char *seat; /* see seat.h */

    void *context;
    /* How far this replica's data goes at this moment. It is not asked of a leader. */
    struct rules_position (*position)(void *context);
    /* The URLs of a leader's standbys, as a new array. */
    json_t *(*standbys)(void *context);
    /* Any answer below may have changed. It comes from the loop, and from no other callback. */
    void (*changed)(void *context);
};

/* Whether the client may keep the Lease, by dry runs. ERROR_FORBIDDEN if it may not. It runs the
 * loop. */
int election_check_rights(struct kube_client *client, const char *namespace, struct error *error);

/* It stands as a candidate as soon as the loop runs. */
struct election *election_create(struct event_base *loop, const struct election_options *options,
                                 struct error *error);
/* Releases nothing. Accepts NULL. */
void election_destroy(struct election *election);

/* The epoch of this replica's term, which may have lapsed, or 0 unless it leads. */
int64_t election_epoch(const struct election *election);
/* The epoch that the Lease had before that term, or 0. */
int64_t election_last_epoch(const struct election *election);
/* See rules_hold() and rules_find_whole(). */
bool election_is_held(const struct election *election);
bool election_finds_whole(const struct election *election, struct rules_position data);
/* False while the cluster does not answer. */
bool election_is_in_touch(const struct election *election);

/* The strings are borrowed until the loop next runs. */
struct election_leader {
    int64_t epoch; /* 0 if there is no leader */
    const char *name;
    const char *url; /* NULL if it has none */
};

/* The latest leader that this replica knows of, from the Lease or from a peer. It may be this one,
 * and may have died. */
struct election_leader election_leader(const struct election *election);
/* True if another process has been seen to renew the Lease, and holds it still. */
bool election_has_live_rival(const struct election *election);
/* The URLs of the other replicas that the Lease has named lately. A borrowed array. */
const json_t *election_peers(const struct election *election);

/* A peer knows of this leader. A term with a lower epoch ends. */
void election_hear(struct election *election, struct election_leader leader);
/* Some term has had this epoch. One with a lower epoch ends, and the next bid is higher. */
void election_exceed(struct election *election, int64_t epoch);
/* The Lease is not held until it has been renewed again. */
void election_doubt(struct election *election);

/* A term's start stopped the loop for this long. A start that outlasted the Lease would do so on
 * every replica in turn, so the next bid asks for enough time. */
void election_note_slow_start(struct election *election, int64_t blocked);
/* The term has started, so the Lease goes back to its usual duration. */
void election_note_started(struct election *election);
/* The term's data now has all that earlier leaders decided. */
void election_note_caught_up(struct election *election);

/* Ends the term, if there is one, and releases the Lease. `end` is the number at which the term's
 * data ended, or negative. It bids again after `pause`, which may be CLOCK_NEVER. */
void election_resign(struct election *election, int64_t end, int64_t pause);
/* True while the Lease names this process, or a write that would make it so is under way. */
bool election_is_named(const struct election *election);
