#include "manager/usage/goodput.h"

#include "manager/usage/units.h"

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* The times need not be in order: an attempt may be stopped before it starts, and one that ended
 * unseen before a restore is taken to have ended when it was placed. */
void goodput_add_attempt(struct placed_time *time, const struct attempt_row *attempt, int64_t now)
{
    const struct lifecycle_attempt *life = &attempt->life;
    int64_t end = clamp(life->charged ? now : life->ended_at, life->placed_at, CLOCK_NEVER);
    int64_t stop = clamp(life->stopped_at, life->placed_at, end);
    int64_t start = clamp(life->started_at, life->placed_at, stop);
    int64_t spell = stop - clamp(life->short_since, start, stop);
    int64_t idle = clamp(life->time_lost + spell, 0, stop - start);
    time->starting += start - life->placed_at;
    time->running += stop - start - idle;
    time->lost += idle + end - stop;
}

static void set_seconds(json_t *description, const char *member, int64_t duration)
{
    tree_set(description, units_number((double)duration / CLOCK_SECOND), member);
}

void goodput_describe(json_t *description, const struct placed_time *time, int64_t age)
{
    /* The clock of an attached cluster, which dates the submission, may be ahead. */
    int64_t placed = time->starting + time->running + time->lost;
    int64_t waiting = age > placed ? age - placed : 0;
    set_seconds(description, "ageSeconds", waiting + placed);
    set_seconds(description, "waitingSeconds", waiting);
    set_seconds(description, "startingSeconds", time->starting);
    set_seconds(description, "runningSeconds", time->running);
    set_seconds(description, "lostSeconds", time->lost);
}
