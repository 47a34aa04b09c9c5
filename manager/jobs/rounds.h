/* The manager's own work, done in short rounds. A round gives each duty one bounded step. One runs
 * just before each commit, so that what follows from a write shares its sync, and more run as
 * chores while work is left. */
#pragma once

#include "common/base/chores.h"
#include "manager/store/store.h"

struct rounds;

/* In the order of a round. */
enum duty_stage {
    DUTY_UPKEEP,
    DUTY_BEFORE_PLACING, /* nothing is placed while one of these has work left */
    DUTY_PLACING,
    DUTY_AFTER_PLACING,
    DUTY_STAGES
};

/* In place of a time: as soon as others have had their turn. */
#define ROUNDS_AT_ONCE 0

struct duty {
    enum duty_stage stage;
    /* Takes about a millisecond at most, and next to nothing when there is nothing to do. It may
     * set `*again`, which is CLOCK_NEVER, to the monotonic time by which it needs another round. A
     * failure dooms the transaction. */
    int (*step)(void *context, int64_t *again, struct error *error);
    void *context;
};

void rounds_add(struct rounds *rounds, struct duty duty);
/* Drops the duties that have this context. */
void rounds_remove(struct rounds *rounds, const void *context);
/* Asks for a round, because something has changed. */
void rounds_wake(struct rounds *rounds);
/* Runs no more of them. */
void rounds_stop(struct rounds *rounds);
/* The value for `*again` that stands for a time on the steady clock, or for CLOCK_NEVER. */
int64_t rounds_time_of(int64_t instant);

/* For this folder. */
struct rounds *rounds_create(struct event_base *loop, struct chores *chores, struct store *store);
void rounds_destroy(struct rounds *rounds);
