/* A watch tells when a job changes or goes. Its pods and its reason for waiting are not in the
 * watched object, so the job's details are also fetched every second. */
#include "cli/follow.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/watcher.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/job_state.h"
#include "common/model/pod_status.h"

#define POLL_INTERVAL CLOCK_SECOND
#define PROMPT_POLL (CLOCK_SECOND / 20)
/* How long pods that outlive their attempt are given to write their last lines. */
#define STRAGGLER_PATIENCE (10 * CLOCK_SECOND)

enum {
    READING_LIMIT = 128 /* each takes a connection; further pods wait their turn */
};

struct following;

struct rank {
    struct rank_log *log;
    bool is_listed; /* in the latest details */
};

struct follower {
    struct following *following;
    struct target *job;
    struct timer *timer;
    struct kube_call *call;
    struct map *ranks; /* by "attempt/pod" */
    json_t *said;      /* the last remark on each topic */
    json_t *ended_at;  /* by attempt ID: when we first saw that it had ended */
    bool is_done;
};

struct following {
    struct client *client;
    const struct follow_options *options;
    struct target_list *jobs;
    struct follower *followers;
    size_t remaining;
    bool has_failed;
};

/* Says it unless it is what was last said on this topic. */
PRINTF_LIKE(3, 4)
static void remark(struct follower *follower, const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    if (!text_equal(text, tree_string(follower->said, topic)))
        terminal_note("%s: %s", target_name(follower->job), text);
    tree_set_string(follower->said, text, topic);
}

static void rank_destroy(void *value)
{
    struct rank *rank = value;
    rank_log_destroy(rank->log);
    free(rank);
}

static void stop_following(struct follower *follower)
{
    kube_call_cancel(TAKE(follower->call));
    timer_stop(follower->timer);
    map_destroy(TAKE(follower->ranks), rank_destroy);
    follower->is_done = true;
}

/* `details` is NULL if the job is gone. */
static void finish(struct follower *follower, enum job_state state, const json_t *details)
{
    struct following *following = follower->following;
    bool judges = following->options->judges_outcome;
    MAP_EACH (struct rank, rank, follower->ranks)
        following->has_failed |= !judges && rank_log_has_failed(rank->log);
    const char *only = following->options->logs.pod;
    if (only && map_size(follower->ranks) == 0) {
        remark(follower, "pod", "no pod called \"%s\" ever started", only);
        following->has_failed = true;
    }
    stop_following(follower);
    const char *message = tree_string(details, "message");
    if (!details && !job_state_is_finished(state))
        remark(follower, "end", "deleted before it finished");
    else if (judges)
        remark(follower, "end", "%s%s%s", job_state_name(state), *message ? ": " : "", message);
    if (judges && state == JOB_FAILED)
        report_failed_pods(report_find_attempt(details, 0), terminal_note);
    following->has_failed |= judges && state != JOB_SUCCEEDED;
    if (--following->remaining == 0)
        loop_stop(following->client->loop);
}

static bool attempt_has_ended(const json_t *attempt)
{
    const char *state = tree_string(attempt, "state");
    return text_equal(state, "Succeeded") || text_equal(state, "Failed") ||
           text_equal(state, "Stopped");
}

static void tell_of_attempt(struct follower *follower, const json_t *attempt)
{
    const char *id = tree_string(attempt, "id");
    const char *state = tree_string(attempt, "state");
    const char *cause = *tree_string(attempt, "message") ? tree_string(attempt, "message")
                                                         : tree_string(attempt, "reason");
    int64_t number = tree_integer(attempt, 0, "number");
    SCOPED_FREE char *placement = text_format("placement of %s", id);
    remark(follower, placement, "placed on cluster %s (attempt %" PRId64 ")",
           tree_string(attempt, "cluster"), number);
    if (*tree_string(attempt, "notice"))
        remark(follower, "notice", "note: %s", tree_string(attempt, "notice"));
    if (text_equal(state, "Stopping") || text_equal(state, "Stopped"))
        remark(follower, id, "attempt %" PRId64 " is being stopped: %s", number, cause);
    else if (text_equal(state, "Running"))
        remark(follower, id, "running");
    else if (text_equal(state, "Placed") && *cause)
        remark(follower, id, "starting: %s", cause);
}

