/* The folder while this replica does not lead, and the stream that keeps its copy in step. Private
 * to this folder. */
#pragma once

#include "manager/replication/heard_clock.h"
#include "manager/replication/replication.h"

struct errands;
struct follower;

/* Who this replica is to the others. */
struct membership {
    struct peers *peers; /* NULL until it has joined them */
    char *name;
    char *url;
};

/* All is borrowed. */
struct follower *follower_create(struct event_base *loop, const char *folder,
                                 struct errands *errands, const struct membership *membership);
/* Blocks until the commits that it has received are in the copy, and returns the clock that goes
 * with that. */
struct heard_clock follower_destroy(struct follower *follower);

/* See replication.h. */
void follower_follow(struct follower *follower, const char *url, int64_t epoch);
struct replication_position follower_position(const struct follower *follower);
int follower_set_aside(struct follower *follower, struct error *error);
