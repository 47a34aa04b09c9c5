#include "tests/simulation/deployment/plan.h"

#include "common/base/text.h"

/* Quota is what runs short, until a cluster is away. Only the east has enough nodes for one to be
 * suspect. */
const struct plan_cluster plan_clusters[PLAN_CLUSTERS] = {{"east", 4, 3}, {"west", 2, 3}};

const struct plan_queue plan_queues[PLAN_QUEUES] = {
    [QUEUE_RED] = {"red", .quota = 4, .borrowing_limit = 2, .in_cohort = true,
                   .preempts_lower = true, .reclaim = RECLAIM_ANY, .may_requeue = true},
    [QUEUE_BLUE] = {"blue", .quota = 3, .borrowing_limit = 4, .in_cohort = true,
                    .reclaim = RECLAIM_LOWER},
    [QUEUE_SOLO] = {"solo", .quota = 3, .preempts_lower = true, .may_requeue = true},
};

int plan_find_cluster(const char *name)
{
    for (int index = 0; index < PLAN_CLUSTERS; index++)
        if (text_equal(plan_clusters[index].name, name))
            return index;
    return -1;
}

bool plan_allows(const int used[PLAN_QUEUES], int queue, int cpu)
{
    int spare = 0;
    for (int index = 0; index < PLAN_QUEUES; index++)
        if (plan_queues[index].in_cohort)
            spare += plan_queues[index].quota - used[index];
    return used[queue] + cpu <= plan_queues[queue].quota + plan_queues[queue].borrowing_limit &&
           (!plan_queues[queue].in_cohort || cpu <= spare);
}
