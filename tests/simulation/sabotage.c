#include "tests/simulation/sabotage.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/election/election.h"
#include "manager/jobs/recording.h"
#include "manager/lifecycle/lifecycle.h"
#include "manager/relay/peers.h"
#include "manager/replication/replication.h"
#include "manager/store/store.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/syncs.h"
#include "tests/unit/support.h"

static enum sabotage sabotage;
static enum stop_cause pretended_cause;

/* The store */

__typeof__(store_when_durable) when_durable REPLACES(store_when_durable), real_when_durable
    ORIGINAL(store_when_durable);
void when_durable(struct store *store, store_callback *callback, void *context)
{
    if (sabotage == SABOTAGE_ACT_BEFORE_COMMIT)
        callback(context, NULL);
    else
        real_when_durable(store, callback, context);
}

__typeof__(syncs_frames_on_disk) frames_on_disk REPLACES(syncs_frames_on_disk), real_frames_on_disk
    ORIGINAL(syncs_frames_on_disk);
int64_t frames_on_disk(const struct disk *disk)
{
    return real_frames_on_disk(disk) / (sabotage == SABOTAGE_SKIP_SYNCS ? 2 : 1);
}

/* The lifecycle */

static void bend_report(const struct lifecycle_attempt *attempt, struct lifecycle_event *event)
{
    if (sabotage == SABOTAGE_FREE_BEFORE_QUIET && attempt->charged)
        event->report.quiet = true;
    if (sabotage == SABOTAGE_KEEP_DELETED_CHARGED && attempt->cause == CAUSE_DELETED)
        event->report.quiet = false;
    if (sabotage == SABOTAGE_STOP_ON_A_PRETEXT && event->report.progress == JOB_RUNNING)
        *event = (struct lifecycle_event){
            .type = EVENT_EVICT, .now = event->now, .cause = pretended_cause};
}

__typeof__(lifecycle_step) step REPLACES(lifecycle_step), real_step ORIGINAL(lifecycle_step);
struct lifecycle_effects step(struct lifecycle_job *job, struct lifecycle_attempt *attempt,
                              const struct lifecycle_event *event)
{
    struct lifecycle_event changed = *event;
    if (attempt && event->type == EVENT_REPORT)
        bend_report(attempt, &changed);
    if (sabotage == SABOTAGE_BLAME_THE_PROGRAM)
        changed.health.blame = BLAME_PROGRAM;
    if (sabotage == SABOTAGE_RECOVER_FOR_EVER && job)
        job->recoveries = 0;
    if (sabotage == SABOTAGE_REQUEUE_THE_DOUBTED && job && event->type == EVENT_REPORT)
        job->hold = false;
    struct lifecycle_effects effects = real_step(job, attempt, &changed);
    if (sabotage == SABOTAGE_CALL_A_HOLD_A_DRAIN && attempt && attempt->cause == CAUSE_HELD)
        attempt->cause = CAUSE_DRAINED;
    return effects;
}

/* The fences */

__typeof__(election_is_held) is_held REPLACES(election_is_held), real_is_held
    ORIGINAL(election_is_held);
bool is_held(const struct election *election)
{
    return sabotage == SABOTAGE_HOLD_THE_LEASE_FOR_EVER ? election_epoch(election) > 0
                                                        : real_is_held(election);
}

__typeof__(recording_is_due) is_due REPLACES(recording_is_due), real_is_due
    ORIGINAL(recording_is_due);
bool is_due(const struct jobs *jobs, int64_t origin_id)
{
    return sabotage != SABOTAGE_ORDER_BEFORE_RECORD && real_is_due(jobs, origin_id);
}

/* The wire */

__typeof__(http_query) query REPLACES(http_query), real_query ORIGINAL(http_query);
const char *query(const struct http_request *request, const char *name)
{
    bool is_hidden = sabotage == SABOTAGE_CREATE_WITHOUT_TIMEOUT && text_equal(name, "timeout");
    return is_hidden ? NULL : real_query(request, name);
}

