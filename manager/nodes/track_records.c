#include "manager/nodes/track_records.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/memory.h"

/* A time that has not come is INT64_MIN. */
struct visit {
    uint64_t node;
    int64_t ended_at;
    int64_t failed_at;
    int64_t success_placed_at;
};

struct group {
    struct visit *visits;
    size_t count;
    size_t capacity;
};

struct track_records {
    struct map *groups; /* the least recently noted first */
};

struct track_records *track_records_create(void)
{
    struct track_records *records = memory_allocate(sizeof *records);
    records->groups = map_create();
    return records;
}

static void free_group(void *value)
{
    struct group *group = value;
    free(group->visits);
    free(group);
}

void track_records_destroy(struct track_records *records)
{
    map_destroy(records->groups, free_group);
    free(records);
}

/* FNV-1a, over the text and its end. Two nodes that collide would only share a record. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

static uint64_t node_of(const struct track_run *run)
{
    return hash_text(hash_text(UINT64_C(0xcbf29ce484222325), run->cluster), run->node);
}

static struct group *use_group(struct track_records *records, const char *key)
{
    struct group *group = map_remove(records->groups, key);
    if (!group && map_size(records->groups) == TRACK_RECORDS_MOST_GROUPS) {
        struct map_cursor oldest = map_begin(records->groups);
        map_next(&oldest);
        free_group(map_remove(records->groups, oldest.key));
    }
    if (!group)
        group = memory_allocate(sizeof *group);
    map_put(records->groups, key, group);
    return group;
}

static struct visit *use_visit(struct group *group, uint64_t node)
{
    size_t place = 0;
    for (size_t index = 0; index < group->count; index++) {
        if (group->visits[index].node == node)
            return &group->visits[index];
        if (group->visits[index].ended_at < group->visits[place].ended_at)
            place = index;
    }
    if (group->count < TRACK_RECORDS_MOST_NODES) {
        group->visits = memory_reserve(group->visits, &group->capacity, group->count + 1,
                                       sizeof *group->visits);
        place = group->count++;
    }
    group->visits[place] = (struct visit){node, INT64_MIN, INT64_MIN, INT64_MIN};
    return &group->visits[place];
}

void track_records_note(struct track_records *records, const char *group,
                        const struct track_run *run, bool has_succeeded)
{
    struct visit *visit = use_visit(use_group(records, group), node_of(run));
    visit->ended_at = run->ended_at;
    if (!has_succeeded)
        visit->failed_at = run->ended_at;
    else if (run->placed_at > visit->success_placed_at)
        visit->success_placed_at = run->placed_at;
}

struct track_record track_records_elsewhere(const struct track_records *records, const char *group,
                                            const struct track_run *run, int64_t since)
{
    struct track_record record = {.latest_success = INT64_MIN};
    const struct group *found = map_get(records->groups, group);
    uint64_t here = node_of(run);
    for (size_t index = 0; found && index < found->count; index++) {
        const struct visit *visit = &found->visits[index];
        if (visit->node == here || visit->ended_at < since)
            continue;
        record.nodes++;
        record.failing_nodes += visit->failed_at >= since;
        if (visit->success_placed_at > record.latest_success)
            record.latest_success = visit->success_placed_at;
    }
    return record;
}
