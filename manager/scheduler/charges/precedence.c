#include "manager/scheduler/charges/precedence.h"

bool precedence_is_ahead(const struct precedence *left, const struct precedence *right, int64_t now)
{
    bool same_queue = left->queue == right->queue;
    if (same_queue && queue_rules(left->queue)->by_past_use) {
        double ours = local_queue_past_use(left->local, now);
        double theirs = local_queue_past_use(right->local, now);
        if (ours != theirs)
            return ours < theirs;
    }
    if (left->priority != right->priority)
        return left->priority > right->priority;
    if (left->goes_first != right->goes_first)
        return left->goes_first;
    return same_queue ? left->key < right->key : left->job_id < right->job_id;
}
