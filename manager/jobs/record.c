#include "manager/jobs/record.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/members.h"
#include "manager/scheduler/scheduler.h"

/* All of an object's annotations must fit in 256 KiB. What is left out for that costs some repeated
 * work at worst, and only after the loss of a disk. */
enum {
    MOST_FORECAST_NODES = 64,
    LARGEST_DOCUMENT = 32 * 1024
};

void record_release(struct record *record)
{
    job_row_release(&record->job);
    json_decref(TAKE(record->work));
    attempt_row_release(&record->attempt);
}

static void put_instant(json_t *encoded, const char *key, int64_t instant)
{
    if (instant != CLOCK_NEVER)
        member_put(encoded, key,
                   json_integer(instant == SCHEDULER_UNTIL_ASKED ? -1 : clock_date_of(instant)));
}

static int64_t read_instant(const json_t *encoded, const char *key)
{
    static const int64_t last_date = CLOCK_DAY * 365 * 10000;
    int64_t date = tree_integer(encoded, CLOCK_NEVER, key);
    return date < 0           ? SCHEDULER_UNTIL_ASKED
           : date > last_date ? CLOCK_NEVER
                              : clock_instant_of(date);
}

/* The writer's clock may have been ahead of this one. */
static int64_t read_past_instant(const json_t *encoded, const char *key, int64_t fallback)
{
    int64_t instant = read_instant(encoded, key);
    return instant == CLOCK_NEVER ? fallback : instant < clock_steady() ? instant : clock_steady();
}

static int64_t read_duration(const json_t *encoded, const char *key, int64_t fallback)
{
    int64_t duration = tree_integer(encoded, -1, key);
    return duration < 0 || duration > CLOCK_NEVER / 4 ? fallback : duration;
}

static void put_if_small(json_t *encoded, const char *key, const json_t *document)
{
    SCOPED_FREE char *text = json_object_size(document) > 0 ? tree_dump(document) : NULL;
    if (text && strlen(text) <= LARGEST_DOCUMENT)
        member_put(encoded, key, json_incref((json_t *)document));
}

/* The job */

static void put_avoidances(json_t *encoded, const struct job_row *job)
{
    json_auto_t *avoided = json_object();
    for (size_t index = 0; index < job->avoidance_count; index++) {
        const struct avoidance_row *avoidance = &job->avoidances[index];
        json_t *entry = tree_ensure(avoided, avoidance->cluster);
        put_instant(entry, "until", avoidance->until);
        member_put_nonzero(entry, "repeats", avoidance->repeats);
        member_put_nonzero(entry, "denials", avoidance->denials);
        member_put_text(entry, "reason", avoidance->reason);
    }
    put_if_small(encoded, "avoided", avoided);
    json_t *nodes = job->avoided_node_count ? json_array() : NULL;
    for (size_t index = 0; index < job->avoided_node_count; index++) {
        json_t *entry = json_object();
        member_put_text(entry, "cluster", job->avoided_nodes[index].cluster);
        member_put_text(entry, "node", job->avoided_nodes[index].node);
        put_instant(entry, "until", job->avoided_nodes[index].until);
        json_array_append_new(nodes, entry);
    }
    member_put(encoded, "avoidedNodes", nodes);
}

static void read_avoidances(const json_t *encoded, struct job_row *job)
{
    const json_t *avoided = tree_get(encoded, "avoided");
    const json_t *nodes = tree_get(encoded, "avoidedNodes");
    job->avoidances = member_allocate_items(json_object_size(avoided), sizeof *job->avoidances);
    TREE_EACH_MEMBER (cluster, entry, avoided)
        job->avoidances[job->avoidance_count++] = (struct avoidance_row){
            text_copy(cluster), member_name(entry, "reason"), read_instant(entry, "until"),
            member_as_count(tree_get(entry, "repeats"), 0),
            member_as_count(tree_get(entry, "denials"), 0)};
    job->avoided_nodes = member_allocate_items(json_array_size(nodes), sizeof *job->avoided_nodes);
    TREE_EACH_ITEM (entry, nodes)
        job->avoided_nodes[job->avoided_node_count++] =
            (struct avoided_node){member_name(entry, "cluster"), member_name(entry, "node"),
                                  read_instant(entry, "until")};
}

