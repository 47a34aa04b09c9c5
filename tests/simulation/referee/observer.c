#include "tests/simulation/referee/observer.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/referee/audit.h"
#include "tests/simulation/referee/charges.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/history.h"
#include "tests/simulation/referee/outcomes.h"
#include "tests/simulation/referee/resizes.h"
#include "tests/simulation/referee/stops.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/request.h"
#include "tests/unit/support.h"

#define RETRY_DELAY 50
#define PATIENCE (2 * CLOCK_SECOND)
#define MARK "Simulation-Observer"

/* A look at a job's details, which lasts until it is answered. */
struct inquiry {
    struct job *job;
    int64_t decided_since;
    int64_t asked_at;
    json_t *answer;
    struct inquiry *next;
};

/* The following of one collection, which ends with the manager that it began with. */
struct following {
    const char *path;
    int manager_number;
    int64_t began;
};

static struct {
    int manager_number;
    int replica;
    int open_watches;
    int unanswered;
    struct inquiry *answered;
    bool is_busy[PLAN_QUEUES];
} observer;

/* A new leader would pass a request on to the old one until it has heard of its own election. */
static const char *keep_from_relays(struct http_request *request, enum network_message message,
                                    int code, const char *text)
{
    (void)code;
    return message == NETWORK_REQUEST && network_client_of(request) && http_header(request, MARK)
               ? NULL
               : text;
}

static void ask_leader(struct request request)
{
    request.header = MARK ": true";
    manager_process_request(observer.replica, request);
}

/* Details */

static bool is_stopped(const json_t *attempt)
{
    return text_starts_with(tree_string(attempt, "state"), "Stop") ||
           text_equal(tree_string(attempt, "reason"), "NodeFailure");
}

static struct attempt *record_of(const struct job *job, const json_t *attempt)
{
    return records_attempt(tree_string(attempt, "id"), job->name,
                           plan_find_cluster(tree_string(attempt, "cluster")));
}

/* A stop is judged by all the jobs, so not while any of them is being asked about. */
static void judge_stops(void *context)
{
    (void)context;
    for (; observer.answered && !observer.unanswered; observer.answered = observer.answered->next) {
        struct inquiry *inquiry = observer.answered;
        json_auto_t *details = TAKE(inquiry->answer);
        TREE_EACH_ITEM (attempt, tree_get(details, "attempts"))
            if (is_stopped(attempt))
                stops_recorded(record_of(inquiry->job, attempt), tree_string(attempt, "reason"),
                               tree_string(attempt, "message"), inquiry->decided_since);
    }
}

static void inquire(void *context);

static void on_details(void *context, int code, json_t *details)
{
    struct inquiry *inquiry = context;
    if ((code != 200 && code != 404) || inquiry->asked_at <= records.data_lost_at) {
        world_after(NULL, RETRY_DELAY, inquire, inquiry);
        return;
    }
    TREE_EACH_ITEM (shown, tree_get(details, "attempts")) {
        struct attempt *attempt = record_of(inquiry->job, shown);
        if (attempt->since > inquiry->decided_since)
            attempt->since = inquiry->decided_since;
        /* A backup may hold an attempt that was never shown, and whose order never left. */
        int64_t placed_at = 0;
        assert_true(clock_parse(tree_string(shown, "placedAt"), &placed_at));
        placed_at += world_elapsed() - clock_now();
        attempt->predates_data_loss |= placed_at <= records.data_lost_at;
        attempt->may_lack_history |=
            attempt->seen_at > records.data_lost_at && attempt->predates_data_loss;
        if (attempt->predates_data_loss && attempt->since > placed_at)
            attempt->since = placed_at;
        resizes_shown(attempt, tree_get(shown, "placement"), inquiry->asked_at);
        charges_shown(attempt, shown, inquiry->asked_at);
        if (text_equal(tree_string(shown, "state"), "Running"))
            failures_note_running(attempt);
    }
    history_shown(inquiry->job, tree_get(details, "attempts"));
    audit_goodput(inquiry->job, details);
    inquiry->answer = json_incref(details);
    struct inquiry **last = &observer.answered;
    while (*last)
        last = &(*last)->next;
    *last = inquiry;
    observer.unanswered--;
    world_after(NULL, 1, judge_stops, NULL);
}

static void inquire(void *context)
{
    struct inquiry *inquiry = context;
    if (records.manager_is_down) {
        world_after(NULL, RETRY_DELAY, inquire, inquiry);
        return;
    }
    inquiry->asked_at = world_elapsed();
    ask_leader((struct request){.path = world_format("%s/details", records_path_of(inquiry->job)),
                                .timeout = PATIENCE,
                                .context = context,
                                .done = on_details});
}

void observer_ask_about(struct job *job)
{
    struct inquiry *inquiry = world_allocate(sizeof *inquiry);
    *inquiry = (struct inquiry){.job = job, .decided_since = records_decided_since()};
    observer.unanswered++;
    inquire(inquiry);
}

/* Watches */

static const char *edit_of(const json_t *object)
{
    return tree_string(object, "metadata", "annotations", RECORDS_EDIT);
}

