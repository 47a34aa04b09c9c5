#include "manager/scheduler/order/lane.h"

#include <stdlib.h>

#include "common/base/memory.h"
#include "manager/scheduler/support/tally.h"

/* A timed key is a time, and then the low bits of the ID to keep apart jobs of the same instant.
 * A time and a delay that are both below their limits still leave the key within 63 bits. */
#define TIE_BITS 20
#define TIME_LIMIT (INT64_C(7) << 39)
#define DELAY_LIMIT (INT64_C(1) << 38)

static const enum stage entry_stages[] = {STAGE_NEW, STAGE_FAILED, STAGE_UNSWEPT, STAGE_SWEPT,
                                          STAGE_DORMANT};

/* What puts an entry ahead of all those of a lower rank, and keeps the order of age. */
static const int64_t key_bases[] = {
    [RANK_ORDINARY] = 0, [RANK_FIRST] = -LANE_TIMED_KEYS, [RANK_PREEMPTOR] = INT64_MIN};

struct entry {
    struct ranking_item item;
    struct lane_job *job;
    struct lane *lane;
};

struct lane {
    struct ranking jobs;
    struct lane_terms terms;
    int64_t key_delay;
    struct entry entries[COUNT_OF(entry_stages)];
};

int64_t lane_timed_key(int64_t time, int64_t id)
{
    return LANE_TIMED_KEYS + ((int64_t)tally_min(tally_max(time, 0), TIME_LIMIT) << TIE_BITS) +
           id % (1 << TIE_BITS);
}

int64_t lane_delayed_key(const struct lane *lane, int64_t key)
{
    return key >= LANE_TIMED_KEYS ? key + lane->key_delay : key;
}

struct lane *lane_create(void)
{
    struct lane *lane = memory_allocate(sizeof(*lane));
    for (size_t i = 0; i < COUNT_OF(entry_stages); i++)
        lane->entries[i].lane = lane;
    return lane;
}

void lane_destroy(struct lane *lane)
{
    free(lane);
}

static struct lane_job *first_in(const struct lane *lane, unsigned stages,
                                 const struct lane_job *after)
{
    int64_t paused_through = lane->terms.paused_through;
    struct ranking_item *first = ranking_first(&lane->jobs, stages, after ? &after->item : NULL);
    while (first && first->rank != RANK_PREEMPTOR && first->key <= paused_through)
        first = ranking_first(&lane->jobs, stages,
                              &(struct ranking_item){.rank = first->rank, .key = paused_through});
    return first ? CONTAINER_OF(first, struct lane_job, item) : NULL;
}

/* Brings the entries in line with the jobs. */
static void publish(struct lane *lane)
{
    for (size_t i = 0; lane->terms.entries && i < COUNT_OF(entry_stages); i++) {
        struct entry *entry = &lane->entries[i];
        struct lane_job *job = first_in(lane, RANKING_STAGE(entry_stages[i]), NULL);
        if (job == entry->job && ranking_is_listed(&entry->item))
            continue;
        ranking_remove(lane->terms.entries, &entry->item);
        entry->job = job;
        if (!job)
            continue;
        bool is_top = job->item.rank == RANK_PREEMPTOR && lane->terms.is_strict;
        entry->item.rank = is_top ? LANE_TOP_RANK : lane->terms.priority;
        entry->item.key = key_bases[job->item.rank] + lane_delayed_key(lane, job->item.key);
        ranking_add(lane->terms.entries, &entry->item, entry_stages[i]);
    }
}

/* Makes the moves that the queue has made on the entries. */
static void catch_up(struct lane *lane)
{
    uint32_t moves = 0;
    for (size_t i = 0; i < COUNT_OF(entry_stages); i++) {
        struct ranking_item *item = &lane->entries[i].item;
        unsigned stage =
            ranking_is_listed(item) ? ranking_stage(lane->terms.entries, item) : entry_stages[i];
        if (stage == entry_stages[i])
            continue;
        moves = ranking_with_move(moves, entry_stages[i], stage);
        ranking_remove(lane->terms.entries, item);
    }
    if (moves) {
        ranking_move(&lane->jobs, moves);
        publish(lane);
    }
}

