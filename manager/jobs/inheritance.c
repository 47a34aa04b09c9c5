#include "manager/jobs/inheritance.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/placing.h"
#include "manager/jobs/record.h"
#include "manager/jobs/recording.h"
#include "manager/jobs/resizing.h"
#include "manager/jobs/sizing.h"
#include "manager/jobs/transition.h"
#include "manager/store/record_table.h"
#include "manager/store/work_table.h"

/* One job on its way. Start from `SCOPED(heir_release) struct heir heir = {jobs, origin, ..};`. */
struct heir {
    struct jobs *jobs;
    const struct object *origin;
    const json_t *upstream; /* may be NULL */
    enum job_state shown;   /* by the status there */
    struct record record;
    struct job *job;       /* NULL if it has finished here */
    struct attempt *named; /* the record's attempt, if the store has it */
};

static void heir_release(struct heir *heir)
{
    attempt_index_close(&heir->named);
    roster_close(&heir->job);
    record_release(&heir->record);
}

static int64_t finish_time(const struct heir *heir)
{
    int64_t date = 0;
    if (!clock_parse(tree_string(heir->upstream, "status", "completionTime"), &date))
        return clock_steady();
    return clock_instant_of(date) < clock_steady() ? clock_instant_of(date) : clock_steady();
}

/* The attempt that the job has here */

static void take_words(struct attempt_row *attempt, const struct attempt_row *recorded)
{
    text_replace(&attempt->reason, recorded->reason);
    text_replace(&attempt->message, recorded->message);
}

/* Of an attempt that the record has gone on from. It used no more than the job has since. */
static int64_t latest_end(const struct heir *heir, const struct attempt_row *attempt)
{
    int64_t used = heir->record.job.life.time_used - heir->job->row.life.time_used;
    int64_t next_placed = heir->record.attempt.life.placed_at;
    if (used <= 0 || attempt->life.order != ORDER_RUN ||
        attempt->life.started_at > next_placed - used)
        return next_placed;
    return attempt->life.started_at + used;
}

static int release_present(struct heir *heir, bool was_ordered, struct error *error)
{
    const struct attempt_row *recorded = &heir->record.attempt;
    SCOPED(attempt_index_close)
    struct attempt *attempt = attempt_index_keep_open(TAKE(heir->job->attempt));
    struct attempt_row *row = &attempt->row;
    attempt->job = NULL;
    bool is_latest = attempt == heir->named || recorded->number == 0;
    struct transition transition = {
        .event = {.type = EVENT_CONCLUDE,
                  .conclude = {.was_ordered = was_ordered,
                               .outcome = is_latest ? heir->shown : JOB_PLACED,
                               .ended_at = is_latest ? finish_time(heir) : latest_end(heir, row),
                               .keep = heir->jobs->options.keep_mirrors}}};
    if (attempt == heir->named && !recorded->life.charged) {
        transition.event.conclude.cause = recorded->life.cause;
        transition.event.conclude.ended_at = recorded->life.ended_at;
        transition.words = recorded->message;
    }
    /* What its cluster last said of it while it ran is not why it ended. */
    if (!is_latest && row->life.order == ORDER_RUN) {
        text_replace(&row->reason, "");
        text_replace(&row->message, "it ended under another leader, whose reason was not kept");
    }
    row->doubt = DOUBT_UNSEEN;
    *row->report_digest = '\0';
    if (transition_apply(heir->jobs, NULL, attempt, &transition, error) < 0)
        return -1;
    return was_ordered ? 0 : attempt_table_delete(heir->jobs->store, row->id, error);
}

/* The record's attempt */

/* Its cluster's next report is then taken whole, and gives the origin its status afresh. */
static void doubt(struct attempt_row *attempt)
{
    if (attempt->doubt == DOUBT_NONE)
        attempt->doubt = DOUBT_UNSEEN;
    *attempt->report_digest = '\0';
    free(TAKE(attempt->status));
}

static struct attempt *add_recorded(struct heir *heir)
{
    const struct attempt_row *recorded = &heir->record.attempt;
    struct attempt_row row =
        placing_attempt_row(recorded->id, heir->origin, recorded->number, recorded->cluster);
    row.placement = placement_copy(&recorded->placement);
    row.status_before = text_copy(recorded->status_before);
    row.charged_since = recorded->life.placed_at;
    row.life = recorded->life;
    row.life.created = true;
    row.life.start_deadline = clock_steady() + row.life.start_timeout;
    /* With a limit, a start that is taken to be earlier than it was would cut the job short. */
    bool has_limit = row.life.end_deadline != CLOCK_NEVER || row.life.active_limit != CLOCK_NEVER;
    if (heir->shown == JOB_RUNNING && row.life.progress == JOB_PLACED && !has_limit) {
        row.life.progress = JOB_RUNNING;
        row.life.started_at = row.life.placed_at;
    }
    return attempt_index_add(heir->jobs->attempts, &row);
}

