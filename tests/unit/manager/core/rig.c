#include "tests/unit/manager/core/rig.h"

#include <event2/event.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "manager/clusters/intake.h"
#include "manager/store/sql.h"
#include "tests/unit/support.h"

static _Thread_local int64_t database_work;

static int count_instruction(void *context)
{
    (void)context;
    database_work++;
    return 0;
}

static int watch_connection(sqlite3 *database, char **message, const sqlite3_api_routines *routines)
{
    (void)message, (void)routines;
    sqlite3_progress_handler(database, 1, count_instruction, NULL);
    return SQLITE_OK;
}

int64_t rig_database_work(void)
{
    return database_work;
}

static void start(struct rig *rig)
{
    const struct jobs_options options = {.keep_mirrors = CLOCK_HOUR, .attached = rig->is_attached};
    rig->store = store_open(rig->loop, rig->folder, &rig->error);
    assert_succeeds(rig->store ? 0 : -1, &rig->error);
    rig->objects = objects_create(rig->store, &rig->error);
    rig->core =
        core_create(rig->loop, rig->chores, rig->store, rig->objects, &options, &rig->error);
    assert_succeeds(rig->core ? 0 : -1, &rig->error);
}

static void stop(struct rig *rig)
{
    core_destroy(rig->core);
    objects_destroy(rig->objects);
    store_close(rig->store);
}

static struct rig *create(bool is_attached)
{
    struct rig *rig = memory_allocate(sizeof *rig);
    rig->is_attached = is_attached;
    log_configure("error", NULL, &rig->error);
    sqlite3_auto_extension((void (*)(void))watch_connection);
    rig->loop = event_base_new();
    rig->folder = test_folder_create();
    rig->chores = chores_create(rig->loop);
    start(rig);
    const char *const objects[] = {
        "'ferry.dev/v1', 'kind': 'WorkerCluster', 'metadata': {'name': 'a'}",
        "'kueue.x-k8s.io/v1beta2', 'kind': 'ResourceFlavor', 'metadata': {'name': 'f'}",
        ("'kueue.x-k8s.io/v1beta2', 'kind': 'ClusterQueue', 'metadata': {'name': 'q'}, 'spec': "
         "{'namespaceSelector': {}, 'resourceGroups': [{'coveredResources': ['cpu', 'memory'], "
         "'flavors': [{'name': 'f', 'resources': [{'name': 'cpu', 'nominalQuota': 100000}, "
         "{'name': 'memory', 'nominalQuota': '1Pi'}]}]}]}"),
        ("'kueue.x-k8s.io/v1beta2', 'kind': 'LocalQueue', 'metadata': {'name': 'default'}, "
         "'spec': {'clusterQueue': 'q'}")};
    for (size_t index = 0; index < COUNT_OF(objects); index++)
        rig_write(rig, WRITE_CREATE, test_json("{'apiVersion': %s}", objects[index]));
    rig_commit(rig);
    return rig;
}

struct rig *rig_create(void)
{
    return create(false);
}

struct rig *rig_create_attached(void)
{
    return create(true);
}

void rig_destroy(struct rig *rig)
{
    stop(rig);
    chores_destroy(rig->chores);
    event_base_free(rig->loop);
    test_folder_remove(rig->folder);
    free(rig);
}

int rig_set_up(void **state)
{
    *state = rig_create();
    rig_run_until(*state, rig_has_reviews, 0);
    return 0;
}

int rig_tear_down(void **state)
{
    rig_destroy(*state);
    return 0;
}

void rig_restart(struct rig *rig)
{
    stop(rig);
    start(rig);
}

void rig_commit(struct rig *rig)
{
    assert_succeeds(store_commit(rig->store, &rig->error), &rig->error);
}

void rig_fail_commit(struct rig *rig)
{
    error_record(&rig->error, ERROR_UNAVAILABLE, "the disk is full");
    store_abandon(rig->store, &rig->error);
    assert_int_equal(store_commit(rig->store, &rig->error), -1);
}

void rig_run_until(struct rig *rig, bool (*is_done)(struct rig *rig, int64_t argument),
                   int64_t argument)
{
    int64_t deadline = clock_monotonic() + 2 * CLOCK_MINUTE;
    while (!is_done(rig, argument)) {
        assert_true(clock_monotonic() < deadline);
        event_base_loop(rig->loop, EVLOOP_ONCE);
    }
    rig_commit(rig);
}

void rig_write(struct rig *rig, enum write_verb verb, json_t *object)
{
    json_auto_t *owned = object;
    const struct resource *resource = resource_by_kind(NULL, tree_string(object, "kind"));
    json_auto_t *name = json_string(object_name(object));
    const struct write_request request = {.verb = verb,
                                          .resource = resource,
                                          .namespace = resource->namespaced ? "default" : "",
                                          .name = tree_as_string(name),
                                          .object = verb == WRITE_DELETE ? NULL : owned};
    json_auto_t *stored = objects_write(rig->objects, &request, NULL, &rig->error);
    assert_succeeds(stored ? 0 : -1, &rig->error);
}

json_t *rig_get(struct rig *rig, const char *kind, const char *name)
{
    const struct resource *resource = resource_by_kind(NULL, kind);
    return objects_get(rig->objects, resource, resource->namespaced ? "default" : "", name,
                       &rig->error);
}

void rig_submit(struct rig *rig, int first, int count)
{
    for (int number = first; number < first + count; number++)
        rig_write(rig, WRITE_CREATE,
                  test_json("{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'name': "
                            "'job-%d'}, 'spec': {'template': {'spec': {'restartPolicy': 'Never', "
                            "'containers': [{'name': 'main', 'image': 'image', 'resources': "
                            "{'requests': {'memory': '%dKi'}}}]}}}}",
                            number, number + 1));
}

json_t *rig_report(struct rig *rig, json_t *report)
{
    struct intake *intake = intake_create(rig->core->clusters, "a", NULL, report);
    json_decref(report);
    int more = 1;
    while (more > 0)
        more = intake_step(intake, &rig->error);
    assert_succeeds(more, &rig->error);
    json_t *reply = intake_reply(intake);
    intake_destroy(intake);
    return reply;
}

void rig_connect(struct rig *rig, int pods)
{
    json_decref(rig_report(
        rig, test_json("{'synced': true, 'cluster': {'kinds': ['batch/v1/Job'], 'namespaces': "
                       "['*']}, 'nodes': [{'name': 'n', 'ready': true, 'allocatable': {'cpu': "
                       "'100000', 'memory': '1Pi', 'pods': '%d'}}]}",
                       pods)));
}

int64_t rig_query(struct rig *rig, const char *sql)
{
    int64_t result = 0;
    assert_succeeds(sql_read_integer(rig->store, sql, NULL, &result, &rig->error), &rig->error);
    return result;
}

bool rig_has_charged(struct rig *rig, int64_t count)
{
    return (int64_t)attempt_index_count(jobs_attempts(rig->core->jobs), "a").charged == count;
}

bool rig_has_reviews(struct rig *rig, int64_t count)
{
    return rig_query(rig, "SELECT count(*) FROM reviews") == count;
}
