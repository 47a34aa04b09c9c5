#include "manager/dispatch/tail_keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/log.h"
#include "common/base/log_tail.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/dispatch/attempt_pods.h"
#include "manager/dispatch/kept_logs.h"
#include "manager/dispatch/transition.h"
#include "manager/fleet/log_relay.h"
#include "manager/store/log_tail_table.h"

enum {
    /* When a gang fails, its first pods to do so tell why. */
    TAILS_PER_ATTEMPT = 16,
    FETCHES_PER_CLUSTER = 32,
    TRIES = 3,
    EXIT_TERMINATED = 128 + SIGTERM
};
#define PATIENCE (30 * CLOCK_SECOND)
#define RETRY_DELAY (2 * CLOCK_SECOND)

struct fetch {
    struct tail_keeper *keeper;
    struct backlog *backlog;
    char *key;
    int64_t job_id;
    json_t *order;
    json_t *pod;
    struct buffer text;
    struct log_relay *relay;
    struct timer *timer; /* with a relay, its deadline; otherwise the next try */
    int tries;
    TAILQ_ENTRY(fetch) link;
};

/* One cluster's fetches, so that a slow cluster holds up no other. */
struct backlog {
    char *cluster;
    size_t begun;
    TAILQ_HEAD(, fetch) waiting;
};

struct tail_keeper {
    struct event_base *loop;
    struct dispatch *dispatch;
    struct map *fetches;  /* by "attempt/pod" */
    struct map *backlogs; /* by cluster */
};

static void free_fetch(void *value)
{
    struct fetch *fetch = value;
    timer_destroy(fetch->timer);
    buffer_release(&fetch->text);
    json_decref(fetch->order);
    json_decref(fetch->pod);
    free(fetch->key);
    free(fetch);
}

/* Hands the fetch's place to the next in line. */
static void finish(struct fetch *fetch)
{
    struct backlog *backlog = fetch->backlog;
    free_fetch(map_remove(fetch->keeper->fetches, fetch->key));
    struct fetch *next = TAILQ_FIRST(&backlog->waiting);
    if (!next) {
        backlog->begun--;
        return;
    }
    TAILQ_REMOVE(&backlog->waiting, next, link);
    timer_start(next->timer, 0);
}

static void save(struct fetch *fetch, const char *text)
{
    struct dispatch *dispatch = fetch->keeper->dispatch;
    const json_t *order = fetch->order;
    dispatch_foretell(
        dispatch, resource_by_kind(tree_string(order, "apiVersion"), tree_string(order, "kind")),
        tree_string(order, "namespace"), tree_string(order, "name"));
    struct log_tail_row row = {fetch->job_id, tree_string(order, "id"), fetch->pod, text};
    struct error error;
    if (log_tail_table_save(dispatch->store, &row, &error) < 0 ||
        log_tail_table_prune(dispatch->store, fetch->job_id, &error) < 0)
        log_warning("the log of pod %s is not kept: %s", tree_string(order, "pod"), error.message);
    finish(fetch);
}

static bool take_bytes(void *context, const char *bytes, size_t length)
{
    struct fetch *fetch = context;
    log_tail_append(&fetch->text, LOG_TAIL_BYTES, bytes, length);
    return true;
}

/* From an earlier crash, or from the agent as it deleted the pod. Either beats none. */
static bool has_tail(const struct fetch *fetch)
{
    struct error ignored;
    json_auto_t *stored = log_tail_table_pods(fetch->keeper->dispatch->store, fetch->job_id,
                                              tree_string(fetch->order, "id"), &ignored);
    const json_t *namesake = tree_find(stored, "name", tree_string(fetch->pod, "name"));
    return !stored ||
           (kept_logs_same_pod(namesake, fetch->pod) && tree_is_true(namesake, "logKept"));
}

static void take_end(void *context, const struct error *failure)
{
    struct fetch *fetch = context;
    fetch->relay = NULL;
    if (!failure) {
        save(fetch, buffer_text(&fetch->text));
    } else if (failure->kind != ERROR_UNAVAILABLE && ++fetch->tries < TRIES) {
        timer_start(fetch->timer, RETRY_DELAY);
    } else if (failure->kind == ERROR_UNAVAILABLE || has_tail(fetch)) {
        finish(fetch);
    } else {
        log_info("the log of pod %s/%s is not kept: %s", tree_string(fetch->order, "namespace"),
                 tree_string(fetch->order, "pod"), failure->message);
        save(fetch, NULL);
    }
}

static void begin(struct fetch *fetch)
{
    struct error error;
    buffer_truncate(&fetch->text, 0);
    timer_start(fetch->timer, PATIENCE);
    fetch->relay =
        log_relay_open(fetch->keeper->dispatch->fleet, fetch->backlog->cluster, fetch->order,
                       (struct log_relay_reader){fetch, take_bytes, take_end}, &error);
    if (!fetch->relay)
        take_end(fetch, &error);
}

static void on_timer(void *context)
{
    struct fetch *fetch = context;
    if (!fetch->relay) {
        begin(fetch);
        return;
    }
    struct error error;
    error_record(&error, ERROR_TIMEOUT, "its agent did not send it in time");
    log_relay_close(fetch->relay);
    take_end(fetch, &error);
}

