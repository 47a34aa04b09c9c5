#include "manager/clusters/orders.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/jobs/needs.h"
#include "manager/jobs/recording.h"

enum {
    MOST_BYTES_AHEAD = 1024 * 1024,
    STEP_ORDERS = 32,
    STEP_SURVEYED = 1024
};

/* In the order in which they are served. */
enum line {
    LINE_ENDINGS,
    LINE_RESIZES,
    LINE_NEW_RUNS,
    LINE_REPEATED_RUNS,
    LINE_COUNT
};

struct orders {
    struct jobs *jobs;
    const char *cluster;
    struct outbox *outbox;
    /* Sets of attempt IDs, whose values mean nothing. */
    struct map *held;
    struct map *lines[LINE_COUNT];
    struct map *withheld; /* for each attempt that waits for its record, the line to go back to */
    bool has_begun;
    /* The walk through the cluster's attempts, which fills the lines for a new session. */
    bool is_surveying;
    char surveyed[ATTEMPT_ID_SIZE];
};

struct orders *orders_create(struct jobs *jobs, const char *cluster, struct outbox *outbox)
{
    struct orders *orders = memory_allocate(sizeof *orders);
    *orders =
        (struct orders){jobs, cluster, outbox, .held = map_create(), .withheld = map_create()};
    for (int line = 0; line < LINE_COUNT; line++)
        orders->lines[line] = map_create();
    return orders;
}

void orders_destroy(struct orders *orders)
{
    map_destroy(orders->held, NULL);
    map_destroy(orders->withheld, NULL);
    for (int line = 0; line < LINE_COUNT; line++)
        map_destroy(orders->lines[line], NULL);
    free(orders);
}

void orders_note_held(struct orders *orders, const char *id)
{
    if (!orders->has_begun)
        map_put(orders->held, id, orders);
}

static int write_run(struct orders *orders, const struct attempt_row *attempt, const char *payload,
                     bool repeated, struct error *error)
{
    const struct lifecycle_attempt *life = &attempt->life;
    bool has_copies = !life->created && attempt->placement.copy_count > 0;
    json_auto_t *copies = has_copies ? needs_read_copies(orders->jobs, attempt, error) : NULL;
    SCOPED(buffer_release) struct buffer stored = {0};
    if ((has_copies && !copies) ||
        (!payload &&
         payload_table_read(jobs_store(orders->jobs), attempt->job_id, &stored, error) < 0))
        return -1;
    const struct order order = {
        .type = ORDER_TYPE_RUN,
        .subject = attempt_order_subject(attempt),
        .run = {.payload = payload ? payload : stored.bytes,
                .created = life->created,
                .repeated = repeated,
                .started_at = life->started_at == CLOCK_NEVER ? 0 : clock_date_of(life->started_at),
                .copies = copies}};
    outbox_add(orders->outbox, &order);
    return 0;
}

static bool awaits_resize(const struct attempt_row *attempt)
{
    return attempt->life.order == ORDER_RUN && attempt->life.created &&
           attempt->confirmed_generation < attempt->placement.generation;
}

/* No grace at all would have Kubernetes forget a pod without its kubelet's word. */
static int64_t grace_seconds(const struct orders *orders)
{
    int64_t limit = jobs_cluster(orders->jobs, orders->cluster)->grace_limit;
    return limit < CLOCK_SECOND ? 1 : limit / CLOCK_SECOND;
}

static void write_resize(struct orders *orders, const struct attempt_row *attempt)
{
    const struct order order = {
        .type = ORDER_TYPE_RESIZE,
        .subject = attempt_order_subject(attempt),
        .ending = {.has_grace_limit = true, .grace_seconds = grace_seconds(orders)},
        .resized = &attempt->placement};
    outbox_add(orders->outbox, &order);
}

/* Claims go with the job, and not with each of its attempts. */
static int write_ending(struct orders *orders, const struct attempt_row *attempt,
                        struct error *error)
{
    bool removes = attempt->life.order == ORDER_REMOVE;
    const char *claims_owner = removes ? attempt->placement.claims_owner : NULL;
    int has_origin =
        claims_owner ? objects_exists(jobs_objects(orders->jobs), attempt->origin_id, error) : 0;
    if (has_origin < 0)
        return -1;
    const struct order order = {
        .type = removes ? ORDER_TYPE_REMOVE : ORDER_TYPE_STOP,
        .subject = attempt_order_subject(attempt),
        .stop.unless_succeeded = lifecycle_spares_success(&attempt->life),
        .ending = {lifecycle_limits_grace(attempt->life.cause), grace_seconds(orders)},
        .claims_owner = has_origin ? NULL : claims_owner};
    outbox_add(orders->outbox, &order);
    return 0;
}

static void leave_lines(struct orders *orders, const char *id)
{
    for (int line = 0; line < LINE_COUNT; line++)
        map_remove(orders->lines[line], id);
}

