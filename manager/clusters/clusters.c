/* The records, and what writes of WorkerClusters mean for them. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/clusters/entrance.h"
#include "manager/clusters/liveness.h"
#include "manager/clusters/parts.h"
#include "manager/clusters/sessions.h"
#include "manager/jobs/job_kinds.h"
#include "manager/store/cluster_table.h"
#include "manager/store/token_table.h"

#define WORKER_CLUSTERS "workerclusters.ferry.dev"

struct cluster *clusters_find(const struct clusters *clusters, const char *name)
{
    return map_get(clusters->by_name, name);
}

const struct map *clusters_all(const struct clusters *clusters)
{
    return clusters->by_name;
}

struct cluster *clusters_get(struct clusters *clusters, const char *name)
{
    struct cluster *cluster = clusters_find(clusters, name);
    if (cluster)
        return cluster;
    cluster = memory_allocate(sizeof *cluster);
    *cluster = (struct cluster){.facts = *jobs_cluster(clusters->jobs, name),
                                .silent_since = clock_monotonic(),
                                .sweep = liveness_create_sweep()};
    cluster->facts.name = text_copy(name);
    map_put(clusters->by_name, name, cluster);
    jobs_add_cluster(clusters->jobs, &cluster->facts);
    return cluster;
}

static void free_cluster(void *value)
{
    struct cluster *cluster = value;
    json_decref(cluster->facts.overrides);
    cluster_report_release(&cluster->facts.description);
    free(cluster->facts.name);
    free(cluster->sweep);
    free(cluster);
}

/* `spec` is NULL for a cluster that has no WorkerCluster. Returns whether the overrides changed. */
static bool take_settings(struct clusters *clusters, struct cluster *cluster, const json_t *spec)
{
    struct cluster_facts *facts = &cluster->facts;
    const struct cluster_facts *defaults = jobs_cluster(clusters->jobs, "");
    if (!clock_parse_duration(tree_string(spec, "startTimeout"), &facts->start_timeout))
        facts->start_timeout = defaults->start_timeout;
    if (!clock_parse_duration(tree_string(spec, "finishTimeout"), &facts->finish_timeout))
        facts->finish_timeout = defaults->finish_timeout;
    if (!clock_parse_duration(tree_string(spec, "recoveryTimeout"), &facts->recovery_timeout))
        facts->recovery_timeout = defaults->recovery_timeout;
    if (!clock_parse_duration(tree_string(spec, "maxGracePeriod"), &facts->grace_limit))
        facts->grace_limit = defaults->grace_limit;
    if (tree_equal(tree_get(spec, "overrides"), facts->overrides))
        return false;
    json_decref(facts->overrides);
    facts->overrides = json_deep_copy(tree_get(spec, "overrides"));
    return true;
}

/* Returns 1 if the overrides have changed. */
static int declare(struct clusters *clusters, const json_t *object, struct error *error)
{
    struct cluster *cluster = clusters_get(clusters, object_name(object));
    if (!cluster->declared && !cluster->facts.heard) {
        struct cluster_row row = {0};
        int found =
            cluster_table_find(jobs_store(clusters->jobs), cluster->facts.name, &row, error);
        if (found < 0)
            return -1;
        cluster->connected_before = found;
        cluster->last_heard = row.last_heard;
    }
    cluster->declared = true;
    return take_settings(clusters, cluster, tree_get(object, "spec"));
}

static bool undeclare(struct clusters *clusters, struct cluster *cluster)
{
    cluster->declared = false;
    return take_settings(clusters, cluster, NULL);
}

/* Writes off its attempts, and revokes its tokens. Returns 1 if it had overrides. */
static int forget(struct clusters *clusters, struct cluster *cluster, struct error *error)
{
    struct store *store = jobs_store(clusters->jobs);
    const char *name = cluster->facts.name;
    clusters_disconnect(clusters, name, "it was deleted");
    cluster->facts.heard = cluster->connected_before = cluster->has_been_online = false;
    cluster_report_release(&cluster->facts.description);
    scheduler_sweep_nodes(jobs_scheduler(clusters->jobs), name);
    EACH_LISTENER (listener, clusters, synced)
        listener->synced(listener->context, cluster);
    bool had_overrides = undeclare(clusters, cluster);
    if (liveness_forget(clusters->liveness, cluster, error) < 0 ||
        cluster_table_delete(store, name, error) < 0 ||
        token_table_delete(store, "agent", name, error) < 0)
        return -1;
    return had_overrides;
}

static void add_name(void *names, const char *name, const char *identity)
{
    json_object_set_new(names, name, tree_new_string(identity));
}

/* Forgetting takes away the pin at once, and the attempts by and by. So a pin with no attempts is
 * left by a deletion that no leader saw, and attempts with no pin by one that was cut short. */