static void see_job(const json_t *object, bool is_gone)
{
    struct job *job = map_get(records.jobs, tree_string(object, "metadata", "name"));
    const char *state = tree_string(object, "metadata", "annotations", ANNOTATION_STATE);
    records_edit_shown(&job->hold, edit_of(object));
    outcomes_shown(job, is_gone ? NULL : state, tree_string(object, "metadata", "uid"));
    if (!is_gone)
        observer_ask_about(job);
}

static void see_queue(const json_t *object)
{
    const json_t *flavor = json_array_get(tree_get(object, "status", "flavorsUsage"), 0);
    const json_t *cpu = tree_find(tree_get(flavor, "resources"), "name", "cpu");
    for (int index = 0; index < PLAN_QUEUES; index++)
        if (text_equal(tree_string(object, "metadata", "name"), plan_queues[index].name)) {
            records_edit_shown(&records.queue_drains[index], edit_of(object));
            observer.is_busy[index] = !text_equal(tree_string(cpu, "total"), "0");
        }
}

static void see(const char *kind, const json_t *object, bool is_gone)
{
    int cluster = plan_find_cluster(tree_string(object, "metadata", "name"));
    if (text_starts_with(kind, "WorkerCluster"))
        records_edit_shown(&records.clusters[cluster].drain, edit_of(object));
    else if (text_starts_with(kind, "ClusterQueue"))
        see_queue(object);
    else
        see_job(object, is_gone);
}

/* What was under way when the data was lost tells nothing of the manager that comes next. */
static bool is_void(const struct following *following)
{
    return following->began <= records.data_lost_at;
}

static void on_event(void *following, json_t *event)
{
    if (is_void(following))
        return;
    const char *type = tree_string(event, "type");
    const json_t *object = tree_get(event, "object");
    if (!text_equal(type, "BOOKMARK") && !text_equal(type, "ERROR"))
        see(tree_string(object, "kind"), object, text_equal(type, "DELETED"));
}

/* A job that the manager had, and has not now, was deleted while nobody watched. */
static void note_missing_jobs(const char *path, const json_t *items)
{
    MAP_EACH (struct job, job, records.jobs) {
        bool is_listed = !text_equal(path, records_collection_of(job));
        TREE_EACH_ITEM (item, items)
            is_listed |= text_equal(tree_string(item, "metadata", "name"), job->name);
        if (job->shown && !is_listed)
            outcomes_shown(job, NULL, job->uid);
    }
}

static void list(void *context);

static void on_watch_ended(void *context, int code, json_t *body)
{
    (void)code, (void)body;
    const struct following *following = context;
    if (following->manager_number != observer.manager_number)
        return;
    observer.open_watches--;
    world_after(NULL, RETRY_DELAY, list, context);
}

static void on_listed(void *context, int code, json_t *body)
{
    const struct following *following = context;
    if (code != 200)
        world_after(NULL, RETRY_DELAY, list, context);
    if (code != 200 || is_void(following))
        return;
    note_missing_jobs(following->path, tree_get(body, "items"));
    TREE_EACH_ITEM (item, tree_get(body, "items"))
        see(tree_string(body, "kind"), item, false);
    if (following->manager_number != observer.manager_number)
        return;
    observer.open_watches++;
    ask_leader(
        (struct request){.path = world_format("%s?watch=true&resourceVersion=%s", following->path,
                                              tree_string(body, "metadata", "resourceVersion")),
                         .context = context,
                         .line = on_event,
                         .done = on_watch_ended});
}

static void list(void *context)
{
    const struct following *following = context;
    if (following->manager_number == observer.manager_number)
        ask_leader(
            (struct request){.path = following->path, .context = context, .done = on_listed});
}

static const char *const collections[] = {
    "/apis/ferry.dev/v1/workerclusters", "/apis/kueue.x-k8s.io/v1beta2/clusterqueues",
    "/apis/batch/v1/namespaces/default/jobs",
    "/apis/kubeflow.org/v1/namespaces/default/pytorchjobs",
    "/apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets"};

void observer_begin(void)
{
    memset(&observer, 0, sizeof observer);
    network_add_tap(keep_from_relays);
}

void observer_end(void)
{
    for (; observer.answered; observer.answered = observer.answered->next)
        json_decref(observer.answered->answer);
}

void observer_disconnect(void)
{
    observer.manager_number++;
    observer.open_watches = 0;
}

void observer_connect(int replica)
{
    observer_disconnect();
    observer.replica = replica;
    for (size_t index = 0; index < COUNT_OF(collections); index++) {
        struct following *following = world_allocate(sizeof *following);
        *following =
            (struct following){collections[index], observer.manager_number, world_elapsed() + 1};
        world_after(NULL, 1, list, following);
    }
}

bool observer_is_current(void)
{
    return observer.open_watches >= (int)COUNT_OF(collections) && !observer.unanswered &&
           !observer.answered;
}

const char *observer_find_busy_queue(void)
{
    for (int index = 0; index < PLAN_QUEUES; index++)
        if (observer.is_busy[index])
            return plan_queues[index].name;
    return NULL;
}