/* In messages whose path ends so, one text becomes another, or with NULL the message is dropped. */
static const struct rewrite {
    enum sabotage sabotage;
    const char *path_end;
    const char *from;
    const char *to;
} rewrites[] = {
    {SABOTAGE_IGNORE_CREATED, "/orders", "\"created\":true", "\"created\":false"},
    {SABOTAGE_DROP_RUNS, "/orders", "\"type\":\"run\"", NULL},
    {SABOTAGE_DROP_REMOVALS, "/orders", "\"type\":\"remove\"", NULL},
    {SABOTAGE_REPORT_FAILURE_AS_SUCCESS, "/reports", "\"state\":\"Failed\"",
     "\"state\":\"Succeeded\""},
    {SABOTAGE_ADOPT_NOTHING, "/reports", "\"manager\":\"", "\"manager\":\"another-"},
    {SABOTAGE_DROP_WRITE_BACK, "/status", "\"completionTime\"", NULL},
    {SABOTAGE_TAKE_BACK_STOPS, "/orders", "\"type\":\"remove\"", "\"type\":\"run\""},
    {SABOTAGE_HIDE_EPOCHS, "/sessions", "\"epoch\":", "\"unheeded\":"},
    {SABOTAGE_FORGET_RECORDS, "/pytorchjobs", "ferry.dev/record", "ferry.dev/unheeded"},
    {SABOTAGE_FORGET_RECOVERIES, "/jobs", "recoveriesLeft\\\":", "recoveriesLeft\\\":1"},
    {SABOTAGE_FORGET_TIME_USED, "/jobs", "\\\"timeUsed\\\":", "\\\"unheeded\\\":"},
    {SABOTAGE_FORGET_STOPS, "/jobs", "\\\"order\\\":\\\"stop", "\\\"order\\\":\\\"run"},
    {SABOTAGE_FORGET_TICKETS, "/pytorchjobs", "ferry.dev/ticket", "ferry.dev/unheeded"},
    {SABOTAGE_SPOIL_THE_WEBHOOK, "", "\"timeoutSeconds\":", "\"timeoutSeconds\":1"},
    {SABOTAGE_HIDE_STOPS, "/details", "\"state\":\"Stop", "\"state\":\"Runn"},
    {SABOTAGE_NAME_ANOTHER_PREEMPTOR, "/details", "(for default/job-2)", "(for default/job-1)"},
    {SABOTAGE_INVERT_PRIORITIES, "/workloadpriorityclasses", "\"value\":", "\"value\":-"},
    {SABOTAGE_LOWER_QUOTA, "/clusterqueues", "\"nominalQuota\":\"3\"", "\"nominalQuota\":\"2\""},
    {SABOTAGE_RAISE_QUOTA, "/clusterqueues", "\"nominalQuota\":\"", "\"nominalQuota\":\"1"},
    {SABOTAGE_ALWAYS_REQUEUE, "/clustersets", "\"Wait\"", "\"Requeue\""},
    {SABOTAGE_LOSE_CLUSTERS_EARLY, "/clustersets", "\"15s\"", "\"1s\""},
    {SABOTAGE_SHORTEN_FINISH_TIMEOUT, "/workerclusters", "\"10s\"", "\"1s\""},
    {SABOTAGE_NEVER_ABANDON, "/orders", "\"type\":\"abandon\"", "\"type\":\"unheard\""},
    {SABOTAGE_FORGE_EVICTIONS, "/reports", "\"phase\":\"Failed\"",
     "\"phase\":\"Failed\",\"disrupted\":true"},
    {SABOTAGE_HIDE_STALLS, "/reports", "\"stalled\":true", "\"stalled\":false"},
    {SABOTAGE_HIDE_GROWTH, "/details", "\"count\":2", "\"count\":1"},
    {SABOTAGE_LIMIT_EVERY_GRACE, "/orders", "\"type\":\"stop\"",
     "\"type\":\"stop\",\"maxGraceSeconds\":12"},
    {SABOTAGE_OVERSTATE_WORK, "/reports", "\"completedIndexes\":\"", "\"completedIndexes\":\"0-2,"},
    {SABOTAGE_RESIZE_A_BRITTLE_GANG, "/orders", "\"OnFailure\"", "\"Never\""},
    {SABOTAGE_DROP_AFFINITY, "/orders", "\"nodeAffinity\"", "\"unheeded\""},
    {SABOTAGE_SHOW_GROWTH_AS_A_SHRINK, "", "\"count\":1", "\"count\":3"},
    {SABOTAGE_SUSPECT_EVERY_NODE, "/workernodes", "\"Trusted\"", "\"Suspect\""},
    {SABOTAGE_INFLATE_USAGE, "/usage", "\"cpuHours\":0.0", "\"cpuHours\":0."},
    {SABOTAGE_INFLATE_GOODPUT, "/details", "\"runningSeconds\":", "\"runningSeconds\":1"},
    {SABOTAGE_SHORTEN_RECOVERY_TIMEOUT, "/workerclusters", "\"20s\"", "\"15s\""},
    {SABOTAGE_LENGTHEN_RECOVERY_TIMEOUT, "/workerclusters", "\"20s\"", "\"20h\""},
    {SABOTAGE_SHORTEN_MAX_GRACE, "/workerclusters", "\"12s\"", "\"5s\""},
    {SABOTAGE_SHORTEN_STALL_TIMEOUT, "/pytorchjobs", "\"15s\"", "\"10s\""},
    {SABOTAGE_IGNORE_RESIZE_INTERVAL, "/pytorchjobs", "\"8s\"", "\"0s\""},
    {SABOTAGE_RAISE_MAX_REPLICAS, "/pytorchjobs", "\"maxReplicas\":2", "\"maxReplicas\":3"},
};

static const char *replace_all(const char *text, const char *from, const char *to)
{
    SCOPED(buffer_release) struct buffer result = {0};
    for (const char *found; (found = strstr(text, from)); text = found + strlen(from))
        buffer_format(&result, "%.*s%s", (int)(found - text), text, to);
    return world_format("%s%s", buffer_text(&result), text);
}

static const char *tamper(struct http_request *request, enum network_message message, int code,
                          const char *text)
{
    (void)code;
    if (sabotage == SABOTAGE_FORGE_STOPS && message == NETWORK_LINE &&
        strstr(text, "\"created\":true"))
        return replace_all(text, "\"type\":\"run\"", "\"type\":\"stop\"");
    if (sabotage == SABOTAGE_WRITE_UNCONDITIONALLY && message == NETWORK_REQUEST &&
        strstr(text, ANNOTATION_RECORD) && text_equal(http_method(request), "PATCH"))
        return replace_all(text, "\"resourceVersion\":", "\"unheeded\":");
    if (sabotage == SABOTAGE_COPY_NOTHING &&
        text_starts_with(http_path(request), PEERS_PREFIX REPLICATION_SEGMENT))
        return NULL;
    for (const struct rewrite *next = rewrites; next < rewrites + COUNT_OF(rewrites); next++)
        if (next->sabotage == sabotage && text_ends_with(http_path(request), next->path_end) &&
            strstr(text, next->from))
            return next->to ? replace_all(text, next->from, next->to) : NULL;
    return text;
}

void sabotage_begin(enum sabotage chosen, const char *pretext)
{
    sabotage = chosen;
    assert_true(!pretext || lifecycle_cause_parse(pretext, &pretended_cause));
    network_add_tap(tamper);
}
