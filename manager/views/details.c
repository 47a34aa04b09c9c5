#include "manager/views/details.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/expectations.h"
#include "manager/jobs/kept_logs.h"
#include "manager/jobs/recording.h"
#include "manager/jobs/sizing.h"
#include "manager/usage/goodput.h"
#include "manager/views/accounting.h"
#include "manager/views/holdup_view.h"
#include "manager/views/pod_view.h"
#include "manager/views/start_view.h"

static const char *attempt_state(const struct lifecycle_attempt *life)
{
    if (job_state_is_finished(life->progress) || life->order == ORDER_RUN)
        return job_state_name(life->progress);
    return life->charged ? job_state_name(JOB_STOPPING) : "Stopped";
}

static void set_time(json_t *object, const char *member, int64_t instant)
{
    if (instant != CLOCK_NEVER)
        tree_set_string(object, clock_format(clock_date_of(instant)).text, member);
}

static json_t *describe_attempt(struct jobs *jobs, const struct attempt_row *attempt,
                                struct error *error)
{
    SCOPED(pod_list_release) struct pod_list pods = {0};
    if (kept_logs_list_pods(jobs_store(jobs), attempt, &pods, error) < 0)
        return NULL;
    const struct cluster_facts *cluster = jobs_cluster(jobs, attempt->cluster);
    const char *notice = cluster->description.notice;
    json_t *placement = placement_encode(&attempt->placement);
    /* It is on the steady clock, which means nothing outside the manager. */
    tree_remove(placement, "expectedEnd");
    json_t *result =
        json_pack("{ss sI ss ss ss ss ss so}", "id", attempt->id, "number",
                  (json_int_t)attempt->number, "cluster", attempt->cluster, "state",
                  attempt_state(&attempt->life), "reason", attempt->reason, "message",
                  attempt->message, "notice", notice ? notice : "", "placement", placement);
    pod_view_describe(result, attempt, &pods);
    tree_set(result, attempt->life.order >= ORDER_REMOVE ? json_true() : NULL, "removed");
    tree_set(result, attempt->life.charged && !cluster->online ? json_true() : NULL,
             "disconnected");
    tree_set(result, holdup_view_describe(jobs, attempt), "holdup");
    set_time(result, "placedAt", attempt->life.placed_at);
    set_time(result, "startedAt", attempt->life.started_at);
    if (attempt->placement.expected_end)
        set_time(result, "expectedEnd", attempt->placement.expected_end);
    set_time(result, "stoppedAt", attempt->life.stopped_at);
    set_time(result, "endedAt", attempt->life.ended_at);
    return result;
}

static json_t *describe_demand(struct jobs *jobs, const struct object *origin,
                               const struct sizing *sizing, struct error *error)
{
    SCOPED(job_row_release) struct job_row job = {0};
    if (job_table_find(jobs_store(jobs), origin->id, &job, error) < 0)
        return NULL;
    json_t *demand = shape_encode(&sizing->shape);
    text_replace(&job.gate, sizing->gate);
    const struct cluster_facts *awaited =
        jobs_cluster(jobs, job.awaited_cluster ? job.awaited_cluster : "");
    SCOPED_FREE char *gate = job_describe_gate(&job, awaited);
    tree_set_string(demand, gate, "blocked");
    tree_set_string(demand, awaited->heard ? NULL : job.awaited_cluster, "awaits");
    return demand;
}

/* `last_end` is when the job's last attempt ended, or 0 if it had none. A job that had finished
 * before an attached manager saw it has no goodput, which gives NULL. */
static json_t *describe_goodput(const json_t *origin, const struct placed_time *time,
                                int64_t last_end, int64_t now)
{
    bool is_finished = job_state_is_finished(job_state_of(origin));
    if (is_finished && last_end == 0)
        return NULL;
    int64_t end = is_finished && last_end < now ? last_end : now;
    int64_t finished = 0;
    if (clock_parse(tree_string(origin, "metadata", "annotations", ANNOTATION_FINISHED_AT),
                    &finished) &&
        clock_instant_of(finished) > end)
        end = clock_instant_of(finished);
    json_t *goodput = json_object();
    goodput_describe(goodput, time, end - accounting_submitted_at(origin, end));
    return goodput;
}

static int add_attempts(struct jobs *jobs, const struct object *origin, json_t *details,
                        struct error *error)
{
    SCOPED(attempt_ids_release) struct attempt_ids ids = {0};
    if (attempt_table_of_job(jobs_store(jobs), origin->id, &ids, error) < 0)
        return -1;
    struct placed_time time = {0};
    int64_t last_end = 0;
    int64_t now = clock_steady();
    for (size_t index = 0; index < ids.count; index++) {
        SCOPED(attempt_index_close) struct attempt *attempt = NULL;
        if (attempt_index_open(jobs_attempts(jobs), ids.items[index], &attempt, error) < 0)
            return -1;
        json_t *described = describe_attempt(jobs, &attempt->row, error);
        if (!described)
            return -1;
        json_array_append_new(tree_get(details, "attempts"), described);
        goodput_add_attempt(&time, &attempt->row, now);
        last_end = attempt->row.life.ended_at;
    }
    tree_set(details, describe_goodput(origin->body, &time, last_end, now), "goodput");
    return 0;
}