static struct backlog *backlog_of(struct tail_keeper *keeper, const char *cluster)
{
    struct backlog *backlog = map_get(keeper->backlogs, cluster);
    if (!backlog) {
        backlog = memory_allocate(sizeof *backlog);
        backlog->cluster = text_copy(cluster);
        TAILQ_INIT(&backlog->waiting);
        map_put(keeper->backlogs, cluster, backlog);
    }
    return backlog;
}

static char *key_of(const struct attempt_row *attempt, const json_t *pod)
{
    return text_format("%s/%s", attempt->id, tree_string(pod, "name"));
}

static void add_fetch(struct tail_keeper *keeper, const struct attempt_row *attempt,
                      const json_t *pod)
{
    struct backlog *backlog = backlog_of(keeper, attempt->cluster);
    struct fetch *fetch = memory_allocate(sizeof *fetch);
    *fetch = (struct fetch){.keeper = keeper,
                            .backlog = backlog,
                            .key = key_of(attempt, pod),
                            .job_id = attempt->job_id,
                            .order = transition_order_head(attempt, "log"),
                            .pod = json_deep_copy(pod),
                            .timer = timer_new(keeper->loop, on_timer, fetch)};
    tree_set_string(fetch->order, tree_string(pod, "name"), "pod");
    tree_set_string(fetch->order, kept_logs_container(pod), "container");
    tree_set(fetch->order, json_integer(LOG_TAIL_LINES), "tailLines");
    tree_set(fetch->order, json_true(), "timestamps");
    map_put(keeper->fetches, fetch->key, fetch);
    if (backlog->begun == FETCHES_PER_CLUSTER) {
        TAILQ_INSERT_TAIL(&backlog->waiting, fetch, link);
        return;
    }
    backlog->begun++;
    begin(fetch);
}

static bool has_phase(const json_t *pod, const char *phase)
{
    return text_equal(tree_string(pod, "phase"), phase);
}

/* A container in a crash loop counts, because operators delete its pod when they give up on it. */
static bool has_failed(const json_t *pod)
{
    return *tree_string(pod, "node") &&
           (has_phase(pod, "Failed") ||
            (tree_is_true(pod, "waiting") && tree_integer(pod, 0, "exitCode") != 0));
}

static bool is_same_failure(const json_t *left, const json_t *right)
{
    return kept_logs_same_pod(left, right) && has_phase(left, tree_string(right, "phase")) &&
           tree_equal(tree_get(left, "restarts"), tree_get(right, "restarts"));
}

static bool is_being_fetched(const struct tail_keeper *keeper, const struct attempt_row *attempt,
                             const json_t *pod)
{
    SCOPED_FREE char *key = key_of(attempt, pod);
    return map_get(keeper->fetches, key);
}

/* As an operator does to the rest of a gang. */
static bool was_told_to_end(const json_t *pod)
{
    return text_equal(tree_string(pod, "reason"), "Stopped") ||
           tree_integer(pod, 0, "exitCode") == EXIT_TERMINATED;
}

/* The report's failed pods, with those that can tell why first. New reference. */
static json_t *rank_failures(const json_t *pods)
{
    json_t *ranked = json_array();
    for (int told = 0; told <= 1; told++)
        TREE_EACH_ITEM (pod, pods)
            if (has_failed(pod) && was_told_to_end(pod) == told)
                json_array_append(ranked, pod);
    return ranked;
}

int tail_keeper_note(struct tail_keeper *keeper, const struct attempt_row *attempt,
                     const json_t *report, struct error *error)
{
    /* Pods that Ferry stops, or that outlive a success, have not failed. */
    if (attempt->life.cause != CAUSE_NONE || text_equal(tree_string(report, "state"), "Succeeded"))
        return 0;
    const json_t *pods = attempt_pods_listed(report);
    size_t failed = 0;
    size_t taken = 0;
    TREE_EACH_ITEM (pod, pods) {
        failed += has_failed(pod);
        taken += has_failed(pod) && is_being_fetched(keeper, attempt, pod);
    }
    if (failed == taken)
        return 0;
    json_auto_t *stored =
        log_tail_table_pods(keeper->dispatch->store, attempt->job_id, attempt->id, error);
    if (!stored)
        return -1;
    taken += json_array_size(stored);
    json_auto_t *failures = rank_failures(pods);
    TREE_EACH_ITEM (pod, failures) {
        if (is_being_fetched(keeper, attempt, pod))
            continue;
        const json_t *namesake = tree_find(stored, "name", tree_string(pod, "name"));
        if (namesake ? !is_same_failure(namesake, pod) : taken++ < TAILS_PER_ATTEMPT)
            add_fetch(keeper, attempt, pod);
    }
    return 0;
}

struct tail_keeper *tail_keeper_create(struct event_base *loop, struct dispatch *dispatch)
{
    struct tail_keeper *keeper = memory_allocate(sizeof *keeper);
    *keeper = (struct tail_keeper){loop, dispatch, map_create(), map_create()};
    return keeper;
}

static void free_backlog(void *value)
{
    struct backlog *backlog = value;
    free(backlog->cluster);
    free(backlog);
}

void tail_keeper_destroy(struct tail_keeper *keeper)
{
    map_destroy(keeper->fetches, free_fetch);
    map_destroy(keeper->backlogs, free_backlog);
    free(keeper);
}