/* Two leaders may each have made a resize of the same generation. */
static bool is_same_size(const struct placement *left, const struct placement *right)
{
    bool is_same =
        left->generation == right->generation && left->pod_set_count == right->pod_set_count;
    for (size_t index = 0; is_same && index < left->pod_set_count; index++)
        is_same = left->pod_sets[index].count == right->pod_sets[index].count;
    return is_same;
}

/* The record has the decisions. What the store has seen of the attempt's pods still holds. */
static void revise(struct attempt_row *attempt, const struct attempt_row *recorded)
{
    struct lifecycle_attempt *life = &attempt->life;
    if (!life->charged)
        attempt->charged_since = life->ended_at;
    life->charged = true;
    life->ended_at = life->remove_at = CLOCK_NEVER;
    life->order = recorded->life.order;
    life->cause = recorded->life.cause;
    life->verdict = recorded->life.verdict;
    life->stopped_at = recorded->life.stopped_at;
    if (recorded->life.started_at != CLOCK_NEVER) {
        life->created = true;
        life->progress = recorded->life.progress;
        life->started_at = recorded->life.started_at;
        life->end_deadline = recorded->life.end_deadline;
        life->time_lost = recorded->life.time_lost;
    }
    /* A stop ends the wait for missing pods, during which no lost node is given up. */
    if (lifecycle_is_ending(life))
        life->short_since = CLOCK_NEVER;
    if (is_same_size(&attempt->placement, &recorded->placement))
        return;
    placement_release(&attempt->placement);
    attempt->placement = placement_copy(&recorded->placement);
    attempt->resized_at = clock_steady();
    if (attempt->confirmed_generation > recorded->placement.generation)
        attempt->confirmed_generation = recorded->placement.generation;
}

/* A job finishes here only by its final status, or by its cluster's word, which will come again. */
static void take_back_outcome(struct lifecycle_attempt *life)
{
    if (!job_state_is_finished(life->progress))
        return;
    life->progress = JOB_RUNNING;
    life->end_deadline = CLOCK_NEVER;
    if (life->cause != CAUSE_NONE)
        return;
    life->order = ORDER_RUN;
    life->stopped_at = CLOCK_NEVER;
}

static int charge_recorded(struct heir *heir, struct error *error)
{
    struct jobs *jobs = heir->jobs;
    struct attempt_row *recorded = &heir->record.attempt;
    bool is_new = !heir->named;
    bool has_payload = !is_new && heir->named->row.life.charged;
    if (!job_state_is_finished(heir->shown))
        take_back_outcome(&recorded->life);
    if (is_new)
        heir->named = add_recorded(heir);
    struct attempt *attempt = heir->named;
    struct attempt_row *row = &attempt->row;
    loader_note(jobs->loader, row->job_id, attempt);
    if (!is_new)
        revise(row, recorded);
    if (is_new || recorded->life.cause != CAUSE_NONE || row->life.order == ORDER_RUN)
        take_words(row, recorded);
    if (recorded->incident) {
        free(row->incident);
        row->incident = TAKE(recorded->incident);
    }
    /* An order that is made afresh lacks what the scheduler had chosen. */
    row->life.created |= !has_payload;
    doubt(row);
    attempt_index_refile(attempt);
    attempt_index_recharge(attempt);
    if ((is_new ? attempt_table_insert : attempt_table_update)(jobs->store, row, error) < 0 ||
        attempt_table_update_charge(jobs->store, row, row->charged_since, error) < 0)
        return -1;
    return has_payload ? 0 : placing_remake_payload(jobs, heir->job, heir->origin, row, error);
}

/* The job */

static int take_job_row(struct heir *heir, struct error *error)
{
    struct job_row *row = &heir->job->row;
    struct job_row *recorded = &heir->record.job;
    if (recorded->life.attempts == 0)
        recorded->life.since = row->life.since;
    recorded->id = row->id;
    recorded->origin_id = row->origin_id;
    recorded->life.hold = row->life.hold;
    recorded->submitted_at = MIN(row->submitted_at, recorded->life.since);
    recorded->times = row->times;
    recorded->gate = TAKE(row->gate);
    text_store(recorded->shape, sizeof recorded->shape, row->shape);
    job_row_release(row);
    *row = *recorded;
    *recorded = (struct job_row){0};
    TREE_EACH_MEMBER (cluster, work, heir->record.work)
        if (json_is_object(work) &&
            work_table_save(heir->jobs->store, row->id, cluster, work, error) < 0)
            return -1;
    return 0;
}

