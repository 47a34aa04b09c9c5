#include "tests/simulation/referee/stops.h"

#include <string.h>

#include "common/base/text.h"
#include "tests/simulation/referee/audit.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/preemption.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"

static bool was_held(const struct attempt *attempt)
{
    return records_was_demanded(&attempt->job->hold, attempt->since);
}

static bool was_deleted(const struct attempt *attempt)
{
    return attempt->job->deleting;
}

static bool was_drained(const struct attempt *attempt)
{
    return records_was_demanded(&records.clusters[attempt->cluster].drain, attempt->since) ||
           records_was_demanded(&records.queue_drains[attempt->job->queue], attempt->since);
}

static bool was_lost(const struct attempt *attempt)
{
    return attempt->may_be_written_off;
}

static bool was_refused(const struct attempt *attempt)
{
    return attempt->was_refused && attempt->created_at == CLOCK_NEVER;
}

static bool has_vanished(const struct attempt *attempt)
{
    return attempt->was_deleted_by_another || map_get(records.rival_stops, attempt->id);
}

static bool was_disturbed(const struct attempt *attempt)
{
    return attempt->was_suspended_by_another ||
           (attempt->generation > 0 && failures_may_doubt_success(attempt));
}

/* A new term also doubts an attempt whose origin has a status that it does not know as its own. */
static bool ended_unrecorded(const struct attempt *attempt)
{
    return (attempt->predates_data_loss || attempt->job->has_rival_write ||
            (attempt->was_deleted_by_another && terms_count() > 1)) &&
           !attempt->has_mirror;
}

static bool failed_to_start(const struct attempt *attempt)
{
    return world_elapsed() - attempt->since >= PLAN_START_TIMEOUT &&
           attempt->bound_at - PLAN_START_TIMEOUT >= attempt->since - STOPS_LONGEST_STALE_VIEW;
}

static bool ran_out_of_time(const struct attempt *attempt)
{
    int64_t used = world_elapsed() - attempt->created_at;
    MAP_EACH (struct attempt, other, records.attempts) {
        bool has_ended = other->reason && other->reason_at > records.data_lost_at;
        int64_t end = has_ended ? other->reason_at : world_elapsed();
        if (other != attempt && other->job == attempt->job && other->created_at < end)
            used += end - other->created_at;
    }
    return attempt->job->time_limit && used >= attempt->job->time_limit;
}

static bool has_failed(const struct attempt *attempt)
{
    return text_equal(attempt->outcome, "Failed");
}

/* By the reasons that users see. A preemption is judged apart, since it names another job. */
static const struct cause {
    const char *reason;
    bool (*holds)(const struct attempt *attempt);
} causes[] = {
    {"Held", was_held},
    {"Deleted", was_deleted},
    {"Drained", was_drained},
    {"ClusterLost", was_lost},
    {"Refused", was_refused},
    {"Vanished", has_vanished},
    {"Disturbed", was_disturbed},
    {"Restored", ended_unrecorded},
    {"StartTimeout", failed_to_start},
    {"DeadlineExceeded", ran_out_of_time},
    {"BrokenGang", failures_may_be_broken},
    {"JobFailed", has_failed}, /* the operator's word, until it is known whose fault that is */
    {"JobFailureTarget", has_failed},
    {"NodeFailure", failures_may_be_excused},
    {"Stalled", failures_has_stalled}};

/* With a NULL reason, any will do. */
static bool has_cause(const struct attempt *attempt, const char *reason)
{
    wire_note_silences();
    for (const struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++)
        if ((!reason || text_equal(reason, cause->reason)) && cause->holds(attempt))
            return true;
    return false;
}

static const struct job *named_preemptor(const char *message)
{
    const char lead[] = "(for default/";
    const char *found = strstr(message, lead);
    const char *name = found ? found + strlen(lead) : "";
    return map_get(records.jobs, world_text(name, strcspn(name, ")")));
}

