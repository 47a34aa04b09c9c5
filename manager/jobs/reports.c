#include "manager/jobs/reports.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/attempt_pods.h"
#include "manager/jobs/carry_over.h"
#include "manager/jobs/gang.h"
#include "manager/jobs/healing.h"
#include "manager/jobs/incidents.h"
#include "manager/jobs/kept_logs.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/resizing.h"
#include "manager/jobs/start_check.h"
#include "manager/jobs/transition.h"

enum mirror_state reports_read_mirror(const struct attempt_report *report)
{
    switch (report->mirror) {
    case PRESENCE_PRESENT:
        return report->quiet && !job_state_is_finished(report->state) ? MIRROR_STOPPED
                                                                      : MIRROR_PRESENT;
    case PRESENCE_ABSENT:
        return MIRROR_ABSENT;
    case PRESENCE_REFUSED:
        return MIRROR_REFUSED;
    default:
        return MIRROR_UNKNOWN;
    }
}

/* The agent may see pods later than it sees their job. So one that seems to lack a node counts, and
 * so does a report that is not quiet but shows no live pod. One that is too large to list its pods
 * may hide any. */
static bool may_have_working_pod(const struct attempt_row *attempt,
                                 const struct attempt_report *report)
{
    const struct adapter *adapter = adapter_find(attempt->api_version, attempt->kind);
    bool has_live_pod = false;
    for (size_t index = 0; index < report->pods.count; index++) {
        const struct pod_status *pod = &report->pods.items[index];
        if (!pod_status_is_live(pod))
            continue;
        has_live_pod = true;
        if (!pod->terminating && (!adapter || adapter_pod_set_ends(adapter, pod->pod_set)))
            return true;
    }
    return !report->lists_all_pods || !has_live_pod;
}

/* If the backup had ordered a stop and the stopped mirror is still kept, the job has not run again
 * unseen: a later attempt's mirror would be kept too. */
static bool may_have_finished_unseen(const struct attempt_row *attempt, enum mirror_state mirror)
{
    return attempt->doubt == DOUBT_RESTORED &&
           (mirror == MIRROR_ABSENT ||
            (mirror == MIRROR_STOPPED && attempt->life.order == ORDER_RUN));
}

/* When a backup's attempt has gone, its job may have finished and been cleaned up. So the job is
 * held, until it turns up elsewhere or someone resumes it. */
static int settle_doubt(struct jobs *jobs, struct attempt *attempt, struct transition *transition,
                        struct error *error)
{
    enum mirror_state mirror = transition->event.report.mirror;
    struct attempt_row *row = &attempt->row;
    if (row->doubt != DOUBT_NONE && mirror == MIRROR_PRESENT) {
        row->doubt = DOUBT_NONE;
        transition->news |= NEWS_OF_ATTEMPT;
    }
    transition->event.report.doubted = row->doubt != DOUBT_NONE;
    transition->event.report.undated =
        row->doubt == DOUBT_RESTORED ||
        (row->doubt == DOUBT_UNSEEN && row->life.started_at == CLOCK_NEVER &&
         row->life.order == ORDER_RUN);
    if (!may_have_finished_unseen(row, mirror) || !attempt->job || attempt->job->row.life.hold ||
        jobs->options.attached)
        return 0;
    attempt->job->row.life.hold = true;
    transition->news |= NEWS_OF_JOB;
    /* An attempt that was already being stopped keeps the words for that. */
    if (row->life.order != ORDER_RUN &&
        transition_warn(jobs, stream_change_of_attempt(attempt), "Restored",
                        "it was being stopped when the manager's backup was taken, and may have "
                        "run again and ended since; `ferry resume` runs it again",
                        error) < 0)
        return -1;
    return transition_edit_hold(jobs, attempt->job, true, error);
}

static unsigned take_status(struct attempt_row *attempt, const struct attempt_report *report)
{
    SCOPED_FREE char *status = report->status ? tree_dump(report->status) : NULL;
    if (!status || text_equal(status, attempt->status))
        return 0;
    free(attempt->status);
    attempt->status = TAKE(status);
    return NEWS_OF_STATUS;
}

/* Some reports call for more than a change to the attempt, so they must be heard in every session:
 * logs are to be fetched or acknowledged, or pods take room that no charge accounts for. */
static unsigned take_digest(struct attempt_row *attempt, const struct attempt_report *report)
{
    bool is_final = !report->has_tails && (attempt->life.charged || report->quiet);
    for (size_t index = 0; index < report->pods.count; index++)
        is_final &= !kept_logs_wants(&report->pods.items[index]);
    const char *digest = is_final ? report->digest : "";
    if (text_equal(digest, attempt->report_digest))
        return 0;
    text_store(attempt->report_digest, sizeof attempt->report_digest, digest);
    return NEWS_OF_ATTEMPT;
}

bool reports_is_known(const struct attempt *attempt, const char *digest)
{
    const struct attempt_row *row = &attempt->row;
    return *digest && text_equal(digest, row->report_digest) &&
           (row->life.charged ? row->doubt == DOUBT_NONE : row->life.order == ORDER_STOP);
}

/* What only a charged attempt learns, apart from its pods. */
static int take_outcome(struct jobs *jobs, struct attempt *attempt,
                        const struct attempt_report *report, struct transition *transition,
                        struct error *error)
{
    if (kept_logs_take_report(jobs, &attempt->row, report, error) < 0)
        return -1;
    int has_new_home = attempt->job ? carry_over_note(jobs, attempt, report, error) : 0;
    if (has_new_home < 0)
        return -1;
    bool is_untrue =
        transition->event.report.false_success ||
        (report->state == JOB_SUCCEEDED && attempt->row.life.verdict == VERDICT_EXCUSED);
    transition->news |=
        (has_new_home ? NEWS_OF_JOB : 0) | (is_untrue ? 0 : take_status(&attempt->row, report));
    if (resizing_confirm(&attempt->row, report->generation))
        transition->news |= NEWS_OF_ATTEMPT;
    return settle_doubt(jobs, attempt, transition, error);
}