void lane_attach(struct lane *lane, struct lane_terms terms, bool renew)
{
    uint32_t moves = 0;
    catch_up(lane);
    for (size_t i = 0; i < COUNT_OF(entry_stages); i++) {
        ranking_remove(lane->terms.entries, &lane->entries[i].item);
        moves = ranking_with_move(moves, entry_stages[i], STAGE_NEW);
    }
    if (renew)
        ranking_move(&lane->jobs, moves);
    lane->terms = terms;
    publish(lane);
}

bool lane_set_delay(struct lane *lane, int64_t delay)
{
    int64_t key_delay = (int64_t)tally_min(delay, DELAY_LIMIT) << TIE_BITS;
    if (key_delay == lane->key_delay)
        return false;
    lane->key_delay = key_delay;
    lane_attach(lane, lane->terms, false);
    return true;
}

void lane_add(struct lane *lane, struct lane_job *job, enum stage stage)
{
    catch_up(lane);
    ranking_add(&lane->jobs, &job->item, stage);
    publish(lane);
}

void lane_remove(struct lane *lane, struct lane_job *job)
{
    catch_up(lane);
    ranking_remove(&lane->jobs, &job->item);
    publish(lane);
}

enum stage lane_stage(struct lane *lane, const struct lane_job *job)
{
    catch_up(lane);
    return ranking_stage(&lane->jobs, &job->item);
}

void lane_set_stage(struct lane *lane, struct lane_job *job, enum stage stage)
{
    catch_up(lane);
    ranking_set_stage(&lane->jobs, &job->item, stage);
    publish(lane);
}

uint32_t lane_least_bulk(const struct lane *lane)
{
    return ranking_lightest(&lane->jobs);
}

void lane_fail_all(struct lane *lane)
{
    catch_up(lane);
    ranking_move(&lane->jobs, ranking_with_move(ranking_with_move(0, STAGE_UNSWEPT, STAGE_FAILED),
                                                STAGE_SWEPT, STAGE_FAILED));
    publish(lane);
}

struct lane_job *lane_entry_job(const struct ranking_item *entry)
{
    return CONTAINER_OF(entry, struct entry, item)->job;
}

struct ranking_item lane_entry_by_age(const struct ranking_item *entry)
{
    const struct lane_job *job = lane_entry_job(entry);
    return (struct ranking_item){.rank = entry->rank, .key = key_bases[job->item.rank] + job->id};
}

struct lane_job *lane_entry_next_job(const struct ranking_item *entry, const struct lane_job *job)
{
    const struct entry *own = CONTAINER_OF(entry, struct entry, item);
    return first_in(own->lane, RANKING_STAGE(entry_stages[own - own->lane->entries]), job);
}

static size_t count_in_rank(const struct lane *lane, int32_t rank, int64_t key)
{
    const struct ranking_item first_unpaused = {.rank = rank,
                                                .key = lane->terms.paused_through + 1};
    if (key <= first_unpaused.key)
        return 0;
    return ranking_count_before(&lane->jobs, &(struct ranking_item){.rank = rank, .key = key}) -
           ranking_count_before(&lane->jobs, &first_unpaused);
}

size_t lane_count_before(struct lane *lane, int64_t key, bool goes_first)
{
    catch_up(lane);
    size_t preemptors = count_in_rank(lane, RANK_PREEMPTOR, key);
    if (goes_first)
        return preemptors + count_in_rank(lane, RANK_FIRST, key);
    return preemptors + count_in_rank(lane, RANK_FIRST, INT64_MAX) +
           count_in_rank(lane, RANK_ORDINARY, key >= LANE_TIMED_KEYS ? key - lane->key_delay : key);
}

struct lane_job *lane_job_after(struct lane *lane, const struct lane_job *previous, bool dormant)
{
    const unsigned stages = RANKING_STAGE(STAGE_DORMANT);
    catch_up(lane);
    return first_in(lane, dormant ? stages : RANKING_ANY & ~stages, previous);
}