static void put_job(json_t *encoded, const struct job_row *job)
{
    put_instant(encoded, "since", job->life.since);
    member_put_nonzero(encoded, "retries", job->life.retries);
    member_put_nonzero(encoded, "recoveries", job->life.recoveries);
    member_put_nonzero(encoded, "timeUsed", job->life.time_used);
    member_put_flag(encoded, "goesFirst", job->life.goes_first);
    member_put_filled_text(encoded, "home", job->home);
    put_avoidances(encoded, job);
}

static void read_job(const json_t *encoded, struct job_row *job)
{
    job->life =
        (struct lifecycle_job){.attempts = record_attempt_number(encoded),
                               .retries = member_as_count(tree_get(encoded, "retries"), 0),
                               .recoveries = member_as_count(tree_get(encoded, "recoveries"), 0),
                               .goes_first = tree_is_true(encoded, "goesFirst"),
                               .time_used = read_duration(encoded, "timeUsed", 0),
                               .since = read_past_instant(encoded, "since", clock_steady())};
    text_store(job->home, sizeof job->home, tree_string(encoded, "home"));
    read_avoidances(encoded, job);
}

/* Its attempt */

static json_t *encode_placement(const struct placement *placement)
{
    json_t *encoded = placement_encode(placement);
    tree_remove(encoded, "expectedEnd");
    put_instant(encoded, "expectedEnd",
                placement->expected_end ? placement->expected_end : CLOCK_NEVER);
    TREE_EACH_ITEM (set, tree_get(encoded, "podSets"))
        if (json_object_size(tree_get(set, "nodes")) > MOST_FORECAST_NODES)
            tree_remove(set, "nodes");
    return encoded;
}

static void put_charge(json_t *encoded, const struct attempt_row *attempt)
{
    const struct lifecycle_attempt *life = &attempt->life;
    member_put(encoded, "placement", encode_placement(&attempt->placement));
    member_put(encoded, "recoveriesLeft", json_integer(life->recoveries_left));
    member_put(encoded, "startTimeout", json_integer(life->start_timeout));
    member_put_nonzero(encoded, "verdict", life->verdict);
    if (life->active_limit != CLOCK_NEVER)
        member_put(encoded, "activeLimit", json_integer(life->active_limit));
    put_instant(encoded, "endDeadline", life->end_deadline);
    member_put(encoded, "incident",
               attempt->incident ? pod_failure_encode(attempt->incident) : NULL);
    json_auto_t *before =
        attempt->number > 1 ? tree_parse_stored_text(attempt->status_before) : NULL;
    put_if_small(encoded, "statusBefore", before);
}

static void read_charge(const json_t *encoded, struct attempt_row *attempt)
{
    struct lifecycle_attempt *life = &attempt->life;
    const json_t *placement = tree_get(encoded, "placement");
    int64_t verdict = tree_integer(encoded, VERDICT_NONE, "verdict");
    int64_t expected_end = read_instant(placement, "expectedEnd");
    attempt->placement = placement_decode(placement);
    attempt->placement.expected_end = expected_end == CLOCK_NEVER ? 0 : expected_end;
    text_replace(&attempt->placement.cluster, attempt->cluster);
    life->charged = true;
    life->recoveries_left = member_as_count(tree_get(encoded, "recoveriesLeft"), 0);
    life->start_timeout = read_duration(encoded, "startTimeout", CLOCK_MINUTE);
    life->verdict = verdict == VERDICT_PENDING   ? VERDICT_PENDING
                    : verdict == VERDICT_EXCUSED ? VERDICT_EXCUSED
                                                 : VERDICT_NONE;
    life->active_limit = read_duration(encoded, "activeLimit", CLOCK_NEVER);
    life->end_deadline = read_instant(encoded, "endDeadline");
    if (tree_get(encoded, "incident")) {
        attempt->incident = memory_allocate(sizeof *attempt->incident);
        *attempt->incident = pod_failure_decode(tree_get(encoded, "incident"));
    }
    if (json_is_object(tree_get(encoded, "statusBefore")))
        attempt->status_before = tree_dump(tree_get(encoded, "statusBefore"));
}

