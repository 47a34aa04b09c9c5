#include "worker-agent/kubernetes/attempts.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "worker-agent/backend/order.h"
#include "worker-agent/kubernetes/attempt_calls.h"
#include "worker-agent/kubernetes/attempt_start.h"

enum {
    /* A pod's success reaches the mirror's status through the operator, which takes a moment. */
    SUCCESS_PATIENCE_MS = 3000,
    /* No order will come to forget an attempt that no order named, so it goes after this long. */
    UNORDERED_LIFE_MS = 60000,
};

static json_t *make_place(const json_t *type, const json_t *names)
{
    return json_pack("{ss ss ss ss}", "apiVersion", tree_string(type, "apiVersion"), "kind",
                     tree_string(type, "kind"), "namespace", tree_string(names, "namespace"),
                     "name", tree_string(names, "name"));
}

static bool is_at(const struct attempt *attempt, const json_t *type, const json_t *names)
{
    return text_equal(tree_string(attempt->origin, "apiVersion"),
                      tree_string(type, "apiVersion")) &&
           text_equal(tree_string(attempt->origin, "kind"), tree_string(type, "kind")) &&
           text_equal(attempt->namespace, tree_string(names, "namespace")) &&
           text_equal(attempt->name, tree_string(names, "name"));
}

/* Its kind may have been defined since it was last looked at. */
static struct attempt *find_attempt(const struct attempts *attempts, const char *id)
{
    struct attempt *attempt = map_get(attempts->by_id, id);
    if (attempt && !attempt->adapter)
        attempt->adapter = adapter_of(attempt->origin);
    return attempt;
}

static struct attempt *take_order(struct attempts *attempts, const json_t *order,
                                  enum attempt_goal goal)
{
    const char *id = tree_string(order, "id");
    struct attempt *attempt = find_attempt(attempts, id);
    /* What we found was somebody's copy of the mirror, stamp and all. The order knows better. */
    if (attempt && attempt->goal == GOAL_NONE && !is_at(attempt, order, order))
        attempt_destroy(TAKE(attempt));
    if (!attempt)
        attempt = attempt_create(attempts, id, make_place(order, order));
    if (goal > attempt->goal) {
        attempt->goal = goal;
        attempt->not_before = attempt->backoff = 0;
    }
    if (attempt->mirror != MIRROR_UNKNOWN || attempt->trouble || !attempt->adapter)
        attempt_notify(attempt);
    attempt_wake(attempt);
    return attempt;
}

/* A refusal for the namespace still leads to a read: an agent with other flags may have created the
 * mirror without living to report it. */
static void prepare_manifest(struct attempt *attempt, const json_t *order)
{
    struct error error;
    const json_t *mirror = tree_get(order, "mirror");
    const struct attempts_options *options = &attempt->set->options;
    const json_t *metadata = tree_get(mirror, "metadata");
    attempt->is_new = true;
    if (!attempt->adapter) {
        error_record(attempt_refuse(attempt), ERROR_NOT_FOUND,
                     "the agent does not know the kind %s", tree_string(attempt->origin, "kind"));
        attempt_close(attempt, MIRROR_REFUSED);
    } else if (!tree_contains_string(options->namespaces, "*") &&
               !tree_contains_string(options->namespaces, attempt->namespace)) {
        error_record(attempt_refuse(attempt), ERROR_FORBIDDEN,
                     "the agent may not use the namespace %s; allow it with --namespace",
                     attempt->namespace);
    } else if (!is_at(attempt, mirror, metadata) ||
               !text_equal(tree_string(metadata, "labels", LABEL_ATTEMPT), attempt->id)) {
        error_record(attempt_refuse(attempt), ERROR_INVALID,
                     "the order's mirror lacks its name or its stamp");
    } else if (copier_read(&attempt->copier, order, &error) < 0) {
        *attempt_refuse(attempt) = error;
    } else {
        attempt_prepare_mirror(attempt, mirror);
    }
}

void attempts_run(struct attempts *attempts, const json_t *order)
{
    struct attempt *attempt = take_order(attempts, order, GOAL_RUN);
    order_add_stamp(attempt->origin, tree_get(order, "mirror"));
    resumption_read(&attempt->resumption, tree_get(order, "mirror"));
    if (tree_is_true(order, "created"))
        attempt->existed = true;
    if (!attempt->has_run && tree_integer(order, 0, "startedAt") > 0) {
        attempt->has_run = true;
        attempt->needs_read |= attempt->state == JOB_PLACED; /* a suspension now means more */
    }
    if (attempt->goal == GOAL_RUN && !attempt->existed && !attempt->is_new)
        prepare_manifest(attempt, order);
}

static bool has_succeeded_pod(const struct attempt *attempt)
{
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (pod->succeeded)
            return true;
    return false;
}

void attempts_stop(struct attempts *attempts, const json_t *order)
{
    struct attempt *attempt = take_order(attempts, order, GOAL_STOP);
    attempt->spares_success = tree_is_true(order, "unlessSucceeded");
    if (tree_is_true(order, "tailsKept"))
        stop_logs_destroy(TAKE(attempt->logs));
    if (!attempt->stop_after && has_succeeded_pod(attempt))
        attempt->stop_after = clock_monotonic() + SUCCESS_PATIENCE_MS;
}

void attempts_remove(struct attempts *attempts, const json_t *order)
{
    struct attempt *attempt = take_order(attempts, order, GOAL_REMOVE);
    companions_add_claims(&attempt->companions, order);
    stop_logs_destroy(TAKE(attempt->logs));
}

