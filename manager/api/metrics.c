/* /metrics. Its gauges are read from stored statuses when it is asked for, a few objects at a
 * time. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/api/budget_metrics.h"
#include "manager/api/filter.h"
#include "manager/api/handlers.h"
#include "manager/api/holdup_metrics.h"
#include "manager/api/replicas.h"
#include "manager/api/task.h"
#include "manager/lifecycle/lifecycle.h"
#include "manager/metrics/exposition.h"
#include "manager/metrics/metrics.h"
#include "manager/objects/owner.h"
#include "manager/usage/units.h"
#include "manager/views/start_view.h"

enum {
    MOST_RESOURCES = 32, /* of one cluster, whose nodes may advertise any number */
    MOST_GAUGES = 12     /* of one kind */
};

/* A figure that each object of a kind has. */
struct gauge {
    const char *name;
    const char *help;
    void (*write)(struct buffer *out, const struct gauge *gauge, const char *label,
                  const json_t *object);
    const char *member;
};

static void write_labelled(struct buffer *out, const struct gauge *gauge, const char *label,
                           const json_t *object, double value)
{
    exposition_sample(out, gauge->name, EXPOSITION_LABELS(label, object_name(object)), value);
}

static void write_count(struct buffer *out, const struct gauge *gauge, const char *label,
                        const json_t *object)
{
    write_labelled(out, gauge, label, object,
                   (double)tree_integer(object, 0, "status", gauge->member));
}

static void write_condition(struct buffer *out, const struct gauge *gauge, const char *label,
                            const json_t *object)
{
    const json_t *found =
        tree_find(tree_get(object, "status", "conditions"), "type", gauge->member);
    write_labelled(out, gauge, label, object, text_equal(tree_string(found, "status"), "True"));
}

static void write_cordon(struct buffer *out, const struct gauge *gauge, const char *label,
                         const json_t *object)
{
    write_labelled(out, gauge, label, object,
                   tree_is_true(object, "spec", "unschedulable") ||
                       tree_is_true(object, "spec", "drain"));
}

static void write_room(struct buffer *out, const struct gauge *gauge, const char *label,
                       const json_t *object)
{
    size_t count = 0;
    TREE_EACH_MEMBER (resource, quantity, tree_get(object, "status", gauge->member))
        if (++count <= MOST_RESOURCES || text_equal(resource, "cpu") ||
            text_equal(resource, "memory") || text_equal(resource, "nvidia.com/gpu"))
            exposition_sample(out, gauge->name,
                              EXPOSITION_LABELS(label, object_name(object), "resource", resource),
                              units_whole(resource, quantity));
}

static void write_flavors(struct buffer *out, const struct gauge *gauge, const char *label,
                          const json_t *object, const json_t *flavors)
{
    TREE_EACH_ITEM (flavor, flavors) {
        TREE_EACH_ITEM (entry, tree_get(flavor, "resources")) {
            const char *resource = tree_string(entry, "name");
            exposition_sample(out, gauge->name,
                              EXPOSITION_LABELS(label, object_name(object), "flavor",
                                                tree_string(flavor, "name"), "resource", resource),
                              units_whole(resource, tree_get(entry, gauge->member)));
        }
    }
}

static void write_usage(struct buffer *out, const struct gauge *gauge, const char *label,
                        const json_t *object)
{
    write_flavors(out, gauge, label, object, tree_get(object, "status", "flavorsUsage"));
}

static void write_quota(struct buffer *out, const struct gauge *gauge, const char *label,
                        const json_t *object)
{
    TREE_EACH_ITEM (group, tree_get(object, "spec", "resourceGroups"))
        write_flavors(out, gauge, label, object, tree_get(group, "flavors"));
}

static const struct gauge queue_gauges[] = {
    {"ferry_queue_active", "1 if the ClusterQueue admits jobs.", write_condition, "Active"},
    {"ferry_queue_waiting_jobs", "Jobs that wait to be placed.", write_count, "pendingWorkloads"},
    {"ferry_queue_running_jobs", "Jobs that hold quota.", write_count, "admittedWorkloads"},
    {"ferry_queue_quota", "Nominal quota, in GPUs, cores or bytes.", write_quota, "nominalQuota"},
    {"ferry_queue_usage", "Quota in use, in GPUs, cores or bytes.", write_usage, "total"},
    {"ferry_queue_borrowed", "Usage above the nominal quota.", write_usage, "borrowed"},
    {0},
};

