#include "tests/simulation/model_cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/kube/kubeconfig.h"
#include "tests/simulation/referee.h"
#include "tests/unit/support.h"
#include "worker-agent/agent.h"
#include "worker-agent/backend/backend.h"
#include "worker-agent/backend/description.h"
#include "worker-agent/backend/order.h"

#define NODE "node-0"

/* With neither a mirror nor a pod, it is only the agent's memory of an order. */
struct attempt {
    struct model_cluster *cluster;
    const char *id;
    struct job *job;
    json_t *origin;
    const char *pod_set;
    const char *state;
    bool has_mirror;
    bool has_pod;
    bool finished;
    bool ending; /* its pod is within its grace period */
};

struct model_cluster {
    struct backend backend;
    const char *name;
    char *credential;
    struct event_base process;
    struct agent *agent;
    struct map *attempts;
};

static struct model_cluster *cluster_of(struct backend *backend)
{
    return (struct model_cluster *)backend;
}

static void notify(const struct attempt *attempt)
{
    const struct backend_listener *listener = &attempt->cluster->backend.listener;
    if (listener->attempt_changed)
        listener->attempt_changed(listener->context, attempt->id);
}

static void drop_pod(void *context)
{
    struct attempt *attempt = context;
    attempt->has_pod = false;
    referee_gone(attempt->job);
    notify(attempt);
}

static void end_pod(struct attempt *attempt)
{
    if (!attempt->has_pod || attempt->ending)
        return;
    attempt->ending = true;
    world_after(NULL, world_between(1, world_chance(50) ? 50 : 5 * CLOCK_SECOND), drop_pod,
                attempt);
}

/* As with a job of several ranks, a pod may outlive the outcome, until it is told to stop. */
static void finish(void *context)
{
    struct attempt *attempt = context;
    if (attempt->ending)
        return;
    attempt->finished = true;
    attempt->state = attempt->job->fails ? "Failed" : "Succeeded";
    referee_finished(attempt->job);
    if (world_chance(70))
        drop_pod(attempt);
    notify(attempt);
}

static void begin(void *context)
{
    struct attempt *attempt = context;
    if (attempt->ending)
        return;
    attempt->state = "Running";
    world_after(NULL, attempt->job->duration, finish, attempt);
    notify(attempt);
}

static struct attempt *find_or_add(struct model_cluster *cluster, const json_t *order)
{
    const char *id = tree_string(order, "id");
    struct attempt *attempt = map_get(cluster->attempts, id);
    if (!attempt) {
        attempt = world_allocate(sizeof *attempt);
        *attempt = (struct attempt){.cluster = cluster,
                                    .id = world_text(id, strlen(id)),
                                    .job = referee_job(tree_string(order, "name")),
                                    .origin = order_origin(order),
                                    .state = "Placed"};
        map_put(cluster->attempts, id, attempt);
    }
    notify(attempt);
    return attempt;
}

static void run(struct backend *backend, const json_t *order)
{
    bool known = map_get(cluster_of(backend)->attempts, tree_string(order, "id"));
    struct attempt *attempt = find_or_add(cluster_of(backend), order);
    if (known || tree_is_true(order, "created"))
        return;
    const char *set =
        tree_string(json_array_get(tree_get(order, "placement", "podSets"), 0), "name");
    attempt->pod_set = world_text(set, strlen(set));
    attempt->has_mirror = attempt->has_pod = true;
    referee_started(attempt->job, attempt->id);
    world_after(NULL, world_between(0, 300), begin, attempt);
}

static struct attempt *stop_attempt(struct backend *backend, const json_t *order)
{
    struct attempt *attempt = find_or_add(cluster_of(backend), order);
    if (attempt->has_mirror && !attempt->finished) {
        attempt->has_mirror = false;
        referee_stopping(attempt->job);
    }
    end_pod(attempt);
    return attempt;
}

static void stop(struct backend *backend, const json_t *order)
{
    stop_attempt(backend, order);
}

static void remove_mirror(struct backend *backend, const json_t *order)
{
    stop_attempt(backend, order)->has_mirror = false;
}

static void release_attempt(void *context)
{
    struct attempt *attempt = context;
    json_decref(TAKE(attempt->origin));
}

static void forget(struct backend *backend, const char *id)
{
    struct attempt *attempt = map_remove(cluster_of(backend)->attempts, id);
    if (!attempt)
        return;
    referee_require(!attempt->has_mirror && !attempt->has_pod, "the agent forgot a live attempt",
                    id);
    release_attempt(attempt);
}

