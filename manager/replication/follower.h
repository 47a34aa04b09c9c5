/* The folder while this replica does not lead, and the stream that keeps its copy in step. Private
 * to this folder. */
#pragma once

#include "manager/replication/heard_clock.h"
#include "manager/replication/replication.h"
#include "manager/store/ancestry.h"

struct errands;
struct follower;

/* Who this replica is to the others. */
struct introduction {
    struct peers *peers; /* NULL until it has joined them */
    char *name;
    char *url;
};

/* All is borrowed. */
struct follower *follower_create(struct event_base *loop, const char *folder,
                                 struct errands *errands, const struct introduction *introduction);
/* Blocks until the commits that it has received are in the copy, and returns the clock that goes
 * with that. */
struct heard_clock follower_destroy(struct follower *follower);

/* See replication.h. */
void follower_follow(struct follower *follower, const char *url, int64_t epoch);
struct replication_position follower_position(const struct follower *follower);
int follower_set_aside(struct follower *follower, struct error *error);

/* Tries once to replace the copy with that of the standby at `url`. When that is over, `fetched` is
 * called, perhaps at once and more than once, until follower_follow() ends this. */
void follower_fetch(struct follower *follower, const char *url, void (*fetched)(void *context),
                    void *context);

/* Those of the copy. They live, and change, with the follower. */
const struct ancestry *follower_ancestry(const struct follower *follower);
const struct heard_clock *follower_clock(const struct follower *follower);
