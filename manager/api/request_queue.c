#include "manager/api/request_queue.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/http/shares.h"
#include "manager/metrics/metrics.h"

#define TURN_SECONDS 0.005
#define STEP_SECONDS 0.001

enum {
    STEP_REQUESTS = 16,
    MEBIBYTE = 1024 * 1024,
};

struct waiter {
    STAILQ_ENTRY(waiter) link;
    request_queue_callback *serve;
    void *context;
    struct share *memory; /* NULL without a body */
    size_t bytes;
};

/* Exists while any request waits in it. */
struct lane {
    struct request_queue *queue;
    char *name;
    bool is_write;
    struct chore *chore;
    STAILQ_HEAD(, waiter) waiters;
};

struct request_queue {
    struct chores *chores;
    struct map *lanes;     /* by name */
    struct shares *memory; /* the bytes of the bodies that wait */
    struct timer *next_turn;
    struct timer *hold_limit;
    bool holds_writes;
    bool holds_reads;
    size_t served; /* these two are what this turn has spent */
    double seconds;
    double began;
};

/* It also owns the lane's chore, so that a request does not wait behind its user's own lists. */
static char *name_lane(struct request_lane lane)
{
    return text_format("%s of %s", lane.is_write ? "writes" : "reads", lane.user);
}

static bool is_held(const struct request_queue *queue, bool is_write)
{
    return is_write ? queue->holds_writes : queue->holds_reads;
}

static void serve_first(struct lane *lane, const struct error *refusal)
{
    SCOPED_FREE struct waiter *waiter = STAILQ_FIRST(&lane->waiters);
    STAILQ_REMOVE_HEAD(&lane->waiters, link);
    share_give_back(waiter->memory, waiter->bytes);
    waiter->serve(waiter->context, refusal);
}

static void close_lane(struct lane *lane)
{
    map_remove(lane->queue->lanes, lane->name);
    chore_destroy(lane->chore);
    free(lane->name);
    free(lane);
}

static void serve_lane(void *context)
{
    struct lane *lane = context;
    if (is_held(lane->queue, lane->is_write))
        return;
    double deadline = metrics_clock() + STEP_SECONDS;
    for (size_t count = 1; !STAILQ_EMPTY(&lane->waiters); count++) {
        serve_first(lane, NULL);
        if (count == STEP_REQUESTS || metrics_clock() >= deadline)
            break;
    }
    if (STAILQ_EMPTY(&lane->waiters))
        close_lane(lane);
    else
        chore_wake(lane->chore);
}

static struct lane *open_lane(struct request_queue *queue, const char *name, bool is_write)
{
    struct lane *lane = map_get(queue->lanes, name);
    if (lane)
        return lane;
    lane = memory_allocate(sizeof *lane);
    lane->queue = queue;
    lane->name = text_copy(name);
    lane->is_write = is_write;
    lane->chore = chore_create(queue->chores, name, serve_lane, lane);
    STAILQ_INIT(&lane->waiters);
    map_put(queue->lanes, name, lane);
    return lane;
}

static void renew_budget(void *context)
{
    struct request_queue *queue = context;
    queue->served = 0;
    queue->seconds = 0;
}

static void end_hold(void *context)
{
    request_queue_release(context);
}

struct request_queue *request_queue_create(struct event_base *loop, struct chores *chores)
{
    struct request_queue *queue = memory_allocate(sizeof *queue);
    queue->chores = chores;
    queue->lanes = map_create();
    queue->memory = shares_create((struct share_limits){.common = (size_t)128 * MEBIBYTE,
                                                        .reserve = (size_t)64 * MEBIBYTE,
                                                        .few = (size_t)8 * MEBIBYTE});
    queue->next_turn = timer_new(loop, renew_budget, queue);
    queue->hold_limit = timer_new(loop, end_hold, queue);
    return queue;
}

void request_queue_destroy(struct request_queue *queue)
{
    struct error stopping;
    error_record(&stopping, ERROR_UNAVAILABLE, "the manager is stopping");
    MAP_EACH (struct lane, lane, queue->lanes) {
        while (!STAILQ_EMPTY(&lane->waiters))
            serve_first(lane, &stopping);
        close_lane(lane);
    }
    map_destroy(queue->lanes, NULL);
    shares_destroy(queue->memory);
    timer_destroy(queue->next_turn);
    timer_destroy(queue->hold_limit);
    free(queue);
}

void request_queue_hold(struct request_queue *queue, bool reads_too, int64_t limit)
{
    queue->holds_writes = true;
    queue->holds_reads = reads_too;
    timer_start(queue->hold_limit, limit);
}

void request_queue_release(struct request_queue *queue)
{
    if (!queue->holds_writes)
        return;
    queue->holds_writes = queue->holds_reads = false;
    timer_stop(queue->hold_limit);
    MAP_EACH (struct lane, lane, queue->lanes)
        chore_wake(lane->chore);
}

bool request_queue_begin(struct request_queue *queue, struct request_lane lane)
{
    if (is_held(queue, lane.is_write) || queue->served >= REQUEST_QUEUE_TURN_REQUESTS ||
        queue->seconds >= TURN_SECONDS)
        return false;
    SCOPED_FREE char *name = map_size(queue->lanes) > 0 ? name_lane(lane) : NULL;
    if (name && map_get(queue->lanes, name))
        return false;
    if (queue->served++ == 0)
        timer_start(queue->next_turn, 0);
    queue->began = metrics_clock();
    return true;
}

void request_queue_end(struct request_queue *queue)
{
    queue->seconds += metrics_clock() - queue->began;
}

int request_queue_add(struct request_queue *queue, struct request_lane lane, size_t bytes,
                      request_queue_callback *serve, void *context, struct error *error)
{
    struct share *memory = bytes > 0 ? shares_take(queue->memory, lane.user, bytes) : NULL;
    if (bytes > 0 && !memory)
        return error_set(error, ERROR_THROTTLED,
                         "too many large requests of this user are waiting to be served");
    SCOPED_FREE char *name = name_lane(lane);
    struct lane *opened = open_lane(queue, name, lane.is_write);
    struct waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct waiter){.serve = serve, .context = context, .memory = memory, .bytes = bytes};
    STAILQ_INSERT_TAIL(&opened->waiters, waiter, link);
    chore_wake(opened->chore);
    return 0;
}
