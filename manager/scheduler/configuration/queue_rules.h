/* All that is read from a ClusterQueue object but its quotas. It borrows from the objects, so it
 * must be read again after any edit. */
#pragma once

#include "common/model/budget.h"
#include "manager/scheduler/configuration/cluster_sets.h"
#include "manager/scheduler/quota/quota.h"

struct group_flavor {
    const json_t *object;
    struct quota **quotas; /* one for each covered resource */
};

struct resource_group {
    const json_t *resources;
    ARRAY(struct group_flavor) flavors;
};

enum preemption_policy {
    PREEMPT_NEVER,
    PREEMPT_LOWER,
    PREEMPT_LOWER_OR_NEWER,
    PREEMPT_ANY
};

struct queue_rules {
    const json_t *object;       /* NULL if it is only named by an attempt or a LocalQueue */
    char *problem;              /* why it admits nothing, or NULL */
    const char *problem_reason; /* the same for a condition */
    const struct cluster_set *set;
    ARRAY(struct resource_group) groups;
    bool strict;
    bool shortest_first;
    bool by_past_use; /* jobs go first by local_queue_past_use() */
    bool held;
    bool draining;
    bool search_past_borrowing;
    bool stop_at_preemption;
    bool prefer_preemption;
    enum preemption_policy within_queue;
    enum preemption_policy reclaim;
    int64_t borrow_threshold; /* the highest priority preempted while borrowing, or INT64_MIN */
    int64_t minimum_run;
    /* How long a blocked job waits before it is promised a time; before nodes are held for it
     * although nobody knows when they will come free; and before a promise binds that rests on
     * learned times. Each may be CLOCK_NEVER. */
    int64_t promise_after;
    int64_t reserve_after;
    int64_t bind_after;
    int64_t half_life; /* of its LocalQueues' past use */
    struct budget budget;
};

/* `account` is the queue's. */
void queue_rules_read(struct queue_rules *rules, const json_t *object, struct account *account,
                      const struct settings *settings, const struct cluster_sets *sets);
void queue_rules_release(struct queue_rules *rules);
/* Takes over `message`. The first problem stands. */
void queue_rules_report(struct queue_rules *rules, const char *reason, char *message);

bool queue_rules_may_preempt(const struct queue_rules *rules);
bool queue_rules_cover(const struct queue_rules *rules, const char *resource);
