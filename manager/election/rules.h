/* The rules by which one replica takes, keeps and gives up the Lease. They do no I/O and read no
 * clock: each step is told what happened and when, and says what to ask of the cluster next.
 *
 * Every write is conditional on the Lease as it was last seen, and one request is out at a time.
 * Times are on a clock that runs through pauses and sleep. */
#pragma once

#include "common/base/clock.h"

/* A candidate takes a Lease that it has seen unchanged for this long. */
#define RULES_DURATION (5 * CLOCK_SECOND)
/* The leader counts this from when it sent its last good write, so it stops before one may. */
#define RULES_HOLD (4 * CLOCK_SECOND)
#define RULES_RENEWAL CLOCK_SECOND
/* Leaves time for a second try before the hold ends. */
#define RULES_TIMEOUT (2 * CLOCK_SECOND)

/* How far a replica's data goes. */
struct rules_position {
    bool is_empty;
    int64_t epoch;       /* of the leader that last wrote it, or 0 */
    int64_t number;      /* of its commits */
    bool is_unreachable; /* by the other replicas, which could then not follow it */
};

/* What the rules need to know of the Lease. */
struct rules_lease {
    bool exists;
    int64_t version;
    int64_t epoch;
    int64_t duration;
    bool is_vacant;  /* it has no holder */
    bool is_mine;    /* its holder is this very process */
    bool is_my_seat; /* it was last held from this folder; see seat.h */
    /* Its last holder's data had all that earlier leaders decided. */
    bool is_caught_up;
    bool has_end; /* it was released with the number at which that data ended */
    int64_t end;
};

enum rules_event_kind {
    RULES_TICK,
    RULES_WATCHED,  /* a watch showed `lease`, which exists */
    RULES_ANSWERED, /* the request that was out succeeded, and `lease` is the result */
    RULES_REFUSED,  /* it was a write, and the Lease was not as it supposed */
    RULES_FAILED,   /* it failed in another way, and may have been carried out all the same */
    RULES_HASTENED, /* the Lease should be written or read again soon */
    RULES_DOUBTED,  /* the hold is void until a renewal that is sent from now on succeeds */
    RULES_RIVALLED, /* a peer knows of a term with `epoch` */
    RULES_RESIGNED, /* give the Lease up, and do not take it before `until` */
};

struct rules_event {
    enum rules_event_kind kind;
    int64_t now;
    int64_t date;
    struct rules_position data;
    struct rules_lease lease;
    int64_t epoch;
    int64_t until;
};

enum rules_request {
    RULES_NO_REQUEST,
    RULES_READ,
    RULES_ACQUIRE, /* these three create the Lease if it does not exist */
    RULES_RENEW,
    RULES_RELEASE,
};

/* Start from zeros, but for `has_peers`. Only rules_step() changes it. */
struct rules {
    bool has_peers;

    bool has_looked;
    struct rules_lease lease; /* as last seen */
    bool is_lease_suspect;    /* it must be read before it is written */
    int64_t free_at;          /* when its holder's hold is sure to be over */
    int64_t heard_at;         /* from the cluster */
    int64_t in_touch_since;
    int64_t highest_epoch;

    enum rules_request request; /* the one that is out */
    int64_t sent_at;
    bool was_overtaken; /* by the watch, since then */
    int64_t quiet_until;

    bool leads;
    int64_t epoch;                /* of its term, or of its bid for one */
    struct rules_lease inherited; /* the Lease that the bid replaces */
    int64_t held_until;
    int64_t renew_at;
    int64_t doubted_at;
    int64_t abstains_until;
};

struct rules_outcome {
    bool took_lease;            /* the event's `lease` is now the one last seen */
    bool timed_out;             /* cancel the request that was out */
    enum rules_request request; /* to be sent now */
    int64_t wake_at;            /* when RULES_TICK is due */
};

struct rules_outcome rules_step(struct rules *rules, const struct rules_event *event);

/* True while no other replica can have taken the Lease. */
bool rules_hold(const struct rules *rules, int64_t now);
/* False once the cluster has been silent for longer than one request may take. */
bool rules_are_in_touch(const struct rules *rules, int64_t now);
/* For a leader: whether this data has all that the leaders before it decided. */
bool rules_find_whole(const struct rules *rules, struct rules_position data);
