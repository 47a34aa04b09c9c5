#include "tests/simulation/referee/outcomes.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/cluster/validation.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"

/* A time limit fails a job too, but the manager may not have been asked about that yet. */
static bool has_had_outcome(const struct job *job, const char *outcome)
{
    bool may_be_out_of_time = false;
    wire_note_silences();
    MAP_EACH (struct attempt, attempt, records.attempts) {
        if (attempt->job != job)
            continue;
        if (text_equal(attempt->outcome, outcome))
            return true;
        may_be_out_of_time |=
            job->time_limit && (!records_is_live(attempt) || attempt->may_be_written_off ||
                                failures_may_be_abandoned(attempt));
    }
    return text_equal(outcome, "Failed") &&
           (job->ran_out_of_time || may_be_out_of_time || failures_may_be_too_many(job));
}

void outcomes_shown(struct job *job, const char *state, const char *uid)
{
    if (!text_equal(state, job->shown))
        account_note("%s is shown as %s", job->name, state ? state : "deleted");
    bool is_finished = text_equal(state, "Succeeded") || text_equal(state, "Failed");
    verdict_require(state || job->deleting, VERDICT_LOST, job->name);
    verdict_require(!job->uid || text_equal(uid, job->uid), VERDICT_LOST, job->name);
    verdict_require(!is_finished || has_had_outcome(job, state), VERDICT_FALSE_OUTCOME, job->name);
    /* An outcome that never reached an attached cluster is learnt again from the mirror. */
    verdict_require(!job->outcome || !state || text_equal(state, job->outcome) ||
                        (!records.was_restored && records.data_lost_at != LONG_AGO),
                    VERDICT_RERUN, job->name);
    if (!job->shown && records.was_restored && job->submitted_at <= records.data_lost_at)
        job->placed_in_backup = text_equal(state, "Placed") || text_equal(state, "Running");
    if (text_equal(state, "Pending"))
        job->waited_until = CLOCK_NEVER;
    else if (job->waited_until == CLOCK_NEVER)
        job->waited_until = world_elapsed();
    job->shown = state ? world_format("%s", state) : NULL;
    if (is_finished && !job->outcome)
        failures_check_end(job, state);
    if (is_finished)
        job->outcome = job->shown;
}

static void see_origin(void *context, const struct storage_change *change)
{
    (void)context;
    const struct job *job = map_get(records.jobs, storage_name_of(change->after));
    const char *outcome = validation_outcome(change->after);
    if (!job || !validation_is_job(change->plural))
        return;
    verdict_require(!change->is_removal || job->deleting, VERDICT_LOST, job->name);
    verdict_require(!outcome || has_had_outcome(job, outcome), VERDICT_FALSE_OUTCOME, job->name);
    verdict_require(outcome || !validation_outcome(change->before), VERDICT_RERUN, job->name);
    if (outcome && !validation_outcome(change->before))
        account_count("outcomes written back");
}

void outcomes_watch_origins(struct storage *storage)
{
    storage_subscribe(storage, see_origin, NULL);
}

static const json_t *origin_of(const struct job *job, struct storage *origins)
{
    return storage_get(origins, records_kind_of(job)->plural, job->name);
}

static const char *find_unrest_of(const struct job *job, struct storage *origins)
{
    if (!job->shown)
        return job->deleting || job->may_be_forgotten ? NULL : VERDICT_LOST;
    if (job->deleting || !text_equal(job->shown, job->outcome))
        return VERDICT_STUCK;
    if (origins && !text_equal(validation_outcome(origin_of(job, origins)), job->outcome))
        return VERDICT_WRITE_BACK;
    return NULL;
}

const char *outcomes_find_unrest(struct storage *origins, const char **subject)
{
    MAP_EACH (struct job, job, records.jobs) {
        *subject = job->name;
        const char *broken = find_unrest_of(job, origins);
        if (broken)
            return broken;
    }
    /* After a restore, an orphan's mirror stays until an admin removes it. */
    MAP_EACH (struct attempt, attempt, records.attempts) {
        *subject = attempt->id;
        if (attempt->live_pods > 0 ||
            (attempt->has_mirror && !(attempt->may_be_unknown && records.restores)))
            return VERDICT_STUCK;
    }
    return NULL;
}
