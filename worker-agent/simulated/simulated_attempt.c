#include "worker-agent/simulated/simulated_attempt.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "adapters/adapter.h"
#include "adapters/pod_sets.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "common/model/members.h"
#include "worker-agent/backend/order.h"

#define LONGEST_SECONDS 1e9

enum stage {
    STAGE_ABSENT,
    STAGE_REFUSED,
    STAGE_RUNNING,
    STAGE_STOPPED,
    STAGE_SUCCEEDED
};

/* Its pods are numbered from 0. They fill the forecast, and the rest take the nodes in turn. */
struct placed_set {
    char *name;
    int64_t count;
    struct requests requests;
    struct node_share *forecast;
    size_t forecast_count;
};

struct simulated_attempt {
    const struct simulated_host *host;
    char *id;
    struct report_origin origin;
    enum stage stage;
    struct error *refusal;
    struct placed_set *pod_sets;
    size_t pod_set_count;
    int64_t started_at;
    int64_t duration;
    /* The mirror's status at present, and once it has succeeded. Text takes the least room. */
    char *status;
    char *last_status;
    struct timer *timer; /* only while it is to succeed */
};

static void drop_future(struct simulated_attempt *attempt)
{
    timer_destroy(TAKE(attempt->timer));
    free(TAKE(attempt->last_status));
}

void simulated_attempt_stop(struct simulated_attempt *attempt)
{
    if (attempt->stage == STAGE_RUNNING)
        attempt->stage = STAGE_STOPPED;
    drop_future(attempt);
}

void simulated_attempt_remove(struct simulated_attempt *attempt)
{
    attempt->stage = STAGE_ABSENT;
    drop_future(attempt);
    for (size_t index = 0; index < attempt->pod_set_count; index++) {
        struct placed_set *set = &attempt->pod_sets[index];
        for (size_t share = 0; share < set->forecast_count; share++)
            free(set->forecast[share].node);
        free(set->forecast);
        requests_release(&set->requests);
        free(set->name);
    }
    free(TAKE(attempt->pod_sets));
    attempt->pod_set_count = 0;
    free(TAKE(attempt->status));
    free(TAKE(attempt->refusal));
}

void simulated_attempt_destroy(void *value)
{
    struct simulated_attempt *attempt = value;
    simulated_attempt_remove(attempt);
    report_origin_release(&attempt->origin);
    free(attempt->id);
    free(attempt);
}

static void succeed(struct simulated_attempt *attempt)
{
    attempt->stage = STAGE_SUCCEEDED;
    free(attempt->status);
    attempt->status = TAKE(attempt->last_status);
    drop_future(attempt);
}

static void on_time_up(void *context)
{
    struct simulated_attempt *attempt = context;
    succeed(attempt);
    const struct backend_listener *listener = attempt->host->listener;
    listener->attempt_changed(listener->context, attempt->id);
}

static int64_t count_pods(const struct pod_set_placement *set)
{
    int64_t forecast = 0;
    for (size_t index = 0; index < set->node_count; index++)
        forecast += set->nodes[index].pods;
    return forecast > set->count ? forecast : set->count;
}

/* Every pod takes memory in a report, so the order's numbers are not taken on trust. */
static int check_size(const struct placement *placement, struct error *error)
{
    int64_t total = 0;
    for (size_t index = 0; index < placement->pod_set_count && total <= POD_LIMIT; index++)
        total += count_pods(&placement->pod_sets[index]);
    return total <= POD_LIMIT
               ? 0
               : error_field(error, "placement", "must have 0 to %d pods", POD_LIMIT);
}

static void keep_pod_sets(struct simulated_attempt *attempt, const struct placement *placement)
{
    attempt->pod_set_count = placement->pod_set_count;
    attempt->pod_sets = member_allocate_items(attempt->pod_set_count, sizeof *attempt->pod_sets);
    for (size_t index = 0; index < attempt->pod_set_count; index++) {
        const struct pod_set_placement *placed = &placement->pod_sets[index];
        struct node_share *forecast = member_allocate_items(placed->node_count, sizeof *forecast);
        for (size_t share = 0; share < placed->node_count; share++)
            forecast[share] = (struct node_share){text_copy(placed->nodes[share].node),
                                                  placed->nodes[share].pods};
        attempt->pod_sets[index] = (struct placed_set){.name = text_copy(placed->name),
                                                       .count = count_pods(placed),
                                                       .requests = requests_copy(&placed->requests),
                                                       .forecast = forecast,
                                                       .forecast_count = placed->node_count};
    }
}

static int read_duration(const json_t *mirror, int64_t *duration, struct error *error)
{
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_SIMULATED_SECONDS);
    char *end;
    double seconds = strtod(text, &end);
    if (*end != '\0' || !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return error_field(error, "metadata.annotations[" ANNOTATION_SIMULATED_SECONDS "]",
                           "\"%s\" is not a number of seconds from 0 to %.0f", text,
                           LONGEST_SECONDS);
    *duration = (int64_t)(seconds * 1000);
    return 0;
}

static char *write_status(const struct simulated_attempt *attempt, const json_t *mirror,
                          enum job_state state, int64_t now)
{
    json_auto_t *status =
        adapter_simulate_status(adapter_of(mirror), mirror, state, attempt->started_at, now);
    return tree_dump(status);
}

