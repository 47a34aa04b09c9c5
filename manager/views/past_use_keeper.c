#include "manager/views/past_use_keeper.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/meters.h"
#include "manager/store/job_usage_table.h"
#include "manager/store/past_use_table.h"
#include "manager/usage/metering.h"
#include "manager/usage/peak.h"
#include "manager/views/past_use_seeds.h"

#define SEEDED_SETTING "past use is kept"

static char *local_queue_of(const struct placement *placement)
{
    return text_format("%s/%s", placement->namespace ? placement->namespace : "",
                       placement->queue ? placement->queue : "");
}

/* Counts the attempt's present span. `counted_until` has an instant for each queue whose totals
 * hold part of it already, and may be NULL. */
static void catch_up(struct scheduler *scheduler, const struct attempt_row *attempt,
                     const json_t *counted_until, int64_t now)
{
    const struct placement *placement = &attempt->placement;
    if (!placement->cluster_queue)
        return;
    SCOPED_FREE char *local = local_queue_of(placement);
    const char *const queues[] = {placement->cluster_queue, local};
    int64_t began = metering_last_span(attempt, now).start;
    SCOPED(peak_release) struct peak peak = {0};
    peak_add_placement(&peak, placement);
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        int64_t counted = tree_integer(counted_until, INT64_MIN, queues[i]);
        for (const struct peak_item *item = peak.items; item && item < peak.items + peak.count;
             item++)
            scheduler_add_use(scheduler, queues[i], item->resource, item->amount,
                              counted > began ? counted : began, now);
    }
}

static int save(struct jobs *jobs, const char *queue, struct error *error)
{
    return past_use_table_save(jobs_store(jobs), queue,
                               scheduler_past_use(jobs_scheduler(jobs), queue), error);
}

/* Starting */

struct loading {
    struct scheduler *scheduler;
    json_t *counted_until;
};

static void restore(void *context, const char *queue, struct past_use use)
{
    const struct loading *loading = context;
    tree_set(loading->counted_until, json_integer(use.at), queue);
    scheduler_restore_use(loading->scheduler, queue, use);
}

static void catch_up_all(struct jobs *jobs, const json_t *counted_until, int64_t now)
{
    size_t count;
    struct attempt **charged = attempt_index_open_charged(jobs_attempts(jobs), &count);
    scheduler_meter_until(jobs_scheduler(jobs), now);
    for (size_t i = 0; i < count; i++) {
        catch_up(jobs_scheduler(jobs), &charged[i]->row, counted_until, now);
        attempt_index_close(&charged[i]);
    }
    free((void *)charged);
}

/* For a database of an earlier release, which has usage but no totals. */
static int seed(struct jobs *jobs, int64_t now, struct error *error)
{
    json_auto_t *seeded = json_object();
    if (past_use_seeds_find(jobs, now, restore, &(struct loading){jobs_scheduler(jobs), seeded},
                            error) < 0)
        return -1;
    catch_up_all(jobs, NULL, now);
    TREE_EACH_MEMBER (queue, instant, seeded)
        if (save(jobs, queue, error) < 0)
            return -1;
    return store_set_setting(jobs_store(jobs), SEEDED_SETTING, "yes", error);
}

int past_use_keeper_load(struct jobs *jobs, struct error *error)
{
    struct store *store = jobs_store(jobs);
    int64_t now = clock_steady();
    SCOPED_FREE char *is_seeded = NULL;
    if (store_get_setting(store, SEEDED_SETTING, &is_seeded, error) < 0)
        return -1;
    if (!is_seeded)
        return seed(jobs, now, error);
    json_auto_t *counted_until = json_object();
    if (past_use_table_prune(store, now - PAST_USE_KEPT, error) < 0 ||
        past_use_table_scan(store, restore, &(struct loading){jobs_scheduler(jobs), counted_until},
                            error) < 0)
        return -1;
    catch_up_all(jobs, counted_until, now);
    return 0;
}

/* Following jobs */

struct lookup {
    const char *attempt;
    bool is_booked;
};

static bool compare_attempt(void *context, const struct job_usage_row *row)
{
    struct lookup *lookup = context;
    lookup->is_booked = text_equal(row->attempt, lookup->attempt);
    return false;
}

/* Returns 1 for an attempt that another leader placed, and that the books do not have yet. */
static int is_newly_inherited(struct store *store, const struct job_change *change,
                              struct error *error)
{
    const struct attempt_row *attempt = &change->attempt->row;
    if (change->type != JOB_INHERITED || !change->job || !attempt->life.charged)
        return 0;
    struct lookup lookup = {.attempt = attempt->id};
    int64_t before = attempt->job_id + 1;
    if (job_usage_table_scan(store, &before, compare_attempt, &lookup, error) < 0)
        return -1;
    return !lookup.is_booked;
}

int past_use_keeper_record(struct jobs *jobs, const struct job_change *change, struct error *error)
{
    if (!change->attempt || !change->attempt->row.placement.cluster_queue)
        return 0;
    struct scheduler *scheduler = jobs_scheduler(jobs);
    const struct attempt_row *attempt = &change->attempt->row;
    const struct job_step *step = &change->step;
    int is_new = is_newly_inherited(jobs_store(jobs), change, error);
    if (is_new < 0)
        return -1;
    /* The scheduler has the new charge already, and is given the moment that usage gives it. */
    int64_t now = is_new ? clock_steady() : step->event.now;
    if (is_new || change->type == JOB_RECHARGED || change->type == JOB_STEPPED)
        scheduler_meter_until(scheduler, now);
    if (is_new)
        catch_up(scheduler, attempt, NULL, now);
    else if (change->type != JOB_RECHARGED && !step->effects.release)
        return 0;
    SCOPED_FREE char *local = local_queue_of(&attempt->placement);
    return save(jobs, attempt->placement.cluster_queue, error) < 0 ? -1 : save(jobs, local, error);
}