static void tell_of_wait(struct follower *follower, enum job_state state, const json_t *details)
{
    const json_t *why = tree_get(details, "why");
    if (state == JOB_HELD)
        remark(follower, "wait", "held until \"ferry resume\"");
    else if (state != JOB_PENDING)
        tree_remove(follower->said, "wait");
    else if (why && !text_equal(tree_string(why, "verdict"), "Fits"))
        remark(follower, "wait", "waiting: %s", tree_string(why, "summary"));
    /* Once for each wait, since its words change with every minute. */
    if (state != JOB_PENDING)
        tree_remove(follower->said, "start");
    else if (text_equal(tree_string(why, "verdict"), "NotNow") &&
             tree_get(details, "estimatedStart", "at") && !tree_get(follower->said, "start"))
        remark(follower, "start", "estimated start: %s",
               tree_string(details, "estimatedStart", "summary"));
}

static void poll_soon(void *context)
{
    struct follower *follower = context;
    timer_start_within(follower->timer, PROMPT_POLL);
}

static struct rank *find_rank(struct follower *follower, int64_t attempt, const char *pod,
                              size_t *readings)
{
    const struct following *following = follower->following;
    SCOPED_FREE char *key = text_format("%" PRId64 "/%s", attempt, pod);
    struct rank *rank = map_get(follower->ranks, key);
    if (rank || *readings >= READING_LIMIT)
        return rank;
    struct rank_log_options options = following->options->logs;
    if (attempt != options.attempt) {
        options.tail = -1;
        options.since = 0;
    }
    options.attempt = attempt;
    options.pod = pod;
    rank = memory_allocate(sizeof *rank);
    rank->log = rank_log_create(following->client, follower->job, &options, poll_soon, follower);
    map_put(follower->ranks, key, rank);
    ++*readings;
    return rank;
}

/* Pods that outlive a success go on for as long as the attempt is charged. */
static bool is_late(const json_t *attempt, const json_t *pod)
{
    if (!text_equal(tree_string(attempt, "state"), "Succeeded") || tree_get(attempt, "endedAt"))
        return false;
    SCOPED(pod_status_release) struct pod_status status = pod_status_decode(pod);
    return pod_status_is_under_way(&status);
}

static bool has_late_pod(const json_t *attempt)
{
    TREE_EACH_ITEM (pod, tree_get(attempt, "pods"))
        if (is_late(attempt, pod))
            return true;
    return false;
}

static bool is_long_over(struct follower *follower, const json_t *attempt)
{
    const char *id = tree_string(attempt, "id");
    if (!attempt_has_ended(attempt) || has_late_pod(attempt))
        return false;
    if (!tree_get(follower->ended_at, id))
        tree_set(follower->ended_at, json_integer(clock_monotonic()), id);
    return text_equal(tree_string(attempt, "state"), "Stopped") ||
           clock_monotonic() - tree_integer(follower->ended_at, 0, id) >= STRAGGLER_PATIENCE;
}

/* False if a pod has to wait its turn, or is a late one that has yet to start. */
static bool follow_pods(struct follower *follower, const json_t *attempt, size_t *readings)
{
    const char *only = follower->following->options->logs.pod;
    bool is_over = is_long_over(follower, attempt);
    bool has_all = true;
    TREE_EACH_ITEM (pod, tree_get(attempt, "pods")) {
        const char *name = tree_string(pod, "name");
        const char *phase = tree_string(pod, "phase");
        if (only && !report_names_pod(only, name))
            continue;
        if (text_equal(phase, "Pending")) {
            has_all &= !is_late(attempt, pod);
            continue;
        }
        struct rank *rank = find_rank(follower, tree_integer(attempt, 0, "number"), name, readings);
        if (!rank) {
            has_all = false;
            continue;
        }
        rank->is_listed = true;
        rank_log_advance(rank->log, is_over || !text_equal(phase, "Running"));
    }
    if (!has_all && !attempt_has_ended(attempt))
        remark(follower, "limit", "following %d pods at a time; the others come as those end",
               READING_LIMIT);
    return has_all;
}

static size_t start_round(struct follower *follower)
{
    size_t readings = 0;
    MAP_EACH (struct rank, rank, follower->ranks) {
        rank->is_listed = false;
        readings += rank_log_is_reading(rank->log);
    }
    return readings;
}

/* True if every log is complete. */
static bool end_round(struct follower *follower)
{
    bool is_complete = true;
    MAP_EACH (struct rank, rank, follower->ranks) {
        if (!rank->is_listed)
            rank_log_advance(rank->log, true);
        is_complete &= rank_log_is_complete(rank->log);
    }
    return is_complete;
}