static enum job_state state_of(const struct job *job)
{
    const struct lifecycle_attempt *attempt = job->attempt ? &job->attempt->row.life : NULL;
    if (!attempt)
        return job->row.life.hold ? JOB_HELD : JOB_PENDING;
    return attempt->order == ORDER_RUN ? attempt->progress : JOB_STOPPING;
}

static int announce(struct heir *heir, struct error *error)
{
    struct job_change change = stream_change_of_origin(heir->origin, heir->job);
    change.type = JOB_INHERITED;
    change.attempt = heir->job && heir->job->attempt ? heir->job->attempt : heir->named;
    change.upstream = heir->upstream;
    change.shows = true;
    rounds_wake(heir->jobs->rounds);
    return stream_record(heir->jobs->stream, &change, error);
}

static int save_unfinished(struct heir *heir, struct error *error)
{
    struct job *job = heir->job;
    job->row.life.state = state_of(job);
    roster_dequeue(job);
    if (roster_save(job, error) < 0 || announce(heir, error) < 0)
        return -1;
    return job->attempt ? resizing_offer(heir->jobs->scheduler, job->attempt, error) : 0;
}

/* The user may have held the job since the record was written. */
static int apply_hold(struct heir *heir, struct error *error)
{
    struct job *job = heir->job;
    const struct transition transition = {.event = {.type = EVENT_HOLD, .hold = true}};
    return job->row.life.hold && job->attempt
               ? transition_apply(heir->jobs, job, job->attempt, &transition, error)
               : 0;
}

/* The cluster shows its final status. */
static int finish(struct heir *heir, struct error *error)
{
    struct job *job = heir->job;
    const struct lifecycle_attempt *recorded = &heir->record.attempt.life;
    bool lingers = recorded->charged && job_state_is_finished(recorded->progress) &&
                   (!heir->named || heir->named->row.life.charged);
    if (job && job->attempt && !(lingers && job->attempt == heir->named) &&
        release_present(heir, true, error) < 0)
        return -1;
    if (job) {
        job->row.life.state = heir->shown;
        if (roster_retire(job, error) < 0)
            return -1;
    }
    bool charges = lingers && (job || !heir->named);
    if (charges && charge_recorded(heir, error) < 0)
        return -1;
    if (!job && !charges)
        return 0;
    return announce(heir, error) < 0
               ? -1
               : recording_drop(heir->jobs, heir->origin->id, !charges, error);
}

/* Its cluster has said that the record's attempt has ended. Writing one off is only a decision. */
static bool has_ended_here(const struct heir *heir)
{
    const struct lifecycle_attempt *life = heir->named ? &heir->named->row.life : NULL;
    const struct lifecycle_attempt *recorded = &heir->record.attempt.life;
    return life && !life->charged && recorded->charged &&
           (life->cause != CAUSE_CLUSTER_LOST || recorded->order != ORDER_RUN);
}

/* Another leader did not take the outcome that this store did, and placed the job again. */
static int revive(struct heir *heir, struct error *error)
{
    struct jobs *jobs = heir->jobs;
    const json_t *manifest = heir->origin->body;
    const char *hold = tree_string(manifest, "metadata", "annotations", ANNOTATION_HOLD);
    SCOPED(sizing_release) struct sizing sizing = {0};
    struct job_row row = {.id = heir->origin->id,
                          .origin_id = heir->origin->id,
                          .life.hold = text_equal(hold, "true"),
                          .submitted_at = clock_steady()};
    if (sizing_work_out(jobs, manifest, &sizing, error) < 0)
        return -1;
    heir->job = roster_add(jobs->roster, &row);
    return sizing_apply(heir->job, &sizing, error) < 0 ? -1 : 0;
}

/* Returns 1 if the store is ahead of the record, and so has made a new one due. */
static int follow_record(struct heir *heir, struct error *error)
{
    const struct attempt_row *recorded = &heir->record.attempt;
    struct job *job = heir->job;
    bool keeps_own = has_ended_here(heir);
    bool is_charged = recorded->life.charged && !keeps_own;
    if (job->attempt && !(is_charged && job->attempt == heir->named)) {
        bool was_ordered =
            job->attempt == heir->named || job->attempt->row.number < recorded->number;
        if (release_present(heir, was_ordered, error) < 0)
            return -1;
    }
    if (keeps_own)
        job->row.life.attempts = recorded->number;
    else if (take_job_row(heir, error) < 0)
        return -1;
    if (is_charged && charge_recorded(heir, error) < 0)
        return -1;
    if (is_charged)
        roster_join(job, heir->named);
    if (save_unfinished(heir, error) < 0)
        return -1;
    if (!keeps_own)
        return 0;
    return recording_renew(heir->jobs, &job->row, &heir->named->row, error) < 0 ? -1 : 1;
}

