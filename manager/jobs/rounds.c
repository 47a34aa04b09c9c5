#include "manager/jobs/rounds.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/timer.h"

/* After a failed commit, so that a full disk is not tried in a tight loop. */
#define REST CLOCK_SECOND

struct rounds {
    struct store *store;
    struct chore *chore;
    struct timer *timer;
    struct duty *duties;
    size_t count;
    size_t capacity;
    bool is_due;
    bool is_resting; /* until the timer fires */
};

int64_t rounds_time_of(int64_t instant)
{
    if (instant == CLOCK_NEVER)
        return CLOCK_NEVER;
    int64_t delay = instant - clock_steady();
    if (delay <= 0)
        return ROUNDS_AT_ONCE;
    return clock_monotonic() + (delay < CLOCK_DAY ? delay : CLOCK_DAY);
}

/* Lowers `*again` to the earliest that the stage's duties ask for. */
static int run_stage(struct rounds *rounds, enum duty_stage stage, int64_t *again,
                     struct error *error)
{
    for (size_t index = 0; index < rounds->count; index++) {
        const struct duty *duty = &rounds->duties[index];
        int64_t wanted = CLOCK_NEVER;
        if (duty->stage == stage && duty->step(duty->context, &wanted, error) < 0)
            return -1;
        *again = wanted < *again ? wanted : *again;
    }
    return 0;
}

static int run_duties(struct rounds *rounds, int64_t *again, struct error *error)
{
    int64_t before_placing = CLOCK_NEVER;
    if (run_stage(rounds, DUTY_UPKEEP, again, error) < 0 ||
        run_stage(rounds, DUTY_BEFORE_PLACING, &before_placing, error) < 0 ||
        (before_placing != ROUNDS_AT_ONCE && run_stage(rounds, DUTY_PLACING, again, error) < 0))
        return -1;
    *again = before_placing < *again ? before_placing : *again;
    return run_stage(rounds, DUTY_AFTER_PLACING, again, error);
}

static void run_round(void *context)
{
    struct rounds *rounds = context;
    struct error error;
    if (!rounds->is_due || rounds->is_resting || store_check(rounds->store, &error) < 0)
        return;
    /* What the round itself changes may give an earlier duty work, and so asks for another. */
    rounds->is_due = false;
    int64_t again = CLOCK_NEVER;
    if (run_duties(rounds, &again, &error) < 0)
        store_abandon(rounds->store, &error);
    else if (again == ROUNDS_AT_ONCE)
        rounds_wake(rounds);
    else if (again == CLOCK_NEVER)
        timer_stop(rounds->timer);
    else
        timer_start(rounds->timer, again - clock_monotonic());
}

static void on_timer(void *context)
{
    struct rounds *rounds = context;
    rounds->is_resting = false;
    rounds_wake(rounds);
}

static void follow_commit(void *context, const struct error *failure)
{
    struct rounds *rounds = context;
    if (!failure || rounds->is_resting)
        return;
    rounds->is_resting = true;
    timer_start(rounds->timer, REST);
}

void rounds_wake(struct rounds *rounds)
{
    rounds->is_due = true;
    chore_wake(rounds->chore);
}

void rounds_stop(struct rounds *rounds)
{
    rounds->is_resting = true;
    timer_stop(rounds->timer);
}

void rounds_add(struct rounds *rounds, struct duty duty)
{
    rounds->duties =
        memory_reserve(rounds->duties, &rounds->capacity, rounds->count + 1, sizeof duty);
    rounds->duties[rounds->count++] = duty;
}

void rounds_remove(struct rounds *rounds, const void *context)
{
    size_t kept = 0;
    for (size_t index = 0; index < rounds->count; index++)
        if (rounds->duties[index].context != context)
            rounds->duties[kept++] = rounds->duties[index];
    rounds->count = kept;
}

struct rounds *rounds_create(struct event_base *loop, struct chores *chores, struct store *store)
{
    struct rounds *rounds = memory_allocate(sizeof *rounds);
    *rounds = (struct rounds){.store = store,
                              .chore = chore_create(chores, CHORE_OWNER_SYSTEM, run_round, rounds),
                              .timer = timer_new(loop, on_timer, rounds),
                              .is_resting = true};
    /* The parts that add duties are made later, and may commit meanwhile. */
    timer_start(rounds->timer, 0);
    store_before_commit(store, run_round, rounds);
    store_on_commit(store, follow_commit, rounds);
    return rounds;
}

void rounds_destroy(struct rounds *rounds)
{
    store_forget(rounds->store, rounds);
    chore_destroy(rounds->chore);
    timer_destroy(rounds->timer);
    free(rounds->duties);
    free(rounds);
}
