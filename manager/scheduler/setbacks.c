#include "manager/scheduler/setbacks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"

enum {
    FREE_SETBACKS = 2,
    MOST_DOUBLINGS = 20
};

struct record {
    struct setbacks setbacks;
    int64_t evicted_at;
};

/* A job that was deleted while it stopped never comes back for its record. */
static void forget_old(struct scheduler *scheduler)
{
    MAP_EACH (struct record, record, scheduler->setbacks) {
        if (scheduler->now - record->evicted_at < CLOCK_DAY)
            return;
        free(map_remove(scheduler->setbacks, record_cursor.key));
    }
}

static void remember(struct scheduler *scheduler, const struct scheduler_attempt *attempt,
                     bool set_back, int64_t now)
{
    struct record record = {attempt->setbacks, now};
    if (set_back && record.setbacks.has_preempted)
        record.setbacks = (struct setbacks){record.setbacks.count + 1, now, false};
    if (record.setbacks.count == 0)
        return;
    forget_old(scheduler);
    SCOPED_FREE char *key = text_format("%" PRId64, attempt->job_id);
    struct record *kept = memory_allocate(sizeof(*kept));
    *kept = record;
    free(map_remove(scheduler->setbacks, key));
    map_put(scheduler->setbacks, key, kept);
}

void setbacks_note_victim(struct scheduler *scheduler, const struct scheduler_attempt *victim)
{
    /* Within one queue, priority and age already rule out a cycle. */
    remember(scheduler, victim, victim->queue->account.parent != NULL, scheduler->now);
}

void scheduler_attempt_note_false_start(struct scheduler *scheduler,
                                        const struct scheduler_attempt *attempt, int64_t now)
{
    remember(scheduler, attempt, true, now);
}

struct setbacks setbacks_take(struct scheduler *scheduler, int64_t job_id)
{
    if (map_size(scheduler->setbacks) == 0)
        return (struct setbacks){0};
    SCOPED_FREE char *key = text_format("%" PRId64, job_id);
    SCOPED_FREE struct record *record = map_remove(scheduler->setbacks, key);
    return record ? record->setbacks : (struct setbacks){0};
}

int64_t setbacks_end_of_pause(const struct setbacks *setbacks, bool borrows)
{
    int counted = setbacks->count - (borrows ? 0 : FREE_SETBACKS);
    if (counted <= 0)
        return INT64_MIN;
    return setbacks->latest + (CLOCK_MINUTE << tally_min(counted - 1, MOST_DOUBLINGS));
}
