#include "manager/scheduler/order/lane.h"

#include <stdlib.h>

#include "common/base/memory.h"

/* IDs are positive, so this puts an entry ahead of all ordinary ones, and keeps the order of age.
 */
#define FIRST_KEYS INT64_MIN

static const enum stage entry_stages[] = {STAGE_NEW, STAGE_FAILED, STAGE_UNSWEPT, STAGE_SWEPT,
                                          STAGE_DORMANT};

struct entry {
    struct ranking_item item;
    struct ranking_item *job;
    struct lane *lane;
};

struct lane {
    struct ranking jobs;
    struct ranking *queue_entries;
    int32_t priority;
    struct ranking_item last_paused; /* only a place in `jobs` */
    struct entry entries[COUNT_OF(entry_stages)];
};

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

static struct ranking_item *first_in(const struct lane *lane, enum stage stage)
{
    struct ranking_item *first = ranking_first(&lane->jobs, RANKING_STAGE(stage), NULL);
    while (first && first->rank != RANK_PREEMPTOR && first->key <= lane->last_paused.key)
        first = ranking_first(
            &lane->jobs, RANKING_STAGE(stage),
            &(struct ranking_item){.rank = first->rank, .key = lane->last_paused.key});
    return first;
}

/* Brings the entries in line with the jobs. */
static void publish(struct lane *lane)
{
    for (size_t i = 0; lane->queue_entries && i < COUNT_OF(entry_stages); i++) {
        struct entry *entry = &lane->entries[i];
        struct ranking_item *job = first_in(lane, entry_stages[i]);
        if (job == entry->job && ranking_is_listed(&entry->item))
            continue;
        ranking_remove(lane->queue_entries, &entry->item);
        entry->job = job;
        if (!job)
            continue;
        entry->item.rank = job->rank == RANK_PREEMPTOR ? INT32_MAX : lane->priority;
        entry->item.key = job->rank == RANK_FIRST ? FIRST_KEYS + job->key : job->key;
        ranking_add(lane->queue_entries, &entry->item, entry_stages[i]);
    }
}

/* Makes the moves that the queue has made on the entries. */
static void catch_up(struct lane *lane)
{
    uint32_t moves = 0;
    for (size_t i = 0; i < COUNT_OF(entry_stages); i++) {
        struct ranking_item *item = &lane->entries[i].item;
        unsigned stage =
            ranking_is_listed(item) ? ranking_stage(lane->queue_entries, item) : entry_stages[i];
        if (stage == entry_stages[i])
            continue;
        moves = ranking_with_move(moves, entry_stages[i], stage);
        ranking_remove(lane->queue_entries, item);
    }
    if (moves) {
        ranking_move(&lane->jobs, moves);
        publish(lane);
    }
}

void lane_attach(struct lane *lane, struct ranking *entries, int32_t priority,
                 int64_t paused_through, bool renew)
{
    uint32_t moves = 0;
    catch_up(lane);
    for (size_t i = 0; i < COUNT_OF(entry_stages); i++) {
        ranking_remove(lane->queue_entries, &lane->entries[i].item);
        moves = ranking_with_move(moves, entry_stages[i], STAGE_NEW);
    }
    if (renew)
        ranking_move(&lane->jobs, moves);
    lane->queue_entries = entries;
    lane->priority = priority;
    lane->last_paused.key = paused_through;
    publish(lane);
}

void lane_add(struct lane *lane, struct ranking_item *job, enum stage stage)
{
    catch_up(lane);
    ranking_add(&lane->jobs, job, stage);
    publish(lane);
}

void lane_remove(struct lane *lane, struct ranking_item *job)
{
    catch_up(lane);
    ranking_remove(&lane->jobs, job);
    publish(lane);
}

enum stage lane_stage(struct lane *lane, const struct ranking_item *job)
{
    catch_up(lane);
    return ranking_stage(&lane->jobs, job);
}

void lane_set_stage(struct lane *lane, struct ranking_item *job, enum stage stage)
{
    catch_up(lane);
    ranking_set_stage(&lane->jobs, job, stage);
    publish(lane);
}

struct ranking_item *lane_entry_job(const struct ranking_item *entry)
{
    return CONTAINER_OF(entry, struct entry, item)->job;
}

struct ranking_item *lane_entry_next_job(const struct ranking_item *entry,
                                         const struct ranking_item *job)
{
    const struct entry *own = CONTAINER_OF(entry, struct entry, item);
    enum stage stage = entry_stages[own - own->lane->entries];
    return ranking_first(&own->lane->jobs, RANKING_STAGE(stage), job);
}

static size_t count_in_rank(const struct lane *lane, int32_t rank, int64_t id)
{
    const struct ranking_item first_unpaused = {.rank = rank, .key = lane->last_paused.key + 1};
    if (id <= first_unpaused.key)
        return 0;
    return ranking_count_before(&lane->jobs, &(struct ranking_item){.rank = rank, .key = id}) -
           ranking_count_before(&lane->jobs, &first_unpaused);
}

size_t lane_count_before(struct lane *lane, int64_t id, bool goes_first)
{
    catch_up(lane);
    size_t preemptors = count_in_rank(lane, RANK_PREEMPTOR, id);
    if (goes_first)
        return preemptors + count_in_rank(lane, RANK_FIRST, id);
    return preemptors + count_in_rank(lane, RANK_FIRST, INT64_MAX) +
           count_in_rank(lane, RANK_ORDINARY, id);
}

struct ranking_item *lane_next_dormant(struct lane *lane, const struct ranking_item *previous)
{
    catch_up(lane);
    return ranking_first(&lane->jobs, RANKING_STAGE(STAGE_DORMANT),
                         previous ? previous : &lane->last_paused);
}
