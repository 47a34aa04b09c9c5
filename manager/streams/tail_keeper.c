#include "manager/streams/tail_keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/log.h"
#include "common/base/log_tail.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/jobs/kept_logs.h"
#include "manager/store/log_tail_table.h"
#include "manager/streams/log_address.h"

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
    struct log_address address;
    struct pod_status pod;
    struct buffer text;
    struct log_relay *relay;
    struct timer *timer; /* with a relay, its deadline; otherwise the next try */
    int tries;
    TAILQ_ENTRY(fetch) link;
};

/* One cluster's fetches, so that a slow cluster holds up no other. */
struct backlog {
    size_t begun;
    TAILQ_HEAD(, fetch) waiting;
};

struct tail_keeper {
    struct event_base *loop;
    struct jobs *jobs;
    struct log_relays *relays;
    struct map *fetches;  /* by "attempt/pod" */
    struct map *backlogs; /* by cluster */
};

static void free_fetch(void *value)
{
    struct fetch *fetch = value;
    timer_destroy(fetch->timer);
    buffer_release(&fetch->text);
    log_address_release(&fetch->address);
    pod_status_release(&fetch->pod);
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
    struct error error;
    if (kept_logs_save(fetch->keeper->jobs, fetch->job_id, &fetch->address.attempt, &fetch->pod,
                       text, &error) < 0)
        log_warning("the log of pod %s is not kept: %s", fetch->address.pod, error.message);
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
    SCOPED(pod_list_release) struct pod_list stored = {0};
    if (log_tail_table_pods(jobs_store(fetch->keeper->jobs), fetch->job_id,
                            fetch->address.attempt.id, &stored, &ignored) < 0)
        return true;
    const struct pod_status *namesake = pod_list_find(&stored, fetch->pod.name);
    return namesake && kept_logs_same_pod(namesake, &fetch->pod) && namesake->log_kept;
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
        log_info("the log of pod %s/%s is not kept: %s", fetch->address.attempt.namespace,
                 fetch->address.pod, failure->message);
        save(fetch, NULL);
    }
}

static void begin(struct fetch *fetch)
{
    struct error error;
    buffer_truncate(&fetch->text, 0);
    timer_start(fetch->timer, PATIENCE);
    const struct log_address *address = &fetch->address;
    const struct log_request log = {.pod = address->pod,
                                    .container = address->container,
                                    .timestamps = true,
                                    .has_tail_lines = true,
                                    .tail_lines = LOG_TAIL_LINES};
    fetch->relay = log_relay_open(fetch->keeper->relays, address->cluster, &address->attempt, &log,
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
        TAILQ_INIT(&backlog->waiting);
        map_put(keeper->backlogs, cluster, backlog);
    }
    return backlog;
}

static char *key_of(const struct attempt_row *attempt, const struct pod_status *pod)
{
    return text_format("%s/%s", attempt->id, pod->name);
}

static void add_fetch(struct tail_keeper *keeper, const struct attempt_row *attempt,
                      const struct pod_status *pod)
{
    struct backlog *backlog = backlog_of(keeper, attempt->cluster);
    struct fetch *fetch = memory_allocate(sizeof *fetch);
    *fetch = (struct fetch){.keeper = keeper,
                            .backlog = backlog,
                            .key = key_of(attempt, pod),
                            .job_id = attempt->job_id,
                            .address = log_address_of(attempt, pod->name, kept_logs_container(pod)),
                            .pod = pod_status_copy(pod),
                            .timer = timer_new(keeper->loop, on_timer, fetch)};
    map_put(keeper->fetches, fetch->key, fetch);
    if (backlog->begun == FETCHES_PER_CLUSTER) {
        TAILQ_INSERT_TAIL(&backlog->waiting, fetch, link);
        return;
    }
    backlog->begun++;
    begin(fetch);
}

static bool is_same_failure(const struct pod_status *left, const struct pod_status *right)
{
    return kept_logs_same_pod(left, right) && left->phase == right->phase &&
           left->restarts == right->restarts;
}

static bool is_being_fetched(const struct tail_keeper *keeper, const struct attempt_row *attempt,
                             const struct pod_status *pod)
{
    SCOPED_FREE char *key = key_of(attempt, pod);
    return map_get(keeper->fetches, key);
}

/* As an operator does to the rest of a gang. */
static bool was_told_to_end(const struct pod_status *pod)
{
    return text_equal(pod->reason, "Stopped") || pod->exit_code == EXIT_TERMINATED;
}

/* Those that can tell why the gang failed go first. `taken` counts the fetches under way. */
static int fetch_failures(struct tail_keeper *keeper, const struct attempt_row *attempt,
                          const struct pod_list *pods, size_t taken, struct error *error)
{
    SCOPED(pod_list_release) struct pod_list stored = {0};
    if (log_tail_table_pods(jobs_store(keeper->jobs), attempt->job_id, attempt->id, &stored,
                            error) < 0)
        return -1;
    taken += stored.count;
    for (int told = 0; told <= 1; told++)
        for (size_t index = 0; index < pods->count; index++) {
            const struct pod_status *pod = &pods->items[index];
            if (!kept_logs_wants(pod) || was_told_to_end(pod) != told ||
                is_being_fetched(keeper, attempt, pod))
                continue;
            const struct pod_status *namesake = pod_list_find(&stored, pod->name);
            if (namesake ? !is_same_failure(namesake, pod) : taken++ < TAILS_PER_ATTEMPT)
                add_fetch(keeper, attempt, pod);
        }
    return 0;
}

/* It hears a report before that is applied, so that the order for a log leaves ahead of any to
 * remove its pod. */
static int hear(void *context, const struct cluster *cluster, const struct attempt *attempt,
                const struct attempt_report *report, struct error *error)
{
    struct tail_keeper *keeper = context;
    /* Pods that Ferry stops, or that outlive a success, have not failed. */
    if (!attempt || !text_equal(attempt->row.cluster, cluster->facts.name) ||
        attempt->row.life.cause != CAUSE_NONE || report->state == JOB_SUCCEEDED)
        return 0;
    size_t failed = 0;
    size_t taken = 0;
    for (size_t index = 0; index < report->pods.count; index++) {
        const struct pod_status *pod = &report->pods.items[index];
        failed += kept_logs_wants(pod);
        taken += kept_logs_wants(pod) && is_being_fetched(keeper, &attempt->row, pod);
    }
    return failed == taken ? 0 : fetch_failures(keeper, &attempt->row, &report->pods, taken, error);
}

struct tail_keeper *tail_keeper_create(struct event_base *loop, struct jobs *jobs,
                                       struct clusters *clusters, struct log_relays *relays)
{
    struct tail_keeper *keeper = memory_allocate(sizeof *keeper);
    *keeper = (struct tail_keeper){loop, jobs, relays, map_create(), map_create()};
    clusters_add_listener(clusters, (struct cluster_listener){keeper, .hear = hear});
    return keeper;
}

void tail_keeper_destroy(struct tail_keeper *keeper)
{
    if (!keeper)
        return;
    map_destroy(keeper->fetches, free_fetch);
    map_destroy(keeper->backlogs, free);
    free(keeper);
}
