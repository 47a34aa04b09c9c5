#include "manager/jobs/adoption.h"

#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/manifests.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/placing.h"
#include "manager/jobs/reports.h"
#include "manager/jobs/transition.h"

int adoption_find_origin(struct jobs *jobs, const struct report_origin *stamp,
                         struct object *origin, struct error *error)
{
    if (!stamp->api_version || !stamp->kind || !stamp->namespace || !stamp->name)
        return 0;
    const struct resource *resource = resource_by_kind(stamp->api_version, stamp->kind);
    if (!resource || !resource->adapter)
        return 0;
    return objects_find(jobs->objects, resource, stamp->namespace, stamp->name, origin, error);
}

/* The job ran after the backup was taken, so a hold that the backup remembers had been lifted. */
static int lift_hold(struct jobs *jobs, struct job *job, struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    if (transition_edit_hold(jobs, job, false, error) < 0 ||
        manifests_read(jobs->manifests, job->row.origin_id, &origin, error) < 0)
        return -1;
    const struct transition transition = {.event = {.type = EVENT_HOLD, .hold = false},
                                          .origin = &origin};
    return transition_apply(jobs, job, NULL, &transition, error);
}

static struct placement read_stamp(const char *stamp, const char *cluster)
{
    struct error ignored;
    json_auto_t *encoded = stamp ? tree_parse(stamp, strlen(stamp), &ignored) : NULL;
    struct placement placement = placement_decode(encoded);
    text_replace(&placement.cluster, cluster);
    return placement;
}

/* Nothing says when the attempt began, so it is given all of its time from now. */
static void expect_end(struct placement *placement, const struct job *job)
{
    placement->run_time = run_time_of_terms(
        job_run_terms(job->row.times, job->row.life.time_used, roster_shape(job)->active_seconds));
    placement->expected_end =
        placement->run_time.length ? clock_steady() + placement->run_time.length : 0;
}

int adoption_adopt(struct jobs *jobs, int64_t origin_id, const char *cluster,
                   struct attempt_report *report, struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    SCOPED(object_release) struct object origin = {0};
    if (roster_open(jobs->roster, origin_id, &job, error) < 0)
        return -1;
    loader_note(jobs->loader, job->row.id, NULL);
    if ((job->row.life.hold && lift_hold(jobs, job, error) < 0) ||
        manifests_read(jobs->manifests, origin_id, &origin, error) < 0)
        return -1;
    log_info("adopting the copy of %s/%s on cluster %s", object_namespace(origin.body),
             object_name(origin.body), cluster);
    int64_t number = report->origin.number;
    int64_t next = job->row.life.attempts + 1;
    SCOPED(placing_release)
    struct placing placing = {
        jobs, report->id, .number = number > next && number < INT32_MAX ? number : next,
        .adopted = true, .placement = read_stamp(report->origin.placement, cluster)};
    expect_end(&placing.placement, job);
    placing.charge =
        scheduler_attempt_add(jobs->scheduler, &placing.placement, job->row.id, clock_steady());
    if (placing_begin(&placing, job, &origin, error) < 0)
        return -1;
    if (!job->attempt)
        return 0;
    SCOPED(attempt_index_close) struct attempt *attempt = attempt_index_keep_open(job->attempt);
    return reports_apply(jobs, attempt, report, error) < 0 ? -1 : 1;
}

int adoption_is_superseded(struct jobs *jobs, int64_t origin_id, const struct report_origin *stamp,
                           struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    if (roster_open(jobs->roster, origin_id, &job, error) < 0)
        return -1;
    if (!job)
        return 1;
    int64_t last_ended = job->row.life.attempts - (job->attempt != NULL);
    return stamp->number > 0 && stamp->number <= last_ended;
}

static struct attempt *add_past_attempt(struct jobs *jobs, int64_t origin_id, const char *cluster,
                                        const struct attempt_report *report)
{
    const struct report_origin *stamp = &report->origin;
    json_auto_t *head =
        json_pack("{ss ss s{ss ss}}", "apiVersion", stamp->api_version, "kind", stamp->kind,
                  "metadata", "namespace", stamp->namespace, "name", stamp->name);
    struct attempt_row row = placing_attempt_row(
        report->id, &(struct object){origin_id, .body = head}, stamp->number, cluster);
    int64_t now = clock_steady();
    row.placement = read_stamp(stamp->placement, cluster);
    row.doubt = DOUBT_UNSEEN;
    row.life = (struct lifecycle_attempt){.order = ORDER_STOP,
                                          .progress = report->state,
                                          .created = true,
                                          .charged = origin_id == 0,
                                          .active_limit = CLOCK_NEVER,
                                          .placed_at = now,
                                          .started_at = CLOCK_NEVER,
                                          .stopped_at = now,
                                          .ended_at = origin_id ? now : CLOCK_NEVER,
                                          .short_since = CLOCK_NEVER,
                                          .start_deadline = CLOCK_NEVER,
                                          .end_deadline = CLOCK_NEVER,
                                          .remove_at = origin_id ? now + jobs->options.keep_mirrors
                                                                 : CLOCK_NEVER};
    return attempt_index_add(jobs->attempts, &row);
}

int adoption_retire(struct jobs *jobs, int64_t origin_id, const char *cluster,
                    struct attempt_report *report, struct error *error)
{
    SCOPED(attempt_index_close)
    struct attempt *attempt = add_past_attempt(jobs, origin_id, cluster, report);
    struct job_change change = stream_change_of_attempt(attempt);
    change.type = JOB_INHERITED;
    loader_note(jobs->loader, 0, attempt);
    stream_prepare(jobs->stream, &change);
    if (attempt->row.life.charged)
        attempt_index_recharge(attempt);
    attempt_index_refile(attempt);
    if (attempt_table_insert(jobs->store, &attempt->row, error) < 0 ||
        stream_record(jobs->stream, &change, error) < 0)
        return -1;
    if (origin_id == 0) {
        log_info("removing the copy of %s/%s from cluster %s, since the job has been deleted",
                 attempt->row.namespace, attempt->row.name, cluster);
        const struct transition deletion = {.event.type = EVENT_DELETE};
        if (transition_apply(jobs, NULL, attempt, &deletion, error) < 0)
            return -1;
    }
    return reports_apply(jobs, attempt, report, error);
}

int adoption_warn(struct jobs *jobs, const struct object *origin, const char *cluster,
                  struct error *error)
{
    SCOPED_FREE char *text = text_format(
        "Cluster %s has another copy of this job, which the manager had no record of", cluster);
    return transition_warn(jobs, stream_change_of_origin(origin, NULL), "OrphanFound", text, error);
}
