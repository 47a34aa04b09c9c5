#include "manager/scheduler/configuration/queue_meters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "common/kube/gpus.h"
#include "manager/scheduler/support/array.h"

/* How often a status follows steady use, and the run time that a job is charged on entry. */
#define SAMPLING_INTERVAL (5 * CLOCK_MINUTE)

struct flow {
    double weight;
    tally held;
    tally counted; /* what it has held since the totals' moment */
};

struct meter {
    struct meters *meters;
    char *key;
    size_t holders;
    struct meter_terms terms;
    struct past_use totals;
    ARRAY(struct flow) flows; /* one for each of the totals' averages */
    enum budget_level level;
    bool has_new_terms;
    int64_t alarm; /* when it is next settled; INT64_MIN after a change */
    RB_ENTRY(meter) link;
};

struct meters {
    struct due_statuses *due;
    struct map *by_key;
    RB_HEAD(meter_tree, meter) by_alarm; /* those whose alarm is not CLOCK_NEVER */
    int64_t now;
    int64_t offset;
};

static int compare_alarms(const struct meter *left, const struct meter *right)
{
    if (left->alarm != right->alarm)
        return left->alarm < right->alarm ? -1 : 1;
    return strcmp(left->key, right->key);
}

SEARCH_TREE_FUNCTIONS(meter_tree, meter, link, compare_alarms)

static void set_alarm(struct meter *meter, int64_t alarm)
{
    if (meter->alarm == alarm)
        return;
    if (meter->alarm != CLOCK_NEVER)
        RB_REMOVE(meter_tree, &meter->meters->by_alarm, meter);
    meter->alarm = alarm;
    if (meter->alarm != CLOCK_NEVER)
        RB_INSERT(meter_tree, &meter->meters->by_alarm, meter);
}

/* Meters */

struct meters *meters_create(struct due_statuses *due)
{
    struct meters *meters = memory_allocate(sizeof(*meters));
    meters->due = due;
    meters->by_key = map_create();
    return meters;
}

static void meter_destroy(void *value)
{
    struct meter *meter = value;
    set_alarm(meter, CLOCK_NEVER);
    past_use_release(&meter->totals);
    free(meter->flows.items);
    free(meter->key);
    free(meter);
}

void meters_destroy(struct meters *meters)
{
    map_destroy(meters->by_key, meter_destroy);
    free(meters);
}

struct meter *meters_get(struct meters *meters, const char *key)
{
    struct meter *meter = map_get(meters->by_key, key);
    if (meter)
        return meter;
    meter = memory_allocate(sizeof(*meter));
    *meter = (struct meter){meters, text_copy(key), .terms.half_life = METER_DEFAULT_HALF_LIFE,
                            .totals = {.at = meters->now, .date = meters->now + meters->offset},
                            .alarm = CLOCK_NEVER};
    map_put(meters->by_key, key, meter);
    return meter;
}

void meters_sweep(struct meters *meters)
{
    MAP_EACH (struct meter, meter, meters->by_key) {
        bool is_blank = !meter->flows.count && meter->totals.gpu_time[BUDGET_YEAR] == 0;
        if (!meter->holders && (is_blank || meters->now - meter->totals.at > PAST_USE_KEPT))
            meter_destroy(map_remove(meters->by_key, meter->key));
    }
}

void meter_hold(struct meter *meter)
{
    meter->holders++;
}

void meter_let_go(struct meter *meter)
{
    meter->holders--;
}

/* Resources */

/* In GPUs for each unit of an amount: about what they cost, so that a job's GPUs outweigh the cores
 * and the memory that come with them. */
static double weight_of(const char *resource)
{
    if (gpus_include(resource))
        return 1;
    if (text_ends_with(resource, "memory"))
        return 0.001 / (1 << 30);
    if (text_equal(resource, "cpu"))
        return 0.01 / 1000;
    return strchr(resource, '/') ? 0.01 : 0;
}

static size_t find_flow(struct meter *meter, const char *resource)
{
    size_t index = past_use_index(&meter->totals, resource);
    if (index == meter->flows.count)
        ARRAY_ADD(meter->flows, (struct flow){.weight = weight_of(resource)});
    return index;
}

void meter_use(struct meter *meter, const char *resource, tally amount)
{
    size_t index = find_flow(meter, resource);
    meter->flows.items[index].held += amount;
    set_alarm(meter, INT64_MIN);
}

double meter_weigh(const struct meter *meter, int64_t now)
{
    double half_life = (double)meter->terms.half_life;
    double left_now = exp2(-fmax(0, (double)(now - meter->totals.at)) / half_life);
    double entry_share = 1 - exp2(-(double)SAMPLING_INTERVAL / half_life);
    double sum = 0;
    for (size_t i = 0; i < meter->flows.count; i++) {
        const struct flow *flow = &meter->flows.items[i];
        sum += flow->weight *
               (meter->totals.averages[i].amount * left_now +
                (double)flow->counted * (1 - left_now) + (double)flow->held * entry_share);
    }
    return sum;
}

/* Budgets */

static struct budget_reading read_budget(const struct meter *meter)
{
    struct budget_reading reading = {meter->terms.budget, &meter->totals,
                                     .offset = meter->meters->offset};
    for (size_t i = 0; reading.budget.is_set && i < meter->flows.count; i++)
        if (gpus_include(meter->totals.averages[i].resource))
            reading.gpus += (double)meter->flows.items[i].counted;
    return reading;
}

