/* Input: an array of steps for a new manager's job core, over a real database. A step is
 *
 *   an object with a kind   which a user creates
 *   "disconnect"            the agent of cluster "a" goes away
 *   any other object        a report from that agent
 *
 * Attempt IDs are random, so in a report a number stands for the attempt at that place among those
 * that the cluster owes. No step may fail the transaction, which other clients share, and what is
 * stored in the end must be fit to start from. */
#include <event2/event.h>
#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "manager/clusters/intake.h"
#include "manager/core/core.h"
#include "tests/fuzz/support.h"

#define CLUSTER "a"

struct world {
    struct event_base *loop;
    struct store *store;
    struct objects *objects;
    struct chores *chores;
    struct core *core;
};

static void require_commit(void *context, const struct error *failure)
{
    (void)context;
    REQUIRE(!failure, failure->message);
}

static void start_core(struct world *world)
{
    struct error error;
    struct jobs_options options = {0};
    world->core =
        core_create(world->loop, world->chores, world->store, world->objects, &options, &error);
    REQUIRE(world->core, error.message);
}

static void settle(struct world *world)
{
    struct error error;
    event_base_loop(world->loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    REQUIRE(store_commit(world->store, &error) == 0, error.message);
}

static void create(struct world *world, json_t *object)
{
    const struct resource *resource =
        resource_by_kind(tree_string(object, "apiVersion"), tree_string(object, "kind"));
    /* A JobKind would outlive this input. */
    if (!resource || text_equal(resource->kind, "JobKind"))
        return;
    struct write_request request = {.verb = WRITE_CREATE,
                                    .resource = resource,
                                    .namespace = resource->namespaced ? "default" : "",
                                    .object = object,
                                    .user = "admin"};
    struct error error;
    SCOPED(findings_release) struct findings findings = {0};
    json_auto_t *stored = objects_write(world->objects, &request, &findings, &error);
    REQUIRE(stored || error.kind != ERROR_INTERNAL, error.message);
}

/* New reference; NULL if there is none. */
static json_t *name_owed_attempt(const struct world *world, int64_t position)
{
    const struct attempt_index *attempts = jobs_attempts(world->core->jobs);
    const struct attempt *attempt = attempt_index_next_owed(attempts, CLUSTER, "");
    for (; attempt && position > 0; position--)
        attempt = attempt_index_next_owed(attempts, CLUSTER, attempt->row.id);
    return attempt ? json_string(attempt->row.id) : NULL;
}

static void report(struct world *world, json_t *message)
{
    for (const char *const *list = TREE_PATH("attempts", "briefs"); *list; list++)
        TREE_EACH_ITEM (attempt, tree_get(message, *list))
            if (json_is_integer(tree_get(attempt, "id")))
                tree_set(attempt, name_owed_attempt(world, tree_integer(attempt, 0, "id")), "id");
    struct intake *intake = intake_create(world->core->clusters, CLUSTER, NULL, message);
    struct error error;
    int more = 1;
    while (more > 0)
        more = intake_step(intake, &error);
    REQUIRE(more == 0, error.message);
    intake_destroy(intake);
}

static void take_step(struct world *world, json_t *step)
{
    if (tree_get(step, "kind")) {
        create(world, step);
    } else if (json_is_object(step)) {
        report(world, step);
    } else if (text_equal(tree_as_string(step), "disconnect")) {
        struct clusters *clusters = world->core->clusters;
        intake_note_disconnection(clusters, clusters_find(clusters, CLUSTER));
    }
    settle(world);
}

static void play(const char *folder, const json_t *steps)
{
    struct error error;
    struct world world = {.loop = memory_require(event_base_new())};
    world.chores = chores_create(world.loop);
    world.store = store_open(world.loop, folder, &error);
    REQUIRE(world.store, error.message);
    store_on_commit(world.store, require_commit, NULL);
    world.objects = objects_create(world.store, &error);
    REQUIRE(world.objects, error.message);
    start_core(&world);
    json_auto_t *cluster = fuzz_constant(
        "{'apiVersion':'ferry.dev/v1','kind':'WorkerCluster','metadata':{'name':'" CLUSTER "'}}");
    take_step(&world, cluster);
    TREE_EACH_ITEM (step, steps)
        take_step(&world, step);

    core_destroy(world.core);
    start_core(&world);
    settle(&world);
    core_destroy(world.core);
    objects_destroy(world.objects);
    store_close(world.store);
    chores_destroy(world.chores);
    event_base_free(world.loop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *steps = fuzz_tree(data, size);
    if (json_array_size(steps) == 0)
        return 0;
    struct error error;
    log_configure("error", NULL, &error);
    const char *parent = getenv("TMPDIR");
    SCOPED_FREE char *folder = text_format("%s/ferry-fuzz-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(folder), folder);
    play(folder, steps);
    REQUIRE(file_remove_tree(folder, &error) == 0, error.message);
    return 0;
}