static json_t *report_attempt(struct backend *backend, const char *id, bool with_origin)
{
    const struct attempt *attempt = map_get(cluster_of(backend)->attempts, id);
    if (!attempt)
        return NULL;
    json_t *report = order_report_gone(id, NULL);
    tree_set_string(report, attempt->has_mirror ? "present" : "absent", "mirror");
    tree_set_string(report, attempt->state, "state");
    tree_set(report, json_boolean(!attempt->has_pod), "quiet");
    if (with_origin)
        tree_set(report, json_incref(attempt->origin), "origin");
    if (attempt->has_pod)
        tree_set(report,
                 test_json("[{'name': '%s-0', 'podSet': '%s', 'node': '" NODE "', 'phase': '%s',"
                           "  'requests': {'cpu': '%d'}}]",
                           attempt->job->name, attempt->pod_set,
                           text_equal(attempt->state, "Placed") ? "Pending" : "Running",
                           attempt->job->cpu),
                 "pods");
    return report;
}

static json_t *report_node(struct backend *backend, const char *name)
{
    (void)backend;
    json_t *node = test_json("{'name': '%s', 'ready': true,"
                             " 'allocatable': {'cpu': '%d', 'pods': '110'}}",
                             name, REFEREE_QUOTA);
    json_object_set(node, "free", tree_get(node, "allocatable"));
    return node;
}

static json_t *describe(struct backend *backend)
{
    (void)backend;
    return description_create("simulated", NULL, "");
}

static const char *identity(struct backend *backend)
{
    return cluster_of(backend)->name;
}

static void announce(struct backend *backend)
{
    backend->listener.node_changed(backend->listener.context, NODE);
    MAP_EACH (struct attempt, attempt, cluster_of(backend)->attempts)
        notify(attempt);
}

static void detach(struct backend *backend)
{
    backend->listener = (struct backend_listener){0};
}

static const struct backend_operations operations = {.identity = identity,
                                                     .announce = announce,
                                                     .describe = describe,
                                                     .node = report_node,
                                                     .attempt = report_attempt,
                                                     .run = run,
                                                     .stop = stop,
                                                     .remove = remove_mirror,
                                                     .forget = forget,
                                                     .destroy = detach};

static void start_agent(void *context)
{
    struct model_cluster *cluster = context;
    MAP_EACH (struct attempt, attempt, cluster->attempts)
        if (!attempt->has_mirror && !attempt->has_pod)
            release_attempt(map_remove(cluster->attempts, attempt->id));
    struct error error;
    cluster->agent = agent_start(&cluster->process, cluster->credential, &cluster->backend, &error);
    if (!cluster->agent)
        fail_msg("%s", error.message);
}

struct model_cluster *model_cluster_create(const char *name)
{
    struct model_cluster *cluster = world_allocate(sizeof *cluster);
    *cluster = (struct model_cluster){.backend.operations = &operations,
                                      .name = name,
                                      .credential = text_format("%s.kubeconfig", name),
                                      .attempts = map_create()};
    SCOPED_FREE char *text = kubeconfig_render("ferry", "https://127.0.0.1:1", NULL, name, name);
    FILE *file = fopen(cluster->credential, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
    start_agent(cluster);
    return cluster;
}

void model_cluster_destroy(struct model_cluster *cluster)
{
    agent_stop(cluster->agent);
    map_destroy(cluster->attempts, release_attempt);
    free(cluster->credential);
}

struct event_base *model_cluster_agent(struct model_cluster *cluster)
{
    return &cluster->process;
}

void model_cluster_crash_agent(struct model_cluster *cluster, int64_t downtime)
{
    if (!cluster->agent)
        return;
    agent_stop(TAKE(cluster->agent));
    world_after(NULL, downtime, start_agent, cluster);
}

bool model_cluster_lose_mirror(struct model_cluster *cluster)
{
    MAP_EACH (struct attempt, attempt, cluster->attempts) {
        if (!attempt->has_mirror || attempt->finished || !attempt->job->shown_running)
            continue;
        world_note("someone deletes the mirror of %s", attempt->job->name);
        attempt->has_mirror = false;
        end_pod(attempt);
        notify(attempt);
        return true;
    }
    return false;
}

bool model_cluster_is_empty(const struct model_cluster *cluster)
{
    return map_size(cluster->attempts) == 0;
}