static int write_order(struct orders *orders, const struct attempt_row *attempt,
                       const char *payload, struct error *error)
{
    bool is_new = payload || map_get(orders->lines[LINE_NEW_RUNS], attempt->id);
    bool is_repeated = map_get(orders->lines[LINE_REPEATED_RUNS], attempt->id);
    leave_lines(orders, attempt->id);
    if (recording_is_due(orders->jobs, attempt->origin_id)) {
        if (is_new || is_repeated || !map_get(orders->withheld, attempt->id))
            map_put(orders->withheld, attempt->id,
                    orders->lines[is_new        ? LINE_NEW_RUNS
                                  : is_repeated ? LINE_REPEATED_RUNS
                                                : LINE_RESIZES]);
        return 0;
    }
    if (attempt->life.order != ORDER_RUN)
        return write_ending(orders, attempt, error);
    if ((is_new || is_repeated) && write_run(orders, attempt, payload, !is_new, error) < 0)
        return -1;
    if (awaits_resize(attempt))
        write_resize(orders, attempt);
    return 0;
}

static bool has_room(const struct orders *orders)
{
    return outbox_backlog(orders->outbox) < MOST_BYTES_AHEAD;
}

/* The first that has an attempt in it, or LINE_COUNT. */
static enum line first_line(const struct orders *orders)
{
    enum line line = LINE_ENDINGS;
    while (line < LINE_COUNT && map_size(orders->lines[line]) == 0)
        line++;
    return line;
}

int orders_give(struct orders *orders, const struct attempt *attempt, const char *payload,
                struct error *error)
{
    if (!orders->has_begun)
        return 0;
    enum line line = attempt->row.life.order != ORDER_RUN ? LINE_ENDINGS
                     : payload                            ? LINE_NEW_RUNS
                                                          : LINE_RESIZES;
    if (!orders->is_surveying && first_line(orders) > line && has_room(orders))
        return write_order(orders, &attempt->row, payload, error);
    map_put(orders->lines[line], attempt->row.id, orders);
    return 0;
}

void orders_release(struct orders *orders, const struct attempt_row *attempt)
{
    struct map *line = map_remove(orders->withheld, attempt->id);
    if (line)
        map_put(attempt->life.order == ORDER_RUN ? line : orders->lines[LINE_ENDINGS], attempt->id,
                orders);
}

void orders_inherit(struct orders *orders, const struct attempt_row *attempt)
{
    if (orders->has_begun && attempt_is_owed(attempt))
        map_put(orders->lines[attempt->life.order == ORDER_RUN ? LINE_REPEATED_RUNS : LINE_ENDINGS],
                attempt->id, orders);
}

void orders_abandon(struct orders *orders, const struct attempt_row *attempt)
{
    if (!orders->has_begun || !has_room(orders))
        return;
    json_auto_t *pods = json_object();
    for (size_t index = 0; index < attempt->pods.count; index++)
        if (attempt->pods.items[index].given_up)
            tree_set_string(pods, attempt->pods.items[index].node, attempt->pods.items[index].name);
    outbox_add(orders->outbox, &(struct order){.type = ORDER_TYPE_ABANDON,
                                               .subject = attempt_order_subject(attempt),
                                               .abandoned = pods});
}

static void survey(struct orders *orders)
{
    for (int count = 0; count < STEP_SURVEYED; count++) {
        const struct attempt *attempt =
            attempt_index_next_owed(jobs_attempts(orders->jobs), orders->cluster, orders->surveyed);
        orders->is_surveying = attempt;
        if (!attempt)
            return;
        const char *id = attempt->row.id;
        text_store(orders->surveyed, sizeof orders->surveyed, id);
        bool is_held = map_remove(orders->held, id);
        if (attempt->row.life.order != ORDER_RUN)
            map_put(orders->lines[LINE_ENDINGS], id, orders);
        else if (!is_held)
            map_put(orders->lines[LINE_REPEATED_RUNS], id, orders);
        if (awaits_resize(&attempt->row))
            map_put(orders->lines[LINE_RESIZES], id, orders);
    }
}

void orders_begin(struct orders *orders)
{
    orders->has_begun = true;
    survey(orders);
}

bool orders_have_work(const struct orders *orders)
{
    return orders->is_surveying || (first_line(orders) < LINE_COUNT && has_room(orders));
}

int orders_step(struct orders *orders, struct error *error)
{
    if (orders->is_surveying) {
        survey(orders);
        return 0;
    }
    for (int count = 0; count < STEP_ORDERS && orders_have_work(orders); count++) {
        struct map_cursor cursor = map_begin(orders->lines[first_line(orders)]);
        map_next(&cursor);
        char id[ATTEMPT_ID_SIZE];
        text_store(id, sizeof id, cursor.key);
        const struct attempt *attempt = attempt_index_find_owed(jobs_attempts(orders->jobs), id);
        if (!attempt)
            leave_lines(orders, id);
        else if (write_order(orders, &attempt->row, NULL, error) < 0)
            return -1;
    }
    return 0;
}
