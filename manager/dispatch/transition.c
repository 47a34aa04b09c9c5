#include "manager/dispatch/transition.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/dispatch/avoidance.h"
#include "manager/dispatch/carry_over.h"
#include "manager/dispatch/clusters.h"
#include "manager/dispatch/counting.h"
#include "manager/dispatch/needs.h"
#include "manager/dispatch/origin.h"
#include "manager/dispatch/waiting.h"
#include "manager/usage/ledger.h"

enum {
    LONGEST_MESSAGE = 1024,
    LONGEST_REASON = 128
};

json_t *transition_order_head(const struct attempt_row *attempt, const char *type)
{
    return json_pack("{ss ss ss ss ss ss}", "type", type, "id", attempt->id, "apiVersion",
                     attempt->api_version, "kind", attempt->kind, "namespace", attempt->namespace,
                     "name", attempt->name);
}

int transition_send_order(struct dispatch *dispatch, const struct attempt_row *attempt,
                          const char *payload, struct error *error)
{
    const struct lifecycle_attempt *life = &attempt->life;
    json_auto_t *head = transition_order_head(attempt, lifecycle_order_name(life->order));
    bool runs = life->order == ORDER_RUN;
    if (runs)
        tree_set(head, json_boolean(life->created), "created");
    if (runs && life->started_at != CLOCK_NEVER)
        tree_set(head, json_integer(clock_date_of(life->started_at)), "startedAt");
    if (runs && !life->created && needs_add_copies(dispatch, attempt->placement, head, error) < 0)
        return -1;
    tree_set(head, lifecycle_spares_success(life) ? json_true() : NULL, "unlessSucceeded");
    if (life->order == ORDER_REMOVE && carry_over_add_claims(dispatch, attempt, head, error) < 0)
        return -1;
    SCOPED(buffer_release) struct buffer order = {0};
    tree_append(&order, head);
    if (runs) {
        /* The two objects are joined as text, so that the mirror need not be parsed again. */
        size_t joint = order.length - 1;
        buffer_truncate(&order, joint);
        if (payload)
            buffer_append_text(&order, payload);
        else if (attempt_table_read_payload(dispatch->store, attempt->id, &order, error) < 0)
            return -1;
        order.bytes[joint] = ',';
    }
    fleet_send(dispatch->fleet, attempt->cluster, order.bytes);
    return 0;
}

static char *describe_stop(const struct attempt_row *attempt, const char *detail)
{
    const char *cluster = attempt->cluster;
    const char *colon = *detail ? ": " : "";
    switch (attempt->life.cause) {
    case CAUSE_HELD:
        return text_copy("held; `ferry resume` queues it again");
    case CAUSE_DELETED:
        return text_copy("the job was deleted");
    case CAUSE_REFUSED:
    case CAUSE_INVALID:
        return text_format("cluster %s refused it%s%s", cluster, colon, detail);
    case CAUSE_VANISHED:
        return text_format("its copy on cluster %s disappeared, and not by Ferry's order%s%s",
                           cluster, colon, detail);
    case CAUSE_DISTURBED:
        return text_format("its copy on cluster %s was interfered with%s%s", cluster, colon,
                           detail);
    case CAUSE_DATA_LOST:
        return text_format("cluster %s lost track of it%s%s", cluster, colon, detail);
    case CAUSE_OUT_OF_TIME:
        return text_copy("it ran past its time limit");
    case CAUSE_RESTORED:
        return text_format(
            "the manager was restored from a backup, and the job is no longer on cluster %s, so it "
            "may have ended since; if it is held, `ferry resume` runs it again",
            cluster);
    default:
        return text_copy(detail);
    }
}

static void set_words(struct attempt_row *attempt, const char *reason, const char *message)
{
    char cut[LONGEST_MESSAGE];
    text_store(cut, LONGEST_REASON, reason ? reason : "");
    text_replace(&attempt->reason, cut);
    text_store(cut, sizeof cut, message ? message : "");
    text_replace(&attempt->message, cut);
}

/* An attempt keeps the words for why it ended, or was stopped. Until then it has the worker's. */
static void update_words(struct attempt_row *attempt, const struct lifecycle_attempt *before,
                         const struct transition *transition, bool stopping)
{
    bool finished = job_state_is_finished(attempt->life.progress);
    if (stopping) {
        SCOPED_FREE char *message =
            describe_stop(attempt, transition->message ? transition->message : "");
        set_words(attempt, lifecycle_cause_name(attempt->life.cause), message);
    } else if (transition->event.type == EVENT_REPORT && !job_state_is_finished(before->progress) &&
               (finished || attempt->life.order == ORDER_RUN)) {
        set_words(attempt, transition->reason, transition->message);
    }
}

