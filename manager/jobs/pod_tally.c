#include "manager/jobs/pod_tally.h"

#include <stdlib.h>

static void add(struct pod_set_count *sum, const struct pod_set_count *part)
{
    sum->bound += part->bound;
    sum->waiting += part->waiting;
    sum->live += part->live;
    sum->sound += part->sound;
    sum->stranded += part->stranded;
}

static void count(struct pod_tally *tally, const struct placement *placement,
                  const struct pod_set_count *part)
{
    const struct pod_set_placement *set = placement_find_pod_set(placement, part->pod_set);
    add(&tally->all, part);
    if (set)
        add(&tally->sets[set - placement->pod_sets], part);
}

/* An older agent counts only the pods that are bound and those that wait. */
static bool are_counts_whole(const struct pod_counts *counts)
{
    for (size_t index = 0; index < counts->set_count; index++)
        if (counts->sets[index].live > 0)
            return true;
    return false;
}

struct pod_tally pod_tally_of(const struct attempt_row *attempt)
{
    const struct placement *placement = &attempt->placement;
    struct pod_tally tally = {
        .known = !attempt->pods_omitted || are_counts_whole(&attempt->pod_counts),
        .sets = memory_allocate_array(placement->pod_set_count + 1, sizeof *tally.sets)};
    if (!tally.known)
        return tally;
    for (size_t index = 0; index < attempt->pod_counts.set_count; index++)
        count(&tally, placement, &attempt->pod_counts.sets[index]);
    for (size_t index = 0; index < attempt->pods.count && !attempt->pods_omitted; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        struct pod_set_count part = {.pod_set = pod->pod_set};
        pod_set_count_add_pod(&part, pod);
        count(&tally, placement, &part);
    }
    return tally;
}

void pod_tally_release(struct pod_tally *tally)
{
    free(TAKE(tally->sets));
}

bool pod_tally_is_all_stranded(const struct pod_tally *tally)
{
    return tally->all.stranded > 0 && tally->all.stranded == tally->all.live;
}

const struct pod_status *pod_tally_find_stranded(const struct attempt_row *attempt)
{
    for (size_t index = 0; index < attempt->pods.count; index++)
        if (pod_status_is_stranded(&attempt->pods.items[index]))
            return &attempt->pods.items[index];
    return NULL;
}