static int start(struct simulated_attempt *attempt, const struct order *order, struct error *error)
{
    const json_t *mirror = order->run.mirror;
    const struct adapter *adapter = adapter_of(mirror);
    if (!adapter)
        return error_set(error, ERROR_INVALID, "this agent does not know the kind %s",
                         order->subject.kind);
    if (check_size(order->run.placement, error) < 0 ||
        read_duration(mirror, &attempt->duration, error) < 0)
        return -1;
    keep_pod_sets(attempt, order->run.placement);
    int64_t now = clock_now();
    int64_t resumed = order->run.created ? order->run.started_at : 0;
    attempt->started_at = resumed > 0 && resumed < now ? resumed : now;
    attempt->stage = STAGE_RUNNING;
    int64_t end = attempt->started_at + attempt->duration;
    if (adapter_ends(adapter)) {
        attempt->last_status = write_status(attempt, mirror, JOB_SUCCEEDED, end);
        if (end <= now) {
            succeed(attempt);
            return 0;
        }
        attempt->timer = timer_new(attempt->host->loop, on_time_up, attempt);
        timer_start(attempt->timer, end - now);
    }
    attempt->status = write_status(attempt, mirror, JOB_RUNNING, now);
    return 0;
}

struct simulated_attempt *simulated_attempt_create(const struct simulated_host *host,
                                                   const struct order *order, bool starts)
{
    struct simulated_attempt *attempt = memory_allocate(sizeof *attempt);
    attempt->host = host;
    attempt->id = text_copy(order->subject.id);
    attempt->origin = order_origin(order);
    struct error error;
    if (starts && start(attempt, order, &error) < 0) {
        attempt->stage = STAGE_REFUSED;
        attempt->refusal = memory_allocate(sizeof error);
        *attempt->refusal = error;
    }
    return attempt;
}

static char *name_pod(const struct simulated_attempt *attempt, const struct placed_set *set,
                      int64_t number)
{
    return text_format("%s-%s-%" PRId64, attempt->origin.name, set->name, number);
}

/* Takes over `node`. */
static void add_pod(const struct simulated_attempt *attempt, const struct placed_set *set,
                    int64_t number, char *node, struct pod_list *pods)
{
    struct pod_status *pod =
        pod_list_add(pods, (struct pod_status){.name = name_pod(attempt, set, number),
                                               .pod_set = text_copy(set->name)});
    pod->node = node;
    pod_status_add_container(pod, "main", false);
    if (attempt->stage == STAGE_RUNNING) {
        pod->phase = POD_RUNNING;
        pod->requests = requests_copy(&set->requests);
    } else if (attempt->stage == STAGE_SUCCEEDED) {
        pod->phase = POD_SUCCEEDED;
        pod->has_exit_code = true;
    } else {
        pod->phase = POD_FAILED;
        pod->reason = text_copy("Stopped");
        pod->terminating = true;
    }
}

static void add_pods(const struct simulated_attempt *attempt, const struct placed_set *set,
                     struct pod_list *pods)
{
    int64_t number = 0;
    for (size_t share = 0; share < set->forecast_count; share++)
        for (int64_t left = set->forecast[share].pods; left > 0; left--)
            add_pod(attempt, set, number++, text_copy(set->forecast[share].node), pods);
    for (; number < set->count; number++)
        add_pod(attempt, set, number,
                text_format(SIMULATED_NODE_PREFIX "%" PRId64, number % attempt->host->node_count),
                pods);
}

static struct attempt_report report_present(const struct simulated_attempt *attempt)
{
    struct attempt_report report = {
        .id = text_copy(attempt->id),
        .mirror = PRESENCE_PRESENT,
        .state = attempt->stage == STAGE_SUCCEEDED ? JOB_SUCCEEDED : JOB_RUNNING,
        .quiet = attempt->stage != STAGE_RUNNING,
        .status = tree_parse_stored(attempt->status, strlen(attempt->status)),
        .lists_all_pods = true};
    for (size_t index = 0; index < attempt->pod_set_count; index++)
        add_pods(attempt, &attempt->pod_sets[index], &report.pods);
    return report;
}

struct attempt_report simulated_attempt_report(const struct simulated_attempt *attempt,
                                               bool with_origin)
{
    bool is_gone = attempt->stage == STAGE_ABSENT || attempt->stage == STAGE_REFUSED;
    struct attempt_report report =
        is_gone ? order_report_gone(attempt->id, attempt->refusal) : report_present(attempt);
    report.has_origin = with_origin;
    if (with_origin)
        report.origin = report_origin_copy(&attempt->origin);
    return report;
}

bool simulated_attempt_has_pod(const struct simulated_attempt *attempt, const char *name)
{
    const char *dash = strrchr(name, '-');
    int64_t number;
    if (!dash || !text_to_integer(dash + 1, &number))
        return false;
    for (size_t index = 0; index < attempt->pod_set_count; index++) {
        const struct placed_set *set = &attempt->pod_sets[index];
        SCOPED_FREE char *own = name_pod(attempt, set, number);
        if (number < set->count && text_equal(own, name))
            return true;
    }
    return false;
}

struct simulated_course simulated_attempt_course(const struct simulated_attempt *attempt)
{
    bool has_succeeded = attempt->stage == STAGE_SUCCEEDED;
    return (struct simulated_course){
        .is_running = attempt->stage == STAGE_RUNNING,
        .started_at = attempt->started_at,
        .succeeded_at = has_succeeded ? attempt->started_at + attempt->duration : 0};
}