static json_t *encode_attempt(const struct attempt_row *attempt)
{
    const struct lifecycle_attempt *life = &attempt->life;
    json_t *encoded = json_object();
    member_put_text(encoded, "id", attempt->id);
    member_put(encoded, "number", json_integer(attempt->number));
    member_put_text(encoded, "cluster", attempt->cluster);
    member_put_text(encoded, "order", lifecycle_order_name(life->order));
    member_put_text(encoded, "progress", job_state_name(life->progress));
    member_put_filled_text(encoded, "cause", lifecycle_cause_name(life->cause));
    if (life->cause != CAUSE_NONE)
        member_put_filled_text(encoded, "message", attempt->message);
    put_instant(encoded, "placedAt", life->placed_at);
    put_instant(encoded, "startedAt", life->started_at);
    put_instant(encoded, "stoppedAt", life->stopped_at);
    put_instant(encoded, "endedAt", life->ended_at);
    member_put_nonzero(encoded, "timeLost", life->time_lost);
    if (life->charged)
        put_charge(encoded, attempt);
    return encoded;
}

static bool read_attempt(const json_t *encoded, struct attempt_row *attempt)
{
    struct lifecycle_attempt *life = &attempt->life;
    const char *id = tree_string(encoded, "id");
    text_store(attempt->id, sizeof attempt->id, id);
    attempt->number = member_as_count(tree_get(encoded, "number"), 0);
    attempt->cluster = member_name(encoded, "cluster");
    attempt->message = member_name(encoded, "message");
    *life = (struct lifecycle_attempt){
        .placed_at = read_past_instant(encoded, "placedAt", clock_steady()),
        .started_at = read_past_instant(encoded, "startedAt", CLOCK_NEVER),
        .stopped_at = read_past_instant(encoded, "stoppedAt", CLOCK_NEVER),
        .ended_at = read_past_instant(encoded, "endedAt", CLOCK_NEVER),
        .time_lost = read_duration(encoded, "timeLost", 0),
        .short_since = CLOCK_NEVER,
        .start_deadline = CLOCK_NEVER,
        .end_deadline = CLOCK_NEVER,
        .remove_at = CLOCK_NEVER};
    /* A cause from a later release must not make the attempt unknown. */
    if (!lifecycle_cause_parse(tree_string(encoded, "cause"), &life->cause))
        life->cause = CAUSE_RESTORED;
    attempt->reason = text_copy(lifecycle_cause_name(life->cause));
    if (tree_get(encoded, "placement"))
        read_charge(encoded, attempt);
    return *id && strlen(id) < sizeof attempt->id && attempt->number > 0 && *attempt->cluster &&
           lifecycle_order_parse(tree_string(encoded, "order"), &life->order) &&
           job_state_parse(tree_string(encoded, "progress"), &life->progress) &&
           !job_state_is_waiting(life->progress) && life->progress != JOB_STOPPING &&
           !(life->charged && life->order > ORDER_STOP);
}

char *record_encode(const struct job_row *job, const json_t *work,
                    const struct attempt_row *attempt)
{
    json_auto_t *encoded = json_object();
    member_put(encoded, "attempt", encode_attempt(attempt));
    put_job(encoded, job);
    put_if_small(encoded, "work", work);
    return tree_dump(encoded);
}

bool record_decode(const json_t *encoded, struct record *record)
{
    read_job(encoded, &record->job);
    record->work = member_document(encoded, "work", JSON_OBJECT);
    if (read_attempt(tree_get(encoded, "attempt"), &record->attempt))
        return true;
    record_release(record);
    return false;
}

static bool remove_members(json_t *object, const char *const *keys)
{
    bool has_removed = false;
    for (; *keys; keys++)
        has_removed |= json_object_del(object, *keys) == 0;
    return has_removed;
}

bool record_shorten(json_t *encoded)
{
    bool is_shorter = remove_members(encoded, TREE_PATH("work", "avoided", "avoidedNodes"));
    is_shorter |= remove_members(tree_get(encoded, "attempt"), TREE_PATH("statusBefore"));
    TREE_EACH_ITEM (set, tree_get(encoded, "attempt", "placement", "podSets"))
        is_shorter |= remove_members(set, TREE_PATH("nodes"));
    return is_shorter;
}

int64_t record_generation(const json_t *encoded)
{
    return tree_integer(encoded, 0, "attempt", "placement", "generation");
}

bool record_lingers(const json_t *encoded)
{
    enum job_state progress = JOB_PLACED;
    return tree_get(encoded, "attempt", "placement") &&
           job_state_parse(tree_string(encoded, "attempt", "progress"), &progress) &&
           job_state_is_finished(progress);
}

int64_t record_attempt_number(const json_t *encoded)
{
    return member_as_count(tree_get(encoded, "attempt", "number"), 0);
}
