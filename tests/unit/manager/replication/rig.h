/* Replicas with real folders, threads and HTTPS on loopback, and a workload for whichever leads. */
#pragma once

#include "tests/unit/support.h"

#include <event2/event.h>

#include "common/base/clock.h"
#include "manager/replication/replication.h"
#include "manager/replication/standbys.h"
#include "manager/store/leading.h"

#define RIG_SECRET "the replicas' secret"

/* Each server's sweep wakes the loop each second, so the time is checked at least that often. */
#define RUN_UNTIL(rig, condition)                                                                  \
    for (int64_t give_up = clock_monotonic() + 2 * CLOCK_MINUTE; !(condition);                     \
         event_base_loop((rig)->loop, EVLOOP_ONCE))                                                \
    assert_true(clock_monotonic() < give_up)

struct replica {
    struct rig *rig;
    char name[2];
    char *folder;
    char *url;
    struct http_server *server;
    struct replication *replication;
    struct store *store; /* while it leads */
};

struct rig {
    struct event_base *loop;
    char *folder;
    struct peers *peers;
    struct replica a, b, c;
    int64_t epoch;
    uint64_t random;
    json_t *digests; /* of each leader's database after each of its commits */
    bool notes_digests;
};

int rig_set_up(void **state);
int rig_tear_down(void **state);

/* Only `replication` comes and goes. All three replicas are started at first. */
void rig_start(struct replica *replica);
void rig_stop(struct replica *replica);
/* In the next epoch. */
void rig_lead(struct replica *replica);
void rig_resign(struct replica *replica);
/* True if a standby has everything. The second also resigns. */
bool rig_await_hand_over(struct replica *replica, int64_t limit);
bool rig_hand_over(struct replica *replica);
void rig_follow(struct replica *standby, const struct replica *leader);
/* Runs replication_seek_better() to its end, with all three replicas to ask. */
void rig_seek_better(struct replica *candidate);

/* Zeroed, but for a lag of CLOCK_NEVER, if the leader does not list it. */
struct standby_facts rig_facts(const struct replica *leader, const struct replica *standby);
/* Waits until the leader says that the standby has everything, and compares their databases. */
void rig_await_copy(const struct replica *leader, const struct replica *standby);
/* Checks that the folder holds no database, or one that a leader had after some commit. */
void rig_check_copy(const struct replica *standby);
/* A snapshot is a new file. */
int64_t rig_inode(const struct replica *replica);
/* The number of the folder's files that match the pattern. */
size_t rig_count_files(const struct replica *replica, const char *pattern);

size_t rig_random(struct rig *rig, size_t limit);
/* Random transactions, some of which fail, with the loop running between their statements. */
void rig_work(struct replica *leader, size_t statements);
/* One commit that replaces a row with this many bytes. */
void rig_write_large(struct replica *leader, int64_t row, size_t size);
