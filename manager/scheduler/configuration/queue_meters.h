/* What each ClusterQueue and LocalQueue has used over time. A meter is known by its queue's name
 * and outlives the queue, so that deleting a queue and making it again renews no budget.
 *
 * Attempts come and go without the time being given, so a change to what a queue holds counts from
 * the next call of meters_advance(). */
#pragma once

#include "manager/scheduler/configuration/budget_levels.h"
#include "manager/scheduler/configuration/due_statuses.h"
#include "manager/scheduler/support/tally.h"

#define METER_DEFAULT_HALF_LIFE (7 * CLOCK_DAY)

struct meters;
struct meter;

struct meters *meters_create(struct due_statuses *due);
void meters_destroy(struct meters *meters);

/* Makes it if it is missing. `key` is a ClusterQueue's name, or a LocalQueue's "namespace/name". */
struct meter *meters_get(struct meters *meters, const char *key);
/* Frees those that nothing refers to, and that have counted nothing in the last year. */
void meters_sweep(struct meters *meters);
/* A meter that is kept between sweeps must be held. */
void meter_hold(struct meter *meter);
void meter_let_go(struct meter *meter);

/* A date is `now` plus `offset`. The cost grows with the meters that have changed or are due. True
 * if a budget has been spent or renewed by the passing of time. */
bool meters_advance(struct meters *meters, int64_t now, int64_t offset);
/* When it must next be called, or CLOCK_NEVER. */
int64_t meters_wake_time(const struct meters *meters);

struct meter_terms {
    struct budget budget;
    int64_t half_life;   /* 0 leaves it as it was */
    bool shows_averages; /* in its queue's status */
};

void meter_set_terms(struct meter *meter, struct meter_terms terms);
/* A negative amount gives back. */
void meter_use(struct meter *meter, const char *resource, tally amount);

/* As of the last change, or of a recent sample if something is held. A status that shows these
 * figures therefore stays the same while nothing happens. */
const struct past_use *meter_totals(const struct meter *meter);
/* The same, as of the last call of meters_advance(). */
const struct past_use *meter_settle(struct meter *meter);
/* Takes over `totals`, in place of all that it has counted. */
void meter_restore(struct meter *meter, struct past_use totals);
/* Counts use from before the last call of meters_advance(), which it did not see. */
void meter_add_past(struct meter *meter, const char *resource, double amount, int64_t start,
                    int64_t end);

/* The averages at `now`, weighted and summed, in GPUs. It looks a few minutes further ahead, so it
 * rises as soon as a job is placed. */
double meter_weigh(const struct meter *meter, int64_t now);

/* BUDGET_AMPLE without a budget. */
enum budget_level meter_level(const struct meter *meter);
/* As of meter_totals(); and as of the last call of meters_advance(). */
struct budget_standing meter_sampled_standing(const struct meter *meter);
struct budget_standing meter_present_standing(const struct meter *meter);