void attempts_forget(struct attempts *attempts, const char *id)
{
    struct attempt *attempt = map_get(attempts->by_id, id);
    if (attempt && attempt->mirror != MIRROR_PRESENT && !attempt_has_live_pods(attempt))
        attempt_destroy(attempt);
}

void attempts_announce(struct attempts *attempts)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        attempt_notify(attempt);
}

json_t *attempts_report(const struct attempts *attempts, const char *id, bool with_origin)
{
    const struct attempt *attempt = map_get(attempts->by_id, id);
    return attempt ? attempt_report(attempt, with_origin) : NULL;
}

static bool is_within(const struct attempt *attempt, struct mirror_scope scope)
{
    return attempt->adapter == scope.adapter &&
           (!scope.namespace || text_equal(attempt->namespace, scope.namespace));
}

static void read_again(struct attempt *attempt)
{
    if (attempt->mirror != MIRROR_PRESENT)
        return;
    attempt->needs_read = true;
    attempt_wake(attempt);
}

void attempts_begin_list(struct attempts *attempts, struct mirror_scope scope)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        if (is_within(attempt, scope))
            attempt->listed = false;
}

void attempts_end_list(struct attempts *attempts, struct mirror_scope scope)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        if (is_within(attempt, scope) && !attempt->listed)
            read_again(attempt);
}

void attempts_mirror_seen(struct attempts *attempts, const json_t *mirror)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    const char *id = tree_string(metadata, "labels", LABEL_ATTEMPT);
    struct attempt *attempt = find_attempt(attempts, id);
    if (!*id || !(attempt ? attempt->adapter : adapter_of(mirror)))
        return;
    /* A mirror has no owner, but its children may be jobs too and inherit the stamp. */
    if (!attempt && json_array_size(tree_get(metadata, "ownerReferences")) == 0)
        attempt = attempt_create(attempts, id, make_place(mirror, metadata));
    if (attempt && is_at(attempt, mirror, metadata))
        attempt_observe(attempt, mirror);
}

/* It was deleted, or only lost its stamp. A read tells which. */
void attempts_mirror_left(struct attempts *attempts, const json_t *mirror)
{
    const json_t *metadata = tree_get(mirror, "metadata");
    struct attempt *attempt =
        map_get(attempts->by_id, tree_string(metadata, "labels", LABEL_ATTEMPT));
    if (attempt && is_at(attempt, mirror, metadata))
        read_again(attempt);
}

void attempts_pods_changed(struct attempts *attempts, const char *id)
{
    struct attempt *attempt = map_get(attempts->by_id, id);
    attempt_follow_doomed_pods(attempt);
    attempt_notify(attempt);
    attempt_wake(attempt);
}

void attempts_poll(struct attempts *attempts,
                   bool (*is_watched)(void *context, struct mirror_scope place), void *context)
{
    int64_t now = clock_monotonic();
    MAP_EACH (struct attempt, attempt, attempts->by_id) {
        struct mirror_scope place = {attempt->adapter, attempt->namespace};
        bool settled = attempt->stamped && job_state_is_finished(attempt->state) &&
                       attempt->goal != GOAL_REMOVE;
        if (attempt->goal == GOAL_NONE && attempt->mirror == MIRROR_ABSENT && attempt->verified &&
            now - attempt->read_at > UNORDERED_LIFE_MS)
            attempt_destroy(attempt);
        else if (!settled && (!attempt->stamped || !is_watched(context, place)))
            read_again(attempt);
    }
}

void attempts_set_paused(struct attempts *attempts, bool paused)
{
    attempts->paused = paused;
    timer_start_within(attempts->timer, 0);
}

json_t *attempts_copies_in_use(const struct attempts *attempts)
{
    json_t *used = json_object();
    MAP_EACH (struct attempt, attempt, attempts->by_id) {
        const char *text = tree_string(attempt->origin, "placement");
        if ((attempt->closed_at && !attempt_has_live_pods(attempt)) || !strstr(text, "\"copies\""))
            continue;
        json_auto_t *placement = json_loads(text, 0, NULL);
        TREE_EACH_ITEM (copy, tree_get(placement, "copies"))
            tree_set(used, json_true(), tree_string(copy, "kind"), attempt->namespace,
                     tree_string(copy, "name"));
    }
    return used;
}

const struct member *attempts_find_pod(const struct attempts *attempts, const char *id,
                                       const char *name, const char **namespace)
{
    const struct attempt *attempt = map_get(attempts->by_id, id);
    if (!attempt)
        return NULL;
    *namespace = attempt->namespace;
    const struct member *pod;
    TAILQ_FOREACH (pod, attempt->pods, link)
        if (text_equal(pod->name, name))
            break;
    return pod;
}

struct attempts *attempts_create(const struct attempts_options *options)
{
    struct attempts *attempts = memory_allocate(sizeof *attempts);
    attempts->options = *options;
    attempts->by_id = map_create();
    attempts->started = clock_monotonic();
    TAILQ_INIT(&attempts->queue);
    attempts->timer = timer_new(kube_client_loop(options->client), attempt_take_steps, attempts);
    attempts->log_reader = stop_log_reader_create(options->client);
    attempts->unhurried = json_object();
    attempts->unhurried_timer =
        timer_new(kube_client_loop(options->client), attempt_notify_unhurried, attempts);
    return attempts;
}

void attempts_destroy(struct attempts *attempts)
{
    MAP_EACH (struct attempt, attempt, attempts->by_id)
        attempt_destroy(attempt);
    map_destroy(attempts->by_id, NULL);
    stop_log_reader_destroy(attempts->log_reader);
    timer_destroy(attempts->timer);
    timer_destroy(attempts->unhurried_timer);
    json_decref(attempts->unhurried);
    free(attempts);
}