json_t *details_describe_job(struct jobs *jobs, const struct resource *resource,
                             const char *namespace, const char *name, bool sees_all,
                             struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    SCOPED(sizing_release) struct sizing sizing = {0};
    if (objects_require(jobs_objects(jobs), resource, namespace, name, &origin, error) < 0 ||
        sizing_work_out(jobs, origin.body, &sizing, error) < 0)
        return NULL;
    json_t *demand = describe_demand(jobs, &origin, &sizing, error);
    if (!demand)
        return NULL;
    json_auto_t *result =
        json_pack("{ss ss so s[]}", "state", job_state_name(job_state_of(origin.body)), "message",
                  tree_string(origin.body, "metadata", "annotations", ANNOTATION_MESSAGE), "demand",
                  demand, "attempts");
    tree_set(result, jobs_explain(jobs, origin.id), "why");
    tree_set(result, start_view_describe(jobs, origin.id), "estimatedStart");
    tree_set(result, run_time_encode(expectations_run_time(jobs, origin.id)), "runTime");
    tree_set(result, recording_is_due(jobs, origin.id) ? json_true() : NULL, "awaitsRecord");
    const struct holdup_waiter waiter = {&sizing.shape, namespace, sees_all};
    if (holdup_view_explain_wait(jobs, &waiter, tree_get(result, "why"), error) < 0 ||
        add_attempts(jobs, &origin, result, error) < 0)
        return NULL;
    return TAKE(result);
}

void job_reading_release(struct job_reading *reading)
{
    json_decref(reading->job);
    json_decref(reading->related);
    attempt_row_release(&reading->attempt);
    *reading = (struct job_reading){0};
}

static int show_attempt(struct jobs *jobs, const struct attempt_row *row,
                        struct job_reading *reading, struct error *error)
{
    struct attempt_row *shown = &reading->attempt;
    reading->has_attempt = true;
    *shown = (struct attempt_row){.number = row->number,
                                  .cluster = text_copy(row->cluster),
                                  .life = row->life,
                                  .reason = text_copy(row->reason),
                                  .message = text_copy(row->message),
                                  .placement = placement_copy(&row->placement),
                                  .warnings = worker_warnings_copy(&row->warnings)};
    text_store(shown->id, sizeof shown->id, row->id);
    if (kept_logs_list_pods(jobs_store(jobs), row, &shown->pods, error) < 0)
        return -1;
    pod_view_correct(&row->life, &shown->pods);
    return 0;
}

static int read_stored_attempt(struct jobs *jobs, int64_t job_id, struct job_reading *reading,
                               struct error *error)
{
    SCOPED(attempt_row_release) struct attempt_row row = {0};
    int found = attempt_table_find_number(jobs_store(jobs), job_id, -1, &row, error);
    return found <= 0 ? found : show_attempt(jobs, &row, reading, error);
}

static int read_present_attempt(struct jobs *jobs, int64_t job_id, struct job_reading *reading,
                                struct error *error)
{
    SCOPED(attempt_ids_release) struct attempt_ids ids = {0};
    if (attempt_table_of_job(jobs_store(jobs), job_id, &ids, error) < 0)
        return -1;
    SCOPED(attempt_index_close) struct attempt *attempt = NULL;
    if (ids.count > 0 &&
        attempt_index_open(jobs_attempts(jobs), ids.items[ids.count - 1], &attempt, error) < 0)
        return -1;
    return attempt ? show_attempt(jobs, &attempt->row, reading, error) : 0;
}

int details_read_job(struct jobs *jobs, const struct resource *resource, const char *namespace,
                     const char *name, enum reading_moment moment, struct job_reading *reading,
                     struct error *error)
{
    SCOPED(object_release) struct object origin = {0};
    if (objects_require(jobs_objects(jobs), resource, namespace, name, &origin, error) < 0)
        return -1;
    reading->job = json_incref(origin.body);
    reading->related = sizing_related_objects(jobs, origin.body, error);
    if (!reading->related)
        return -1;
    return moment == READING_AT_REST ? read_present_attempt(jobs, origin.id, reading, error)
                                     : read_stored_attempt(jobs, origin.id, reading, error);
}

json_t *details_forecast(struct jobs *jobs, const json_t *manifest, struct error *error)
{
    SCOPED(sizing_release) struct sizing sizing = {0};
    if (sizing_work_out(jobs, manifest, &sizing, error) < 0)
        return NULL;
    json_t *forecast =
        scheduler_explain_shape(jobs_scheduler(jobs), &sizing.shape, sizing_run_terms(&sizing, 0),
                                sizing.gate, clock_steady());
    tree_remove(forecast, "placement", "expectedEnd");
    if (text_equal(tree_string(forecast, "verdict"), "NotNow")) {
        struct start_estimate estimate =
            job_state_of(manifest) == JOB_HELD
                ? expectations_while_held
                : expectations_start_of_shape(jobs, &sizing.shape, sizing_run_terms(&sizing, 0));
        tree_set(forecast, start_estimate_encode(&estimate, clock_steady()), "estimatedStart");
    }
    return forecast;
}