/* Opens the job and the record's attempt. A record that names another job's attempt is dropped. */
static int open_heir(struct heir *heir, const json_t *record, struct error *error)
{
    struct jobs *jobs = heir->jobs;
    if (roster_open(jobs->roster, heir->origin->id, &heir->job, error) < 0 ||
        (record && record_decode(record, &heir->record) &&
         attempt_index_open(jobs->attempts, heir->record.attempt.id, &heir->named, error) < 0))
        return -1;
    if (heir->named && heir->named->row.job_id != heir->origin->id) {
        attempt_index_close(&heir->named);
        record_release(&heir->record);
    }
    struct job_change change = stream_change_of_origin(heir->origin, heir->job);
    loader_note(jobs->loader, heir->origin->id, heir->job ? heir->job->attempt : NULL);
    stream_prepare(jobs->stream, &change);
    return 0;
}

/* Later statuses must be legal successors of the one that the cluster has. */
static int follow_status(struct heir *heir, struct error *error)
{
    struct attempt *attempt = heir->job ? heir->job->attempt : NULL;
    if (!attempt)
        return 0;
    doubt(&attempt->row);
    attempt_index_refile(attempt);
    if (attempt_table_update(heir->jobs->store, &attempt->row, error) < 0)
        return -1;
    return save_unfinished(heir, error);
}

int inheritance_take(struct jobs *jobs, const struct object *origin, const json_t *upstream,
                     const json_t *record, struct error *error)
{
    SCOPED(heir_release)
    struct heir heir = {jobs, origin, upstream,
                        .shown = adapter_observe(origin->resource->adapter, upstream).state};
    if (open_heir(&heir, record, error) < 0)
        return -1;
    bool has_record = heir.record.attempt.number > 0;
    if (job_state_is_finished(heir.shown))
        return has_record && record_lingers(record) &&
                       recording_settle(jobs, origin->id, record, error) < 0
                   ? -1
                   : finish(&heir, error);
    if (!has_record)
        return follow_status(&heir, error);
    if (recording_settle(jobs, origin->id, record, error) < 0)
        return -1;
    /* A job whose final status the cluster once had never runs again. */
    if (!heir.job && (heir.named || !recording_is_due(jobs, origin->id)))
        return recording_repeat(jobs, origin->id, error);
    int is_ahead = !heir.job && revive(&heir, error) < 0 ? -1 : follow_record(&heir, error);
    if (is_ahead < 0 || (!is_ahead && recording_drop(jobs, origin->id, false, error) < 0))
        return -1;
    return apply_hold(&heir, error);
}

bool inheritance_outdates(struct jobs *jobs, int64_t origin_id, const json_t *record)
{
    SCOPED(roster_close) struct job *job = NULL;
    SCOPED(record_release) struct record decoded = {0};
    struct error ignored;
    if (!record || !record_decode(record, &decoded) ||
        roster_open(jobs->roster, origin_id, &job, &ignored) < 0 || !job)
        return false;
    int64_t last_ended = decoded.attempt.number - decoded.attempt.life.charged;
    return last_ended >= job->row.life.attempts;
}

int inheritance_undo(struct jobs *jobs, int64_t origin_id, struct error *error)
{
    SCOPED(record_row_release) struct record_row row = {0};
    SCOPED(object_release) struct object origin = {0};
    if (record_table_find(jobs->store, origin_id, &row, error) < 0)
        return -1;
    if (!row.is_due || text_equal(row.wanted, row.settled) || !roster_find(jobs->roster, origin_id))
        return 0;
    if (objects_find_id(jobs->objects, origin_id, &origin, error) < 0)
        return -1;
    json_auto_t *record = tree_parse_stored_text(row.settled);
    SCOPED(heir_release) struct heir heir = {jobs, &origin, .shown = JOB_PLACED};
    int is_ahead = open_heir(&heir, record, error) < 0 ? -1 : follow_record(&heir, error);
    if (is_ahead < 0 || (!is_ahead && (recording_drop(jobs, origin_id, false, error) < 0 ||
                                       recording_repeat(jobs, origin_id, error) < 0)))
        return -1;
    return apply_hold(&heir, error);
}

int inheritance_call_off(struct jobs *jobs, int64_t origin_id, const json_t *record,
                         struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    if (roster_open(jobs->roster, origin_id, &job, error) < 0)
        return -1;
    if (!job || !job->attempt || job->attempt->row.life.created ||
        job->attempt->row.number <= record_attempt_number(record))
        return 0;
    return inheritance_undo(jobs, origin_id, error) < 0 ? -1 : !job->attempt;
}