static const struct gauge cluster_gauges[] = {
    {"ferry_cluster_ready", "1 if its agent is connected and sees it.", write_condition, "Ready"},
    {"ferry_cluster_cordoned", "1 if it is cordoned or draining.", write_cordon, NULL},
    {"ferry_cluster_nodes", "Its nodes.", write_count, "nodes"},
    {"ferry_cluster_ready_nodes", "Its nodes that take pods.", write_count, "readyNodes"},
    {"ferry_cluster_jobs", "Attempts and orphans that take room on it.", write_count, "jobs"},
    {"ferry_cluster_orphans", "Mirrors that no attempt accounts for.", write_count, "orphanCount"},
    {"ferry_cluster_broken_gangs", "Jobs that run below their minimum.", write_count, "broken"},
    {"ferry_cluster_ending_attempts", "Attempts that are ending, and still charged.", write_count,
     "ending"},
    {"ferry_cluster_stranded_stops", "Those of them with a pod on a lost node.", write_count,
     "stranded"},
    {"ferry_cluster_allocatable", "Its room, in GPUs, cores or bytes.", write_room, "allocatable"},
    {"ferry_cluster_free", "The part of its room that is not in use.", write_room, "free"},
    {"ferry_cluster_promised", "The part of that which is held for waiting jobs.", write_room,
     "promised"},
    {0},
};

static void write_active(struct buffer *out, const struct gauge *gauge, const char *label,
                         const json_t *object)
{
    write_labelled(out, gauge, label, object,
                   text_equal(tree_string(object, "status", "phase"), "Active"));
}

static const struct gauge reservation_gauges[] = {
    {"ferry_reservation_active", "1 between its start and its end.", write_active, NULL},
    {"ferry_reservation_ready", "1 if it has all that it asks for.", write_condition, "Ready"},
    {"ferry_reservation_nodes", "The nodes that it keeps or closes.", write_count, "nodeCount"},
    {"ferry_reservation_overrunning_jobs", "Running jobs that are expected to run into it.",
     write_count, "overrunningJobs"},
    {0},
};

_Static_assert(COUNT_OF(reservation_gauges) <= MOST_GAUGES + 1 &&
                   COUNT_OF(queue_gauges) <= MOST_GAUGES + 1 &&
                   COUNT_OF(cluster_gauges) <= MOST_GAUGES + 1,
               "a scrape has a buffer for each gauge");

static void declare_queue(const char *name)
{
    metrics_declare(METRIC_WAIT_SECONDS, name, NULL);
    metrics_declare(METRIC_PREEMPTIONS, name, NULL);
    metrics_declare(METRIC_FINISHED_JOBS, name, job_state_name(JOB_SUCCEEDED));
    metrics_declare(METRIC_FINISHED_JOBS, name, job_state_name(JOB_FAILED));
}

static void declare_cluster(const char *name)
{
    metrics_declare(METRIC_START_SECONDS, name, NULL);
    for (enum stop_cause cause = CAUSE_PREEMPTED; cause <= CAUSE_STALLED; cause++) {
        metrics_declare(METRIC_STOPPED_ATTEMPTS, name, lifecycle_cause_name(cause));
        if (lifecycle_is_recovery(cause))
            metrics_declare(METRIC_RECOVERIES, name, lifecycle_cause_name(cause));
    }
    metrics_declare(METRIC_RESIZES, name, "Grown");
    metrics_declare(METRIC_RESIZES, name, "Shrunk");
}

static void add_attempt_counts(struct jobs *jobs, json_t *cluster)
{
    const struct attempt_counts counts =
        attempt_index_count(jobs_attempts(jobs), object_name(cluster));
    tree_set(cluster, json_integer((json_int_t)counts.broken), "status", "broken");
    tree_set(cluster, json_integer((json_int_t)counts.ending), "status", "ending");
    tree_set(cluster, json_integer((json_int_t)counts.stranded), "status", "stranded");
}

static const struct subject {
    const char *kind;
    const char *label;
    const struct gauge *gauges;
    void (*declare)(const char *name); /* may be NULL */
    /* Adds to an object's status the figures that are not stored. May be NULL. */
    void (*complete)(struct jobs *jobs, json_t *object);
} subjects[] = {
    {"ClusterQueue", "queue", queue_gauges, declare_queue, NULL},
    {"WorkerCluster", "cluster", cluster_gauges, declare_cluster, add_attempt_counts},
    {"Reservation", "reservation", reservation_gauges, NULL, NULL},
};

struct scrape {
    struct api *api;
    struct buffer text;
    struct holdup_metrics holdups;
    const struct subject *subject; /* the rest is about this one */
    struct filter filter;
    struct map *names;
    struct buffer samples[MOST_GAUGES]; /* a gauge's must all stand together */
};

static void end_walk(struct scrape *scrape)
{
    filter_release(&scrape->filter);
    map_destroy(TAKE(scrape->names), NULL);
    for (size_t index = 0; index < MOST_GAUGES; index++)
        buffer_release(&scrape->samples[index]);
}

