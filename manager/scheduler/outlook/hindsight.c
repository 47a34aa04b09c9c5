#include "manager/scheduler/outlook/hindsight.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/base/map.h"
#include "common/base/memory.h"
#include "common/base/search_tree.h"
#include "common/base/text.h"

/* Errors are ratios of waits. This is added to both, so that short waits do not make wild ones. */
#define CUSHION (2 * CLOCK_MINUTE)
/* Estimates that were given closer together than this stand or fall together, and count once. */
#define SPELL (20 * CLOCK_MINUTE)
#define LIKELY_RATIO 5.0 /* of the two ends of a range, at most */
#define LEAST_BELOW 0.6
#define LEAST_ABOVE 2.0
#define MOST_BROKEN 0.2 /* the share of promises that may be broken before the word is dropped */

enum {
    SAMPLES = 128,
    ENOUGH_SAMPLES = 12,
    RECENT_PROMISES = 32,
    MOST_GROUPS = 4096,
    MOST_REMEMBERED = 16384,
    LEVELS = 3
};

/* Of the real wait to the estimated one. */
struct ratios {
    double low;
    double middle;
    double high;
};

static const struct {
    struct ratios at_first;
    const char *reason;
} sources[] = {
    [SOURCE_PROMISE] = {{0.4, 1, 1}, "quota and nodes are kept for it"},
    [SOURCE_STATED] = {{0.4, 1, 2}, "it rests on the run times that jobs have stated"},
    [SOURCE_GUESSED] = {{0.25, 1, 4}, "it rests on run times that no user has stated"},
    [SOURCE_CONTESTED] = {{0.4, 1, 4},
                          "its promise is not firm, since other jobs or a budget could come first"},
    [SOURCE_OVERDUE] = {{0.25, 1, 4}, "jobs have run past their expected times"},
    [SOURCE_BEHIND] = {{0.25, 1, 4}, "it rests on the time that is promised to a job ahead"},
    [SOURCE_PACE] = {{0.25, 1, 4}, "it rests on the pace of the jobs ahead"},
};

/* The latest errors of like estimates. */
struct group {
    float errors[SAMPLES];
    int64_t spells[SAMPLES];
    size_t count; /* of all that it has had */
    struct ratios ratios;
    double broken; /* the share of its recent promises */
};

struct given {
    RB_ENTRY(given) link;
    int64_t job_id;
    int64_t at;
    struct raw_start raw; /* it owns the queue's name */
    struct start_estimate estimate;
};

static int compare_given(const struct given *left, const struct given *right)
{
    return (left->job_id > right->job_id) - (left->job_id < right->job_id);
}

RB_HEAD(given_tree, given);
SEARCH_TREE_FUNCTIONS(given_tree, given, link, compare_given)

struct hindsight {
    struct map *groups; /* the one that was last added to comes last */
    struct given_tree given;
    size_t given_count;
    int64_t counts[START_SURENESSES][START_OUTCOMES];
};

struct hindsight *hindsight_create(void)
{
    struct hindsight *hindsight = memory_allocate(sizeof *hindsight);
    hindsight->groups = map_create();
    return hindsight;
}

static void free_given(void *item)
{
    struct given *given = item;
    free((char *)given->raw.queue);
    free(given);
}

void hindsight_destroy(struct hindsight *hindsight)
{
    map_destroy(hindsight->groups, free);
    SEARCH_TREE_DESTROY(given_tree, &hindsight->given, free_given);
    free(hindsight);
}

static double cushioned(int64_t instant, int64_t now)
{
    return (double)MAX(instant - now, 0) + CUSHION;
}

/* Level 0 has the estimates that are most alike: of one queue, source and size, and about as far
 * ahead. Each further level leaves out the last of those. */
static char *name_group(const struct raw_start *raw, int64_t now, int level)
{
    int distance = (int)(log(cushioned(raw->at, now) / CUSHION) / log(6));
    return text_format("%d %d %d %s", level < 1 ? distance : -1, level < 2 ? raw->size_class : -1,
                       (int)raw->source, raw->queue);
}

static const struct group *find_group(const struct hindsight *hindsight,
                                      const struct raw_start *raw, int64_t now)
{
    for (int level = 0; level < LEVELS; level++) {
        SCOPED_FREE char *name = name_group(raw, now, level);
        const struct group *group = map_get(hindsight->groups, name);
        if (group && group->count >= ENOUGH_SAMPLES)
            return group;
    }
    return NULL;
}

static int64_t scale(const struct raw_start *raw, int64_t now, double ratio)
{
    double wait = cushioned(raw->at, now) * ratio - CUSHION;
    return now + llround(fmin(fmax(wait, 0), (double)CLOCK_NEVER / 4));
}