static int save_attempt(struct dispatch *dispatch, const struct record *record,
                        const struct transition *transition, struct error *error)
{
    const struct attempt_row *attempt = &record->attempt;
    int64_t due = lifecycle_due_time(&attempt->life);
    if (due < dispatch->attempts_due)
        dispatch->attempts_due = due;
    if (transition->event.type == EVENT_PLACE)
        return attempt_table_insert(dispatch->store, attempt, transition->payload, error);
    if (attempt_table_update(dispatch->store, attempt, error) < 0)
        return -1;
    if (attempt->life.order != ORDER_NONE)
        return 0;
    SCOPED(object_release) struct object origin = {0};
    int found = objects_find_id(dispatch->objects, attempt->job_id, &origin, error);
    if (found != 0)
        return found < 0 ? -1 : 0;
    return attempt_table_delete_removed(dispatch->store, attempt->job_id, error);
}

static void update_charge(struct dispatch *dispatch, const struct attempt_row *attempt,
                          const struct lifecycle_attempt *before)
{
    if (!before->charged)
        return;
    struct charge *charge = map_get(cluster_get(dispatch, attempt->cluster)->charges, attempt->id);
    enum stop_cause cause = before->order == ORDER_RUN ? attempt->life.cause : CAUSE_NONE;
    if (cause == CAUSE_REFUSED || cause == CAUSE_START_TIMEOUT)
        scheduler_attempt_note_false_start(dispatch->scheduler, charge->handle, clock_steady());
    if (!attempt->life.charged)
        charge_remove(dispatch, charge);
    else if (!lifecycle_is_ending(before) && lifecycle_is_ending(&attempt->life))
        scheduler_attempt_set_stopping(dispatch->scheduler, charge->handle);
}

static int save_job(struct dispatch *dispatch, struct record *record, struct error *error)
{
    if (!job_state_is_finished(record->job.life.state)) {
        record_enqueue(dispatch, &record->job);
        dispatch->adoption_due |= job_state_is_waiting(record->job.life.state);
        return job_table_save(dispatch->store, &record->job, error);
    }
    return record_retire(dispatch, &record->job, error);
}

static int give_up_if_hopeless(struct dispatch *dispatch, struct record *record,
                               struct error *error)
{
    const struct scheduler_job *handle = waiting_get(dispatch->waiting, record->job.id);
    if (!handle || !scheduler_job_is_hopeless(dispatch->scheduler, handle))
        return 0;
    return transition_apply(dispatch, record, &(struct transition){.event.type = EVENT_GIVE_UP},
                            error);
}

static void foretell(struct dispatch *dispatch, const struct record *record)
{
    const struct object *origin = &record->origin;
    const struct attempt_row *attempt = &record->attempt;
    if (record->has_job)
        dispatch_foretell(dispatch, origin->resource, object_namespace(origin->body),
                          object_name(origin->body));
    else if (record->has_attempt)
        dispatch_foretell(dispatch, resource_by_kind(attempt->api_version, attempt->kind),
                          attempt->namespace, attempt->name);
}

int transition_apply(struct dispatch *dispatch, struct record *record,
                     const struct transition *transition, struct error *error)
{
    foretell(dispatch, record);
    struct lifecycle_event event = transition->event;
    event.now = clock_steady();
    struct attempt_row *attempt = &record->attempt;
    enum job_state state_before = record->job.life.state;
    struct lifecycle_attempt before = attempt->life;
    struct lifecycle_effects effects =
        lifecycle_step(record->has_job ? &record->job.life : NULL,
                       record->has_attempt ? &attempt->life : NULL, &event);
    dispatch_wake(dispatch);
    if (record->has_attempt) {
        update_words(attempt, &before, transition, effects.stopping);
        update_charge(dispatch, attempt, &before);
        counting_note_step(record, &before, &event);
        if (save_attempt(dispatch, record, transition, error) < 0 ||
            (effects.release && ledger_record(dispatch->store, attempt, error) < 0) ||
            (effects.send_order &&
             transition_send_order(dispatch, attempt, transition->payload, error) < 0))
            return -1;
    }
    if (!record->has_job)
        return 0;
    const struct avoidance_cause cause = {attempt->cluster, attempt->message, effects.back_off,
                                          transition->denied};
    if (effects.back_off && avoidance_add(dispatch, record, &cause, error) < 0)
        return -1;
    if (attempt->life.created && !before.created)
        avoidance_forget_denials(&record->job, attempt->cluster);
    if (save_job(dispatch, record, error) < 0 ||
        origin_publish(dispatch, record, state_before, effects.stopping, error) < 0)
        return -1;
    return effects.back_off == CLOCK_NEVER ? give_up_if_hopeless(dispatch, record, error) : 0;
}

int transition_apply_to_attempt(struct dispatch *dispatch, const char *id,
                                const struct transition *transition, struct error *error)
{
    SCOPED(record_release) struct record record = {0};
    if (record_load_attempt(dispatch, id, &record, error) < 0)
        return -1;
    return transition_apply(dispatch, &record, transition, error);
}
