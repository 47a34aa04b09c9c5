/* What the API may tell of the manager that serves it, as one replica among others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct standbys;

enum replica_mode {
    REPLICA_STAND_ALONE, /* not attached; nothing else in the facts is set */
    REPLICA_OFFLINE,     /* an attached manager's data, started with --offline; only `frozen_at` */
    REPLICA_SOLO,        /* attached, but it may not use a Lease; its epoch is 0 */
    REPLICA_ELECTED,     /* it took the Lease, with or without a --replica-url */
};

/* The strings are borrowed until the loop next runs. */
struct replica_facts {
    enum replica_mode mode;
    const char *name;
    const char *url;       /* NULL without --replica-url */
    const char *namespace; /* of the Lease and the Secrets */
    const char *refusal;   /* REPLICA_SOLO: what the cluster said when it was asked for them */
    int64_t frozen_at;     /* REPLICA_OFFLINE: the last steady instant of the data */
    int64_t epoch;
    int64_t leads_since;  /* a date */
    int64_t terms;        /* how many this process has begun */
    int64_t recent_terms; /* how many it has seen begin in the last hour, on any replica */
    const struct standbys *standbys; /* see manager/replication/standbys.h */
    bool is_lapsed;                  /* it cannot renew its Lease, so it only serves reads */
};