static void remember(struct hindsight *hindsight, struct given given)
{
    if (hindsight->given_count == MOST_REMEMBERED || RB_FIND(given_tree, &hindsight->given, &given))
        return;
    struct given *kept = memory_allocate(sizeof *kept);
    *kept = given;
    kept->raw.queue = text_copy(given.raw.queue);
    RB_INSERT(given_tree, &hindsight->given, kept);
    hindsight->given_count++;
}

/* The others go wrong by far and all at once, however well they have done of late. */
static bool is_steady(const struct raw_start *raw)
{
    return (raw->source == SOURCE_PROMISE || raw->source == SOURCE_STATED) &&
           !raw->can_be_overtaken;
}

struct start_estimate hindsight_correct(struct hindsight *hindsight, const struct raw_start *raw,
                                        int64_t job_id, int64_t now)
{
    const struct group *group = find_group(hindsight, raw, now);
    struct ratios ratios = group ? group->ratios : sources[raw->source].at_first;
    struct start_estimate estimate = {START_ROUGH, scale(raw, now, ratios.middle),
                                      scale(raw, now, ratios.low), scale(raw, now, ratios.high),
                                      sources[raw->source].reason};
    /* However early its like have started, this job could not start now. */
    estimate.at = MAX(estimate.at, MIN(raw->at, now + CUSHION));
    estimate.latest = MAX(estimate.latest, estimate.at);
    if (raw->source == SOURCE_PROMISE && (!group || group->broken <= MOST_BROKEN)) {
        estimate.sureness = START_PROMISED;
        estimate.latest = MAX(raw->promised_at, now);
        estimate.at = MIN(estimate.at, estimate.latest);
        estimate.earliest = MIN(estimate.earliest, estimate.at);
    } else if (is_steady(raw) && ratios.high <= LIKELY_RATIO * ratios.low) {
        estimate.sureness = START_LIKELY;
    }
    if (raw->awaits_opening) {
        estimate.at = estimate.earliest = raw->at;
        estimate.latest = MAX(estimate.latest, raw->at);
        estimate.reason = "it waits for a Reservation to end";
    }
    if (job_id)
        remember(hindsight, (struct given){.job_id = job_id, now, *raw, estimate});
    return estimate;
}

static int compare_errors(const void *left, const void *right)
{
    return (*(const float *)left > *(const float *)right) -
           (*(const float *)left < *(const float *)right);
}

static void add_error(struct group *group, const struct given *given, int64_t started_at)
{
    double error = cushioned(started_at, given->at) / cushioned(given->raw.at, given->at);
    int64_t spell = given->at / SPELL;
    for (size_t index = 0; index < MIN(group->count, SAMPLES); index++)
        if (group->spells[index] == spell)
            return;
    group->spells[group->count % SAMPLES] = spell;
    group->errors[group->count++ % SAMPLES] = (float)error;
    size_t count = MIN(group->count, SAMPLES);
    bool is_broken =
        given->raw.source == SOURCE_PROMISE && started_at - CUSHION > given->raw.promised_at;
    group->broken += (is_broken - group->broken) / (double)MIN(count, RECENT_PROMISES);
    struct group sorted = *group;
    qsort(sorted.errors, count, sizeof *sorted.errors, compare_errors);
    /* A tenth at each end would do if the future were like the past. */
    size_t tail = count / 16;
    double middle = sorted.errors[count / 2];
    /* A calm spell ends without warning, so a range is never as narrow as that would suggest. */
    group->ratios = (struct ratios){fmin(sorted.errors[tail], middle * LEAST_BELOW), middle,
                                    fmax(sorted.errors[count - 1 - tail], middle * LEAST_ABOVE)};
}

static struct group *use_group(struct hindsight *hindsight, const char *name)
{
    struct group *group = map_remove(hindsight->groups, name);
    if (!group && map_size(hindsight->groups) == MOST_GROUPS) {
        struct map_cursor oldest = map_begin(hindsight->groups);
        map_next(&oldest);
        free(map_remove(hindsight->groups, oldest.key));
    }
    group = group ? group : memory_allocate(sizeof *group);
    map_put(hindsight->groups, name, group);
    return group;
}

void hindsight_settle(struct hindsight *hindsight, int64_t job_id, int64_t started_at)
{
    struct given *given = RB_FIND(given_tree, &hindsight->given, &(struct given){.job_id = job_id});
    if (!given)
        return;
    if (started_at != CLOCK_NEVER) {
        hindsight->counts[given->estimate.sureness]
                         [start_estimate_outcome(&given->estimate, started_at)]++;
        for (int level = 0; level < LEVELS && !given->raw.awaits_opening; level++) {
            SCOPED_FREE char *name = name_group(&given->raw, given->at, level);
            add_error(use_group(hindsight, name), given, started_at);
        }
    }
    RB_REMOVE(given_tree, &hindsight->given, given);
    hindsight->given_count--;
    free_given(given);
}

int64_t hindsight_count(const struct hindsight *hindsight, enum start_sureness sureness,
                        enum start_outcome outcome)
{
    return hindsight->counts[sureness][outcome];
}