static void add_samples(void *context, const struct objects_row *row, json_t *parsed)
{
    (void)parsed;
    struct scrape *scrape = context;
    const struct subject *subject = scrape->subject;
    json_auto_t *object = tree_parse_stored(row->text, row->length);
    map_put(scrape->names, row->name, scrape);
    if (subject->declare)
        subject->declare(row->name);
    if (object && subject->complete)
        subject->complete(scrape->api->core->jobs, object);
    for (size_t index = 0; object && subject->gauges[index].name; index++) {
        const struct gauge *gauge = &subject->gauges[index];
        gauge->write(&scrape->samples[index], gauge, subject->label, object);
    }
}

/* An object may have been created behind the walk. */
static bool exists(void *context, const char *name)
{
    const struct scrape *scrape = context;
    if (map_get(scrape->names, name))
        return true;
    struct error ignored;
    json_auto_t *object =
        objects_get(scrape->api->objects, scrape->filter.resource, "", name, &ignored);
    return object != NULL;
}

/* Takes one step. It also makes the counters follow the objects, so that those of a deleted one go
 * away. */
static int walk_subject(struct scrape *scrape, struct error *error)
{
    const struct subject *subject = scrape->subject;
    if (!scrape->names) {
        scrape->names = map_create();
        scrape->filter.resource = resource_by_kind(NULL, subject->kind);
    }
    if (filter_walk(&scrape->filter, scrape->api, INT64_MAX, add_samples, scrape, error) < 0)
        return -1;
    if (!scrape->filter.exhausted)
        return 0;
    metrics_retain(subject->label, exists, scrape);
    for (size_t index = 0; subject->gauges[index].name; index++) {
        const struct gauge *gauge = &subject->gauges[index];
        exposition_family(&scrape->text, gauge->name, "gauge", gauge->help);
        buffer_append_text(&scrape->text, buffer_text(&scrape->samples[index]));
    }
    end_walk(scrape);
    scrape->subject++;
    return 0;
}

static void write_single(struct buffer *out, const char *name, const char *type, const char *help,
                         double value)
{
    exposition_family(out, name, type, help);
    exposition_sample(out, name, NULL, value);
}

static double seconds_in(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void write_resident_memory(struct buffer *out)
{
    struct error ignored;
    SCOPED(buffer_release) struct buffer sizes = {0};
    if (file_read("/proc/self/statm", 1024, &sizes, &ignored) < 0)
        return;
    const char *pages = strchr(buffer_text(&sizes), ' ');
    if (pages)
        write_single(out, "process_resident_memory_bytes", "gauge", "The manager's memory.",
                     strtod(pages, NULL) * (double)sysconf(_SC_PAGESIZE));
}

static void write_manager(struct buffer *out, const struct api *api)
{
    exposition_family(out, "ferry_build_info", "gauge", "Always 1, with the manager's version.");
    exposition_sample(out, "ferry_build_info", EXPOSITION_LABELS("version", FERRY_VERSION), 1);
    write_single(out, "ferry_ready", "gauge", "1 if /readyz passes.",
                 !api->attach || attach_is_ready(api->attach));
    struct rusage used;
    if (getrusage(RUSAGE_SELF, &used) == 0)
        write_single(out, "process_cpu_seconds_total", "counter", "The manager's CPU time.",
                     seconds_in(used.ru_utime) + seconds_in(used.ru_stime));
    write_resident_memory(out);
}

static enum task_progress scrape_step(void *state, const struct call *call, struct task_step *step,
                                      struct error *error)
{
    struct scrape *scrape = state;
    if (scrape->subject < subjects + COUNT_OF(subjects))
        return walk_subject(scrape, error) < 0 ? TASK_FAILED : TASK_MORE;
    if (holdup_metrics_step(&scrape->holdups, call->api->core->jobs, &scrape->text))
        return TASK_MORE;
    write_manager(&step->output, call->api);
    replicas_write_metrics(&step->output, call->api);
    node_counts_write_metrics(&step->output, call->api->core);
    budget_metrics_write(&step->output, call->api->core->jobs);
    start_view_write_metrics(call->api->core->jobs, &step->output);
    buffer_append(&step->output, scrape->text.bytes, scrape->text.length);
    metrics_declare(METRIC_COMMIT_SECONDS, NULL, NULL);
    metrics_declare(METRIC_COMMIT_FAILURES, NULL, NULL);
    metrics_write(&step->output);
    return TASK_DONE;
}

static void destroy_scrape(void *state)
{
    struct scrape *scrape = state;
    end_walk(scrape);
    holdup_metrics_release(&scrape->holdups);
    buffer_release(&scrape->text);
    free(scrape);
}

int metrics_serve(const struct call *call, struct error *error)
{
    /* A failed commit does not fail the scrape, which is how that failure comes to be seen. */
    static const struct task_kind kind = {.step = scrape_step,
                                          .destroy = destroy_scrape,
                                          .media_type = "text/plain; version=0.0.4; charset=utf-8",
                                          .ignores_failed_commits = true};
    struct scrape *scrape = memory_allocate(sizeof *scrape);
    *scrape = (struct scrape){.api = call->api, .subject = subjects};
    return task_start(call, &kind, scrape, error);
}