static void take_details(struct follower *follower, const json_t *details)
{
    const struct follow_options *options = follower->following->options;
    enum job_state state = JOB_PENDING;
    job_state_parse(tree_string(details, "state"), &state);
    bool has_ended = job_state_is_finished(state);
    bool is_complete = true;
    size_t readings = start_round(follower);
    TREE_EACH_ITEM (attempt, tree_get(details, "attempts")) {
        int64_t number = tree_integer(attempt, 0, "number");
        if (number < options->logs.attempt ||
            (options->stays_with_attempt && number != options->logs.attempt))
            continue;
        if (options->judges_outcome || number > options->logs.attempt)
            tell_of_attempt(follower, attempt);
        is_complete &= follow_pods(follower, attempt, &readings);
        has_ended |= options->stays_with_attempt && attempt_has_ended(attempt);
    }
    if (!options->stays_with_attempt)
        tell_of_wait(follower, state, details);
    if (end_round(follower) && is_complete && has_ended)
        finish(follower, state, details);
}

/* The watcher deals with an outage, and with a job that is gone. */
static void on_details(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct follower *follower = context;
    follower->call = NULL;
    timer_start_within(follower->timer, POLL_INTERVAL);
    if (!failure)
        take_details(follower, reply->object);
}

static bool is_reading(const struct follower *follower)
{
    MAP_EACH (struct rank, rank, follower->ranks)
        if (rank_log_is_reading(rank->log))
            return true;
    return false;
}

/* The streams that are open may still bring the last lines of a job that is gone. */
static void drain(struct follower *follower)
{
    if (!tree_get(follower->ended_at, "job"))
        tree_set(follower->ended_at, json_integer(clock_monotonic()), "job");
    int64_t waited = clock_monotonic() - tree_integer(follower->ended_at, 0, "job");
    if (is_reading(follower) && waited < STRAGGLER_PATIENCE)
        timer_start(follower->timer, POLL_INTERVAL);
    else
        finish(follower, job_state_of(follower->job->object), NULL);
}

static void poll_details(void *context)
{
    struct follower *follower = context;
    if (follower->job->is_gone) {
        kube_call_cancel(TAKE(follower->call));
        drain(follower);
    } else if (follower->call) {
        poll_soon(follower);
    } else {
        SCOPED_FREE char *path = text_format("%s/details", follower->job->path);
        const struct kube_request request = {.path = path, .context = follower, .done = on_details};
        follower->call = kube_call_start(follower->following->client->kube, &request);
    }
}

static void on_job_changed(void *context, struct target *job)
{
    struct following *following = context;
    struct follower *follower = &following->followers[job - following->jobs->items];
    if (!follower->is_done)
        timer_start_within(follower->timer, 0);
}

static void follower_release(struct follower *follower, const struct follow_options *options,
                             bool is_interrupted)
{
    const struct target *job = follower->job;
    bool goes_on =
        !follower->is_done && !job->is_gone && !job_state_is_finished(job_state_of(job->object));
    stop_following(follower);
    if (goes_on && is_interrupted && options->judges_outcome)
        terminal_note("The job goes on. To follow it again: ferry logs -f -n %s %s; to stop it: "
                      "ferry delete -n %s %s",
                      target_namespace(job), job->reference, target_namespace(job), job->reference);
    timer_destroy(follower->timer);
    json_decref(follower->said);
    json_decref(follower->ended_at);
}

int follow_jobs(struct client *client, struct target_list *jobs,
                const struct follow_options *options, struct error *error)
{
    SCOPED_FREE struct follower *followers = memory_allocate_array(jobs->count, sizeof *followers);
    struct following following = {client, options, jobs, followers, jobs->count, false};
    for (size_t i = 0; i < jobs->count; i++)
        followers[i] = (struct follower){
            .following = &following,
            .job = &jobs->items[i],
            .timer = timer_new(client->loop->base, poll_details, &followers[i]),
            .ranks = map_create(),
            .said = json_object(),
            .ended_at = json_object(),
        };
    SCOPED(watcher_release)
    struct watcher *watcher = watcher_create(client, jobs, on_job_changed, &following);
    loop_run(client->loop);
    for (size_t i = 0; i < jobs->count; i++)
        follower_release(&followers[i], options, client->loop->is_interrupted);
    if (watcher_failure(watcher)) {
        *error = *watcher_failure(watcher);
        return error_wrap(error, "cannot follow any further");
    }
    if (following.remaining > 0)
        return COMMAND_INTERRUPTED;
    return following.has_failed ? COMMAND_FAILED : COMMAND_SUCCEEDED;
}