int clusters_forget_deleted(struct clusters *clusters, struct error *error)
{
    json_auto_t *pins = json_object();
    if (cluster_table_scan(jobs_store(clusters->jobs), add_name, pins, error) < 0)
        return -1;
    TREE_EACH_MEMBER (name, identity, pins)
        clusters_get(clusters, name);
    MAP_EACH (struct cluster, cluster, clusters->by_name) {
        const char *name = cluster->facts.name;
        bool has_attempts = attempt_index_count(jobs_attempts(clusters->jobs), name).charged > 0;
        bool has_pin = tree_get(pins, name);
        if (!cluster->declared && has_pin != has_attempts && forget(clusters, cluster, error) < 0)
            return -1;
    }
    return 0;
}

static int check_removal(const struct clusters *clusters, const json_t *object, struct error *error)
{
    const char *name = object_name(object);
    size_t jobs = attempt_index_count(jobs_attempts(clusters->jobs), name).charged;
    const struct cluster *cluster = clusters_find(clusters, name);
    if (jobs == 0 || (cluster && liveness_is_forgetting(cluster)) ||
        text_equal(tree_string(object, "metadata", "annotations", ANNOTATION_FORGET), "true"))
        return 0;
    return error_set(
        error, ERROR_CONFLICT,
        "cluster %s still has %zu job%s; run `ferry cluster drain %s` first, or `ferry "
        "cluster forget %s` if it is gone for good",
        name, jobs, jobs == 1 ? "" : "s", name, name);
}

static int check(void *context, struct write *write, struct error *error)
{
    const struct clusters *clusters = context;
    if (!text_equal(write->object.resource->key, WORKER_CLUSTERS) ||
        write->request->verb != WRITE_DELETE)
        return 0;
    return check_removal(clusters, write->old, error);
}

static int stored(void *context, struct write *write, struct error *error)
{
    struct clusters *clusters = context;
    const struct object *object = &write->object;
    if (job_kinds_cover(object->resource))
        sessions_send_kinds(clusters->sessions);
    if (!text_equal(object->resource->key, WORKER_CLUSTERS))
        return 0;
    int has_new_overrides =
        write->request->verb == WRITE_DELETE
            ? forget(clusters, clusters_get(clusters, object_name(object->body)), error)
            : declare(clusters, object->body, error);
    return has_new_overrides > 0 ? jobs_follow_overrides(clusters->jobs, error) : has_new_overrides;
}

/* Agents are not told of a JobKind that was undone: their sessions end with its order. */
static int undone(void *context, const struct object *object, bool exists, struct error *error)
{
    struct clusters *clusters = context;
    if (!text_equal(object->resource->key, WORKER_CLUSTERS))
        return 0;
    if (exists)
        return declare(clusters, object->body, error) < 0 ? -1 : 0;
    undeclare(clusters, clusters_get(clusters, object_name(object->body)));
    return 0;
}

static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    (void)error;
    if (change->type == JOB_INHERITED && change->attempt)
        clusters_get(context, change->attempt->row.cluster);
    return 0;
}

static int load(struct clusters *clusters, struct error *error)
{
    json_auto_t *objects =
        objects_list(jobs_objects(clusters->jobs), resource_by_key(WORKER_CLUSTERS), NULL, error);
    if (!objects)
        return -1;
    TREE_EACH_ITEM (object, objects)
        if (declare(clusters, object, error) < 0)
            return -1;
    const struct attempt_index *attempts = jobs_attempts(clusters->jobs);
    for (const struct attempt *attempt = attempt_index_next_owed(attempts, NULL, ""); attempt;
         attempt = attempt_index_next_owed(attempts, NULL, attempt->row.id))
        clusters_get(clusters, attempt->row.cluster);
    return liveness_load(clusters->liveness, error);
}

struct clusters *clusters_create(struct event_base *loop, struct chores *chores, struct jobs *jobs,
                                 struct error *error)
{
    struct clusters *clusters = memory_allocate(sizeof *clusters);
    *clusters = (struct clusters){jobs, .by_name = map_create()};
    clusters->liveness = liveness_create(jobs, clusters->by_name);
    clusters->entrance = entrance_create();
    clusters->sessions = sessions_create(loop, chores, clusters);
    objects_add_hook(jobs_objects(jobs), (struct write_hook){clusters, .check = check,
                                                             .stored = stored, .undone = undone});
    stream_subscribe(jobs_stream(jobs),
                     (struct stream_subscriber){clusters, .record = follow_change});
    if (load(clusters, error) == 0)
        return clusters;
    clusters_destroy(clusters);
    return NULL;
}

void clusters_destroy(struct clusters *clusters)
{
    if (!clusters)
        return;
    objects_remove_hooks(jobs_objects(clusters->jobs), clusters);
    stream_unsubscribe(jobs_stream(clusters->jobs), clusters);
    sessions_destroy(clusters->sessions);
    entrance_destroy(clusters->entrance);
    liveness_destroy(clusters->liveness);
    map_destroy(clusters->by_name, free_cluster);
    free(clusters->listeners);
    free(clusters);
}

void clusters_set_fence(struct clusters *clusters, struct cluster_fence fence)
{
    clusters->fence = fence;
}

void clusters_add_listener(struct clusters *clusters, struct cluster_listener listener)
{
    clusters->listeners =
        memory_resize(clusters->listeners, clusters->listener_count + 1, sizeof listener);
    clusters->listeners[clusters->listener_count++] = listener;
}
