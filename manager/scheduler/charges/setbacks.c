#include "manager/scheduler/charges/setbacks.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/search_tree.h"
#include "manager/scheduler/support/tally.h"

enum {
    FREE_SETBACKS = 2,
    FREE_LAPSES = 2,
    MOST_DOUBLINGS = 20,
    FORGOTTEN_AT_ONCE = 16,
};

struct setback_record {
    RB_ENTRY(setback_record) link;
    TAILQ_ENTRY(setback_record) age_link;
    int64_t job_id;
    int64_t stopped_at;
    struct setbacks setbacks;
};

struct setback_records {
    RB_HEAD(setback_tree, setback_record) by_job;
    TAILQ_HEAD(, setback_record) by_age;
};

static int compare_jobs(const struct setback_record *left, const struct setback_record *right)
{
    return (left->job_id > right->job_id) - (left->job_id < right->job_id);
}

SEARCH_TREE_FUNCTIONS(setback_tree, setback_record, link, compare_jobs)

int64_t setbacks_end_of_pause(const struct setbacks *setbacks, bool borrows)
{
    int counted = setbacks->count - (borrows ? 0 : FREE_SETBACKS);
    if (counted <= 0)
        return INT64_MIN;
    return setbacks->latest + (CLOCK_MINUTE << tally_min(counted - 1, MOST_DOUBLINGS));
}

struct setbacks setbacks_after_lapse(struct setbacks setbacks, int64_t now)
{
    if (!setbacks.has_preempted)
        return setbacks;
    if (setbacks.lapses == FREE_LAPSES)
        return (struct setbacks){.count = setbacks.count + 1, .lapses = FREE_LAPSES, .latest = now};
    setbacks.lapses++;
    return setbacks;
}

struct setback_records *setback_records_create(void)
{
    struct setback_records *records = memory_allocate(sizeof(*records));
    TAILQ_INIT(&records->by_age);
    return records;
}

void setback_records_destroy(struct setback_records *records)
{
    for (struct setback_record *record = TAILQ_FIRST(&records->by_age), *next; record;
         record = next) {
        next = TAILQ_NEXT(record, age_link);
        free(record);
    }
    free(records);
}

struct setbacks setback_records_take(struct setback_records *records, int64_t job_id)
{
    SCOPED_FREE struct setback_record *record =
        RB_FIND(setback_tree, &records->by_job, &(struct setback_record){.job_id = job_id});
    if (!record)
        return (struct setbacks){0};
    RB_REMOVE(setback_tree, &records->by_job, record);
    TAILQ_REMOVE(&records->by_age, record, age_link);
    return record->setbacks;
}

/* A job that was deleted while it stopped never comes back for its record. */
static void forget_old(struct setback_records *records, int64_t now)
{
    for (int i = 0; i < FORGOTTEN_AT_ONCE; i++) {
        const struct setback_record *oldest = TAILQ_FIRST(&records->by_age);
        if (!oldest || now - oldest->stopped_at < CLOCK_DAY)
            return;
        setback_records_take(records, oldest->job_id);
    }
}

void setback_records_put(struct setback_records *records, int64_t job_id, struct setbacks setbacks,
                         bool set_back, int64_t now)
{
    if (set_back && setbacks.has_preempted)
        setbacks = (struct setbacks){.count = setbacks.count + 1, .latest = now};
    if (setbacks.count == 0)
        return;
    forget_old(records, now);
    setback_records_take(records, job_id);
    struct setback_record *record = memory_allocate(sizeof(*record));
    *record = (struct setback_record){.job_id = job_id, .stopped_at = now, .setbacks = setbacks};
    RB_INSERT(setback_tree, &records->by_job, record);
    TAILQ_INSERT_TAIL(&records->by_age, record, age_link);
}
