#include "tests/simulation/referee/records.h"

#include "common/base/text.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

/* From a decision to its showing, with nothing wrong: a commit's turn, and a sync or two. */
#define USUAL_DELAY CLOCK_SECOND

struct records records;

void records_begin(bool requeues)
{
    records = (struct records){.jobs = map_create(),
                               .attempts = map_create(),
                               .requeues = requeues,
                               .data_lost_at = LONG_AGO};
    for (int index = 0; index < PLAN_CLUSTERS; index++)
        records.clusters[index].lost_until = LONG_AGO;
}

void records_end(void)
{
    map_destroy(TAKE(records.jobs), NULL);
    map_destroy(TAKE(records.attempts), NULL);
}

struct job *records_add_job(void)
{
    struct job *job = world_allocate(sizeof *job);
    *job = (struct job){.name = world_format("job-%zu", map_size(records.jobs)),
                        .pods = 1,
                        .cpu_each = 1,
                        .submitted_at = CLOCK_NEVER,
                        .accepted_at = CLOCK_NEVER,
                        .resumed_at = LONG_AGO,
                        .waited_until = LONG_AGO};
    map_put(records.jobs, job->name, job);
    return job;
}

int records_cpu_of(const struct job *job)
{
    return job->pods * job->cpu_each;
}

const char *records_collection_of(const struct job *job)
{
    return job->pods > 1 ? "/apis/kubeflow.org/v1/namespaces/default/pytorchjobs"
                         : "/apis/batch/v1/namespaces/default/jobs";
}

const char *records_path_of(const struct job *job)
{
    return world_format("%s/%s", records_collection_of(job), job->name);
}

struct attempt *records_attempt(const char *id, const char *job, int cluster)
{
    struct attempt *attempt = map_get(records.attempts, id);
    if (attempt)
        return attempt;
    attempt = world_allocate(sizeof *attempt);
    *attempt = (struct attempt){.id = world_format("%s", id),
                                .job = map_get(records.jobs, job),
                                .cluster = cluster,
                                .since = records_decided_since(),
                                .created_at = CLOCK_NEVER,
                                .bound_at = CLOCK_NEVER,
                                .removed_at = CLOCK_NEVER,
                                .finished_at = CLOCK_NEVER,
                                .removal_ordered_at = CLOCK_NEVER,
                                .released_at = CLOCK_NEVER};
    assert_true(attempt->job && cluster >= 0);
    map_put(records.attempts, id, attempt);
    return attempt;
}

bool records_is_live(const struct attempt *attempt)
{
    return attempt->live_pods > 0 || (attempt->has_mirror && !attempt->outcome);
}

static bool may_be_in_force(const struct demand_to_stop *demand)
{
    return demand->last_asked && demand->shown <= demand->last_asked;
}

const char *records_edit(struct demand_to_stop *demand, bool asks_to_stop)
{
    demand->edits++;
    if (asks_to_stop)
        demand->last_asked = demand->edits;
    return world_format("%d", demand->edits);
}

void records_edit_shown(struct demand_to_stop *demand, const char *number)
{
    int64_t edit = 0;
    text_to_integer(number, &edit);
    if (may_be_in_force(demand))
        demand->lifted_at = world_elapsed();
    demand->shown = (int)edit;
}

bool records_was_demanded(const struct demand_to_stop *demand, int64_t since)
{
    return may_be_in_force(demand) || (demand->lifted_at && demand->lifted_at >= since);
}

static bool is_unclear(void)
{
    return records.manager_is_down || world_elapsed() - USUAL_DELAY <= records.unclear_until;
}

void records_note_delay(int64_t until)
{
    if (!is_unclear())
        records.unclear_from = world_elapsed();
    if (until > records.unclear_until)
        records.unclear_until = until;
}

void records_note_manager(bool is_down)
{
    records_note_delay(world_elapsed());
    records.manager_is_down = is_down;
}

int64_t records_decided_since(void)
{
    return (is_unclear() ? records.unclear_from : world_elapsed()) - USUAL_DELAY;
}

/* A restore lifts every drain. */
static void lift(struct demand_to_stop *drain)
{
    if (may_be_in_force(drain))
        drain->lifted_at = world_elapsed();
    drain->last_asked = 0;
}

void records_note_data_loss(bool is_restore)
{
    records.data_lost_at = world_elapsed();
    records.was_restored = is_restore;
    int64_t kept_until = is_restore ? records.backup_at : LONG_AGO;
    MAP_EACH (struct attempt, attempt, records.attempts) {
        attempt->predates_data_loss = true;
        attempt->may_be_unknown |= !is_restore || attempt->created_at >= kept_until;
        if (attempt->released_at >= kept_until)
            attempt->released_at = CLOCK_NEVER;
    }
    MAP_EACH (struct job, job, records.jobs) {
        job->shown = NULL;
        job->waited_until = CLOCK_NEVER;
        if (!is_restore)
            continue;
        job->may_be_forgotten = job->submitted_at != CLOCK_NEVER && job->accepted_at >= kept_until;
        job->outcome = NULL;
    }
    for (int index = 0; is_restore && index < PLAN_CLUSTERS; index++)
        lift(&records.clusters[index].drain);
    for (int index = 0; is_restore && index < PLAN_QUEUES; index++)
        lift(&records.queue_drains[index]);
}
