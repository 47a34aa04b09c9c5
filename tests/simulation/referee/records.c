#include "tests/simulation/referee/records.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/world/world.h"
#include "tests/unit/support.h"

/* From a decision to its showing, with nothing wrong: a commit's turn, and a sync or two. */
#define USUAL_DELAY CLOCK_SECOND

enum {
    DEFAULT_MAX_RECOVERIES = 10
};

struct records records;

void records_begin(bool requeues, bool loses_data, bool restores)
{
    records = (struct records){.jobs = map_create(),
                               .attempts = map_create(),
                               .rival_charges = map_create(),
                               .rival_stops = map_create(),
                               .requeues = requeues,
                               .loses_data = loses_data,
                               .restores = restores,
                               .data_lost_at = LONG_AGO};
    for (int index = 0; index < PLAN_CLUSTERS; index++) {
        records.clusters[index].lost_until = LONG_AGO;
        for (int node = 0; node < KUBELETS_LIMIT; node++)
            records.clusters[index].nodes[node] =
                (struct node_record){.lost_until = LONG_AGO,
                                     .excluded_from = CLOCK_NEVER,
                                     .excluded_until = CLOCK_NEVER};
    }
}

void records_end(void)
{
    map_destroy(TAKE(records.jobs), NULL);
    map_destroy(TAKE(records.attempts), NULL);
    map_destroy(TAKE(records.rival_charges), NULL);
    map_destroy(TAKE(records.rival_stops), NULL);
}

struct job *records_add_job(void)
{
    struct job *job = world_allocate(sizeof *job);
    *job = (struct job){.name = world_format("job-%zu", map_size(records.jobs)),
                        .pods = 1,
                        .cpu_each = 1,
                        .max_recoveries = DEFAULT_MAX_RECOVERIES,
                        .submitted_at = CLOCK_NEVER,
                        .accepted_at = CLOCK_NEVER,
                        .resumed_at = LONG_AGO,
                        .waited_until = LONG_AGO};
    map_put(records.jobs, job->name, job);
    return job;
}

int records_fewest_pods(const struct job *job)
{
    return job->form == FORM_STAGED ? records_most_pods(job)
           : job->fewest_pods       ? job->fewest_pods
                                    : job->pods;
}

int records_most_pods(const struct job *job)
{
    return MAX(job->pods, job->form == FORM_STAGED ? job->completions : job->most_pods);
}

const struct job_kind *records_kind_of(const struct job *job)
{
    static const struct job_kind batch = {"batch/v1", "Job", "jobs"};
    static const struct job_kind gang = {"kubeflow.org/v1", "PyTorchJob", "pytorchjobs"};
    static const struct job_kind staged = {"jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"};
    if (job->form == FORM_STAGED)
        return &staged;
    return job->form == FORM_INDEXED || (job->form == FORM_PLAIN && job->pods == 1) ? &batch
                                                                                    : &gang;
}

const char *records_collection_of(const struct job *job)
{
    const struct job_kind *kind = records_kind_of(job);
    return world_format("/apis/%s/namespaces/default/%s", kind->api_version, kind->plural);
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
                                .seen_at = world_elapsed(),
                                .created_at = CLOCK_NEVER,
                                .bound_at = CLOCK_NEVER,
                                .removed_at = CLOCK_NEVER,
                                .finished_at = CLOCK_NEVER,
                                .removal_ordered_at = CLOCK_NEVER,
                                .released_at = CLOCK_NEVER,
                                .end_shown_at = CLOCK_NEVER,
                                .heard_at = LONG_AGO,
                                .incident_heard_at = CLOCK_NEVER,
                                .charged_pods = -1,
                                .resized_since = LONG_AGO,
                                .next_resize_since = LONG_AGO};
    assert_true(attempt->job && cluster >= 0);
    map_put(records.attempts, id, attempt);
    return attempt;
}

bool records_is_live(const struct attempt *attempt)
{
    return attempt->live_pods > 0 || (attempt->has_mirror && !attempt->outcome);
}

struct attempt *records_attempt_of(const json_t *pod)
{
    return map_get(records.attempts, tree_string(pod, "metadata", "labels", LABEL_ATTEMPT));
}

void records_set_spell(struct spells *spells, bool holds)
{
    if (holds && !spells->has_held)
        spells->first_began = world_elapsed();
    if (holds && !spells->holds)
        spells->began = world_elapsed();
    if (spells->holds)
        spells->longest = MAX(spells->longest, world_elapsed() - spells->began);
    spells->has_held |= holds;
    spells->holds = holds;
}

bool records_has_lasted(const struct spells *spells, int64_t duration)
{
    return spells->longest >= duration ||
           (spells->holds && world_elapsed() - spells->began >= duration);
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
        attempt->charged_pods = -1;
        attempt->generation = attempt->size = 0;
        attempt->resized_since = attempt->next_resize_since = LONG_AGO;
        attempt->may_be_unknown |=
            is_restore ? attempt->created_at >= kept_until : attempt->job->deleting;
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
        for (int node = 0; node < KUBELETS_LIMIT; node++)
            records.clusters[index].nodes[node].excluded_until =
                MIN(records.clusters[index].nodes[node].excluded_until, world_elapsed());
    for (int index = 0; is_restore && index < PLAN_CLUSTERS; index++)
        lift(&records.clusters[index].drain);
    for (int index = 0; is_restore && index < PLAN_QUEUES; index++)
        lift(&records.queue_drains[index]);
}

void records_note_deletion(struct job *job)
{
    job->deleting = true;
    MAP_EACH (struct attempt, attempt, records.attempts)
        attempt->may_be_unknown |= attempt->job == job && attempt->predates_data_loss &&
                                   !records.restores && records.manager_is_down;
}