void stops_recorded(struct attempt *attempt, const char *reason, const char *message,
                    int64_t decided_since)
{
    /* A manager that has lost its record of a stop can only say what it finds. */
    if (attempt->reason &&
        (text_equal(reason, attempt->reason) || attempt->reason_at <= records.data_lost_at))
        return;
    /* A record tells only of the latest attempt, and so that any earlier one has ended. */
    if (!*reason && attempt->may_lack_history)
        return;
    const char *subject = world_format("%s, %s: %s", attempt->job->name, reason, message);
    account_note("stop of %s recorded: %s", attempt->id, subject);
    account_count(world_format("stops: %s", reason));
    if (text_equal(reason, "Preempted")) {
        const struct job *preemptor = named_preemptor(message);
        const char *broken = preemption_judge(attempt, preemptor, decided_since);
        verdict_require(!broken, broken, subject);
        if (preemptor && preemptor->queue != attempt->job->queue)
            account_count("preemptions across queues");
    } else {
        verdict_require(has_cause(attempt, reason), VERDICT_WRONG_REASON, subject);
    }
    attempt->reason = world_format("%s", reason);
    attempt->reason_at = world_elapsed();
    if (attempt->had_incident)
        audit_nodes();
    attempt->job->ran_out_of_time |= text_equal(reason, "DeadlineExceeded");
}

/* The order may be carried out before the manager has been asked for its reason. */
static bool may_have_been_preempted(const struct attempt *attempt)
{
    MAP_EACH (struct job, job, records.jobs)
        if (!preemption_judge(attempt, job, records_decided_since()))
            return true;
    return false;
}

static void check_late_pods(const struct attempt *attempt)
{
    /* Only ranks that have a node are waited for, and that news takes a moment. */
    if (attempt->bound_at > attempt->finished_at - CLOCK_SECOND)
        return;
    wire_note_silences();
    account_count("late pods ended");
    /* An order from before the success is not meant for a job that has succeeded. */
    verdict_require(world_elapsed() - attempt->finished_at >= PLAN_FINISH_TIMEOUT ||
                        was_deleted(attempt) || was_lost(attempt) ||
                        failures_may_doubt_success(attempt),
                    VERDICT_LATE_PODS, attempt->job->name);
}

void stops_carried_out(struct attempt *attempt)
{
    if (text_equal(attempt->outcome, "Succeeded") && attempt->live_pods > 0)
        check_late_pods(attempt);
    if (attempt->outcome || attempt->was_stopped)
        return;
    attempt->was_stopped = true;
    if (was_deleted(attempt))
        account_count("stops: Deleted");
    verdict_require(attempt->reason || has_cause(attempt, NULL) || may_have_been_preempted(attempt),
                    VERDICT_NO_CAUSE, attempt->job->name);
}

/* A kubelet that was out of touch tells its programs late. Times in the API are in whole seconds.
 */
void stops_killed(struct attempt *attempt, int64_t grace)
{
    int64_t slack = 2 * CLOCK_SECOND;
    if (attempt->had_incident || grace + slack >= attempt->job->stubborn_for * CLOCK_SECOND)
        return;
    account_count("grace periods cut");
    attempt->had_grace_cut = true;
    verdict_require(grace + slack >= PLAN_MAX_GRACE, VERDICT_GRACE, attempt->job->name);
}

void stops_check_all_recorded(void)
{
    MAP_EACH (struct attempt, attempt, records.attempts) {
        verdict_require(!attempt->was_stopped || attempt->reason || was_deleted(attempt) ||
                            attempt->may_be_unknown ||
                            (attempt->may_lack_history && attempt->was_ordered_to_stop),
                        VERDICT_NO_REASON, attempt->job->name);
        /* A user's own hold leaves the pods all of their time. */
        verdict_require(!attempt->had_grace_cut || !text_equal(attempt->reason, "Held") ||
                            attempt->generation > 0 || attempt->predates_data_loss,
                        VERDICT_GRACE, attempt->job->name);
    }
}