static struct transition read_report(const struct jobs *jobs, const struct attempt_row *attempt,
                                     const struct attempt_report *report)
{
    bool has_late_pods = report->state == JOB_SUCCEEDED || attempt->life.progress == JOB_SUCCEEDED;
    has_late_pods = has_late_pods && may_have_working_pod(attempt, report);
    bool false_success = resizing_is_false_success(attempt, report);
    return (struct transition){
        .event = {.type = EVENT_REPORT,
                  .report = {.mirror = reports_read_mirror(report),
                             .progress = report->state,
                             .quiet = report->quiet,
                             /* The fault may lie in the cluster's overrides, and one slip there
                              * must not fail every job. */
                             .permanent = report->permanent &&
                                          json_array_size(attempt->placement.overrides) == 0,
                             .disturbed = report->disturbed,
                             .lost = report->lost,
                             .doubted = attempt->doubt != DOUBT_NONE,
                             .false_success = false_success,
                             .stalled_for = report->stalled ? attempt->placement.stall_timeout : 0,
                             .keep = jobs->options.keep_mirrors,
                             .finish_timeout =
                                 has_late_pods
                                     ? jobs_cluster(jobs, attempt->cluster)->finish_timeout
                                     : 0}},
        .denied = report->denied,
        .reason = report->reason,
        .message = false_success ? "its operator took the exit of a pod that a shrink dismissed "
                                   "for the job's success"
                                 : report->message};
}

static void judge_health(const struct jobs *jobs, struct attempt_row *attempt,
                         const struct attempt_report *report, const struct pod_tally *tally,
                         struct transition *transition)
{
    const struct cluster_facts *cluster = jobs_cluster(jobs, attempt->cluster);
    struct lifecycle_health *health = &transition->event.health;
    struct gang gang = gang_judge(attempt, tally, cluster);
    health->gang = gang.state;
    if (gang.state == GANG_SHORT && gang.short_set != attempt->short_set) {
        attempt->short_set = gang.short_set;
        transition->news |= NEWS_OF_ATTEMPT;
    }
    if (report->state == JOB_FAILED || attempt->life.verdict == VERDICT_PENDING)
        health->blame = incidents_blame(attempt, report->reason, cluster);
}

/* The operator's words would blame the program. NULL unless this failure is one recovery too many.
 */
static char *describe_last_incident(const struct attempt_row *attempt,
                                    const struct transition *transition)
{
    return transition->event.health.blame == BLAME_INFRASTRUCTURE &&
                   attempt->life.recoveries_left <= 0
               ? pod_failure_describe(attempt->incident)
               : NULL;
}

int reports_apply(struct jobs *jobs, struct attempt *attempt, struct attempt_report *report,
                  struct error *error)
{
    struct attempt_row *row = &attempt->row;
    struct transition transition = read_report(jobs, row, report);
    transition.news = take_digest(row, report);
    if (row->life.charged && take_outcome(jobs, attempt, report, &transition, error) < 0) {
        loader_note(jobs->loader, row->job_id, attempt);
        return -1;
    }
    SCOPED(start_check_release) struct awaited_pods awaited = start_check_awaited(row);
    struct pod_news news = attempt_pods_take(row, report);
    if (news.any) {
        transition.news |= NEWS_OF_ATTEMPT;
        if (row->life.charged)
            attempt_index_charge_pods(attempt);
        rounds_wake(jobs->rounds);
    }
    transition.event.report.bound = start_check_is_bound(row, false);
    transition.event.report.waits_anew = start_check_is_new_wait(row, &awaited);
    if (!row->life.charged)
        return transition_apply(jobs, attempt->job, attempt, &transition, error);
    SCOPED(pod_tally_release) struct pod_tally tally = pod_tally_of(row);
    judge_health(jobs, row, report, &tally, &transition);
    if (news.work && transition.event.health.gang == GANG_SHORT)
        transition.event.health.gang = GANG_SHORT_BUT_WORKING;
    SCOPED_FREE char *last_words = describe_last_incident(row, &transition);
    if (last_words)
        transition.message = last_words;
    if (transition_apply(jobs, attempt->job, attempt, &transition, error) < 0)
        return -1;
    if (!row->life.charged)
        return 0;
    if (resizing_catch_up(jobs, attempt, report->generation, &tally, error) < 0)
        return -1;
    return healing_follow_pods(jobs, attempt, &tally, report->status, error);
}

int reports_write_off(struct jobs *jobs, struct attempt *attempt, const char *why,
                      struct error *error)
{
    const struct transition transition = {.event.type = EVENT_WRITE_OFF, .message = why};
    return transition_apply(jobs, attempt->job, attempt, &transition, error);
}

int reports_set_stale(struct jobs *jobs, struct attempt *attempt, int64_t since,
                      struct error *error)
{
    struct job_change change = stream_change_of_attempt(attempt);
    change.type = JOB_STALENESS;
    loader_note(jobs->loader, attempt->row.job_id, attempt);
    stream_prepare(jobs->stream, &change);
    attempt->row.stale_since = since;
    if (attempt_table_update(jobs->store, &attempt->row, error) < 0)
        return -1;
    return stream_record(jobs->stream, &change, error);
}
