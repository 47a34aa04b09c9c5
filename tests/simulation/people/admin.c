#include "tests/simulation/people/admin.h"

#include <string.h>

#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/errand.h"
#include "tests/simulation/people/manifests.h"
#include "tests/unit/support.h"

#define CLUSTERS "/apis/ferry.dev/v1/workerclusters"
#define QUEUES "/apis/kueue.x-k8s.io/v1beta2/clusterqueues"

struct pause {
    struct errand errand;
    struct demand_to_stop *drain;
    bool is_queue;
    bool is_paused;
    bool drains;
    int64_t duration;
};

static json_t *parse_object(void *text)
{
    return tree_parse_stored(text, strlen(text));
}

static bool is_created(void *context, int code, const json_t *body)
{
    (void)context, (void)body;
    return code == 201 || code == 409;
}

void admin_configure(bool requeues)
{
    json_auto_t *list = manifests_configuration(requeues);
    TREE_EACH_ITEM (entry, list) {
        SCOPED_FREE char *text = tree_dump(tree_get(entry, "object"));
        struct errand *errand = world_allocate(sizeof *errand);
        *errand = (struct errand){.method = "POST",
                                  .path = world_format("%s", tree_string(entry, "path")),
                                  .context = world_text(text, strlen(text)),
                                  .prepare = parse_object,
                                  .answered = is_created};
        errand_start(errand, 0);
    }
}

static bool take_token(void *name, int code, const json_t *body)
{
    if (code == 200)
        worker_set_token(plan_find_cluster(name), tree_string(body, "token"));
    return code == 200;
}

void admin_connect_clusters(void)
{
    for (int index = 0; index < PLAN_CLUSTERS; index++) {
        const char *name = plan_clusters[index].name;
        struct errand *errand = world_allocate(sizeof *errand);
        *errand = (struct errand){.method = "POST",
                                  .path = world_format(CLUSTERS "/%s/token", name),
                                  .to_manager = true,
                                  .context = (void *)name,
                                  .answered = take_token};
        errand_start(errand, 0);
    }
}

static json_t *make_patch(void *context)
{
    const struct pause *pause = context;
    bool drains = pause->is_paused && pause->drains;
    json_t *patch = pause->is_queue ? json_pack("{s{ss}}", "spec", "stopPolicy",
                                                drains             ? "HoldAndDrain"
                                                : pause->is_paused ? "Hold"
                                                                   : "None")
                                    : json_pack("{s{sb sb}}", "spec", "drain", drains,
                                                "unschedulable", pause->is_paused);
    tree_set_string(patch, records_edit(pause->drain, drains), "metadata", "annotations",
                    RECORDS_EDIT);
    return patch;
}

static bool on_patched(void *context, int code, const json_t *body)
{
    (void)body;
    struct pause *pause = context;
    if (code == 200 && pause->is_paused) {
        pause->is_paused = false;
        errand_start(&pause->errand, pause->duration);
    }
    return code == 200;
}

static void start_pause(struct pause wanted, int index, int64_t delay)
{
    struct pause *pause = world_allocate(sizeof *pause);
    *pause = wanted;
    pause->drain = pause->is_queue ? &records.queue_drains[index] : &records.clusters[index].drain;
    pause->errand = (struct errand){
        .method = "PATCH",
        .path = pause->is_queue ? world_format(QUEUES "/%s", plan_queues[index].name)
                                : world_format(CLUSTERS "/%s", plan_clusters[index].name),
        .context = pause,
        .prepare = make_patch,
        .answered = on_patched};
    errand_start(&pause->errand, delay);
}

void admin_pause_cluster(int cluster, bool drains, int64_t delay, int64_t duration)
{
    start_pause((struct pause){.is_paused = true, .drains = drains, .duration = duration}, cluster,
                delay);
}

void admin_pause_queue(int queue, bool drains, int64_t delay, int64_t duration)
{
    start_pause(
        (struct pause){.is_queue = true, .is_paused = true, .drains = drains, .duration = duration},
        queue, delay);
}

void admin_open_all(void)
{
    for (int index = 0; index < PLAN_CLUSTERS; index++)
        start_pause((struct pause){0}, index, 0);
    for (int index = 0; index < PLAN_QUEUES; index++)
        start_pause((struct pause){.is_queue = true}, index, 0);
}