static enum budget_level level_at(const struct meter *meter, int64_t now)
{
    const struct budget_reading reading = read_budget(meter);
    return budget_level_at(&reading, now);
}

enum budget_level meter_level(const struct meter *meter)
{
    return meter->level;
}

struct budget_standing meter_sampled_standing(const struct meter *meter)
{
    const struct budget_reading reading = read_budget(meter);
    return budget_standing_at(&reading, meter->totals.at);
}

struct budget_standing meter_present_standing(const struct meter *meter)
{
    const struct budget_reading reading = read_budget(meter);
    return budget_standing_at(&reading, meter->meters->now);
}

/* Time */

static bool is_shown(const struct meter *meter)
{
    return meter->terms.budget.is_set || meter->terms.shows_averages;
}

const struct past_use *meter_totals(const struct meter *meter)
{
    return &meter->totals;
}

const struct past_use *meter_settle(struct meter *meter)
{
    const struct meters *meters = meter->meters;
    int64_t since = meter->totals.at;
    int64_t now = (int64_t)tally_max(meters->now, since);
    past_use_advance(&meter->totals, now, now + meters->offset, meter->terms.half_life);
    for (size_t i = 0; i < meter->flows.count; i++) {
        struct flow *flow = &meter->flows.items[i];
        past_use_add(&meter->totals, i, (double)flow->counted, since, now, meter->terms.half_life);
        flow->counted = flow->held;
    }
    meter->has_new_terms = false;
    if (is_shown(meter))
        due_statuses_add(meters->due,
                         strchr(meter->key, '/') ? KIND_LOCAL_QUEUE : KIND_CLUSTER_QUEUE,
                         meter->key);
    return &meter->totals;
}

/* The next time at which its totals are worth showing anew, unless they change first. */
static int64_t next_sample(const struct meter *meter)
{
    const struct past_use *totals = &meter->totals;
    bool is_flowing = false;
    ARRAY_EACH (flow, meter->flows)
        is_flowing = is_flowing || flow->counted > 0;
    tally next = is_flowing && is_shown(meter) ? totals->at + SAMPLING_INTERVAL : CLOCK_NEVER;
    const struct budget_reading reading = read_budget(meter);
    return (int64_t)tally_min(next, budget_next_change(&reading, meter->level, is_flowing));
}

/* An attempt is given back and charged again at many a small change, which comes to nothing. */
static bool has_changed(const struct meter *meter)
{
    ARRAY_EACH (flow, meter->flows)
        if (flow->held != flow->counted)
            return true;
    return meter->has_new_terms || meter->totals.date - meter->totals.at != meter->meters->offset ||
           meter->level != level_at(meter, meter->meters->now);
}

static void follow_calendar(struct meters *meters, int64_t offset)
{
    meters->offset = offset;
    MAP_EACH (struct meter, meter, meters->by_key)
        set_alarm(meter, INT64_MIN);
}

bool meters_advance(struct meters *meters, int64_t now, int64_t offset)
{
    now = meters->now = (int64_t)tally_max(now, meters->now);
    if (offset != meters->offset)
        follow_calendar(meters, offset);
    bool holds_changed = false;
    struct meter *meter;
    while ((meter = RB_MIN(meter_tree, &meters->by_alarm)) && meter->alarm <= now) {
        bool was_spent = meter->level == BUDGET_SPENT;
        if (has_changed(meter) || next_sample(meter) <= now)
            meter_settle(meter);
        meter->level = level_at(meter, meter->totals.at);
        holds_changed = holds_changed || was_spent != (meter->level == BUDGET_SPENT);
        set_alarm(meter, next_sample(meter));
    }
    return holds_changed;
}

int64_t meters_wake_time(const struct meters *meters)
{
    const struct meter *meter = RB_MIN(meter_tree, (struct meter_tree *)&meters->by_alarm);
    return meter ? meter->alarm : CLOCK_NEVER;
}

void meter_set_terms(struct meter *meter, struct meter_terms terms)
{
    struct budget before = meter->terms.budget;
    if (!terms.half_life)
        terms.half_life = meter->terms.half_life;
    bool was_shown = is_shown(meter);
    meter->terms = terms;
    bool has_new_budget = before.is_set != terms.budget.is_set ||
                          before.gpu_hours != terms.budget.gpu_hours ||
                          before.period != terms.budget.period;
    if (has_new_budget || (is_shown(meter) && !was_shown)) {
        meter->level = level_at(meter, meter->meters->now);
        meter->has_new_terms = true;
        set_alarm(meter, INT64_MIN);
    }
}

void meter_restore(struct meter *meter, struct past_use totals)
{
    for (size_t i = 0; i < meter->flows.count; i++) {
        meter->totals.averages[i].amount = 0;
        meter->flows.items[i].counted = 0;
    }
    for (size_t i = 0; i < totals.average_count; i++) {
        size_t index = find_flow(meter, totals.averages[i].resource);
        meter->totals.averages[index].amount = totals.averages[i].amount;
    }
    meter->totals.at = totals.at;
    meter->totals.date = totals.date;
    memcpy(meter->totals.gpu_time, totals.gpu_time, sizeof(totals.gpu_time));
    past_use_release(&totals);
    set_alarm(meter, INT64_MIN);
}

void meter_add_past(struct meter *meter, const char *resource, double amount, int64_t start,
                    int64_t end)
{
    size_t index = find_flow(meter, resource);
    meter_settle(meter);
    past_use_add(&meter->totals, index, amount, start, end, meter->terms.half_life);
    set_alarm(meter, INT64_MIN);
}
