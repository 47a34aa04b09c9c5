#include "worker-agent/process/gpu_pool.h"

#include <ctype.h>
#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"
#include "worker-agent/process/gpu_probe.h"

enum {
    USUAL_INTERVAL_MS = 15000,
    ASSUMED_LIMIT = 1024
};

enum look {
    LOOK_NONE,
    LOOK_RUNNING,
    LOOK_OVERTAKEN, /* it began before the reason to look again */
};

struct gpu_pool {
    struct gpu_pool_options options;
    struct gpu_list known;
    struct gpu_list offered;
    json_t *busy; /* a set of names and indexes */
    struct gpu_probe *probe;
    struct timer *timer;
    enum look look;
    bool is_listed; /* nvidia-smi is installed */
    bool unsure;
    bool warned;
};

static void take_listing(void *context, const char *listing)
{
    struct gpu_pool *pool = context;
    struct gpu_selection selection = pool->options.selection;
    pool->is_listed = listing != NULL;
    gpu_list_update(&pool->known, listing ? listing : "");
    SCOPED(gpu_list_release) struct gpu_list assumed = {0};
    if (!listing && pool->known.count == 0 && selection.most > 0)
        gpu_list_assume(&assumed, selection.visible || selection.most > ASSUMED_LIMIT
                                      ? ASSUMED_LIMIT
                                      : selection.most);
    gpu_list_release(&pool->offered);
    pool->offered = gpu_list_select(assumed.count > 0 ? &assumed : &pool->known, selection);

    bool any = false;
    GPU_LIST_EACH (device, &pool->known)
        any |= device->usable;
    if (listing && !any && !pool->warned)
        log_warning("nvidia-smi shows no usable GPU: %.*s. Will keep asking",
                    (int)strcspn(listing, "\n"), listing);
    pool->warned = listing && !any;
}

static void on_listing(void *context, const char *listing)
{
    struct gpu_pool *pool = context;
    take_listing(pool, listing);
    pool->unsure = pool->look == LOOK_OVERTAKEN;
    pool->look = LOOK_NONE;
    timer_start(pool->timer, pool->unsure ? 0 : pool->options.interval);
    pool->options.looked(pool->options.context);
}

static void on_timer(void *context)
{
    struct gpu_pool *pool = context;
    if (gpu_probe_start(pool->probe))
        pool->look = LOOK_RUNNING;
    else
        timer_start(pool->timer, pool->options.interval);
}

void gpu_pool_look_again(struct gpu_pool *pool)
{
    if (!pool->probe)
        return;
    pool->unsure = true;
    if (pool->look == LOOK_NONE)
        timer_start(pool->timer, 0);
    else
        pool->look = LOOK_OVERTAKEN;
}

bool gpu_pool_is_unsure(const struct gpu_pool *pool)
{
    return pool->unsure;
}

bool gpu_pool_looks(const struct gpu_pool *pool)
{
    return pool->is_listed;
}

char *gpu_pool_problem(const struct gpu_pool *pool, const json_t *names)
{
    TREE_EACH_ITEM (name, names)
        if (pool->is_listed && !gpu_list_has_usable(&pool->known, tree_as_string(name)))
            return text_format("nvidia-smi no longer shows the GPU %s as usable",
                               tree_as_string(name));
    return NULL;
}

struct first_look {
    struct gpu_pool *pool;
    bool done;
};

static void on_first_listing(void *context, const char *listing)
{
    struct first_look *look = context;
    take_listing(look->pool, listing);
    look->done = true;
}

/* On a loop of its own, so that nothing else runs before the backend exists. */
static void look_and_wait(struct gpu_pool *pool)
{
    struct event_base *loop = memory_require(event_base_new());
    struct first_look look = {.pool = pool};
    struct gpu_probe *probe = gpu_probe_create(loop, on_first_listing, &look);
    for (bool started = gpu_probe_start(probe); started && !look.done;)
        event_base_loop(loop, EVLOOP_ONCE);
    gpu_probe_destroy(probe);
    event_base_free(loop);
}

struct gpu_pool *gpu_pool_create(struct event_base *loop, struct gpu_pool_options options)
{
    struct gpu_pool *pool = memory_allocate(sizeof *pool);
    *pool = (struct gpu_pool){.options = options, .busy = json_object()};
    if (options.interval == 0)
        pool->options.interval = USUAL_INTERVAL_MS;
    if (options.selection.most == 0)
        return pool;
    look_and_wait(pool);
    pool->probe = gpu_probe_create(loop, on_listing, pool);
    pool->timer = timer_new(loop, on_timer, pool);
    timer_start(pool->timer, pool->options.interval);
    return pool;
}

void gpu_pool_destroy(struct gpu_pool *pool)
{
    if (!pool)
        return;
    timer_destroy(pool->timer);
    gpu_probe_destroy(pool->probe);
    gpu_list_release(&pool->known);
    gpu_list_release(&pool->offered);
    json_decref(pool->busy);
    free(pool);
}

json_t *gpu_pool_amounts(const struct gpu_pool *pool)
{
    json_t *amounts = json_object();
    GPU_LIST_EACH (device, &pool->offered)
        amounts_set(amounts, device->resource, amounts_get(amounts, device->resource) + 1);
    return amounts;
}

char *gpu_pool_product(const struct gpu_pool *pool)
{
    const struct gpu_device *first = pool->offered.items;
    bool one_profile = true;
    GPU_LIST_EACH (device, &pool->offered) {
        if (!text_equal(device->product, first->product))
            return NULL;
        one_profile &= text_equal(device->profile, first->profile);
    }
    if (!first || !*first->product)
        return NULL;
    SCOPED_FREE char *product = one_profile && *first->profile
                                    ? text_format("%s-MIG-%s", first->product, first->profile)
                                    : text_copy(first->product);
    for (size_t at = 0; product[at]; at++)
        if (!isalnum((unsigned char)product[at]) &&
            (product[at] != '.' || at < strlen(first->product)))
            product[at] = '-';
    return name_fault(NAME_LABEL_VALUE, product) ? NULL : TAKE(product);
}

/* A MIG resource that the pool lacks may be one that --node-resources adds, and is not ours. */
static bool is_assigned(const struct gpu_pool *pool, const char *resource)
{
    GPU_LIST_EACH (device, &pool->known)
        if (*device->profile && text_starts_with(resource, GPU_MIG_RESOURCE))
            return true;
    return text_equal(resource, GPU_RESOURCE);
}

int gpu_pool_check(const struct gpu_pool *pool, const struct requests *requests,
                   struct error *error)
{
    json_auto_t *amounts = gpu_pool_amounts(pool);
    for (size_t index = 0; index < requests->count; index++) {
        const struct resource_amount *wanted = &requests->items[index];
        int64_t offered = amounts_get(amounts, wanted->resource);
        if (is_assigned(pool, wanted->resource) && wanted->amount > offered)
            return error_set(error, ERROR_UNAVAILABLE,
                             "a pod asks for %" PRId64 " of %s, and this worker has %" PRId64,
                             wanted->amount, wanted->resource, offered);
    }
    return 0;
}

static bool is_busy(const struct gpu_pool *pool, const struct gpu_device *device)
{
    SCOPED_FREE char *index = text_format("%" PRId64, device->index);
    return json_object_get(pool->busy, device->name) || json_object_get(pool->busy, device->gpu) ||
           json_object_get(pool->busy, index);
}

json_t *gpu_pool_choose(const struct gpu_pool *pool, const struct requests *requests,
                        struct error *error)
{
    if (gpu_pool_check(pool, requests, error) < 0)
        return NULL;
    json_auto_t *chosen = json_object();
    for (size_t index = 0; index < requests->count; index++) {
        const char *resource = requests->items[index].resource;
        if (!is_assigned(pool, resource))
            continue;
        json_t *names = json_array();
        json_object_set_new(chosen, resource, names);
        size_t count = (size_t)requests->items[index].amount;
        GPU_LIST_EACH (device, &pool->offered)
            if (json_array_size(names) < count && text_equal(device->resource, resource) &&
                !is_busy(pool, device))
                json_array_append_new(names, tree_new_string(device->name));
        if (json_array_size(names) < count || pool->unsure) {
            error_set(error, ERROR_UNAVAILABLE,
                      pool->unsure ? "the GPUs are being checked, since a pod has just failed"
                                   : "other pods still hold the GPUs that it needs");
            return NULL;
        }
    }
    return TAKE(chosen);
}

void gpu_pool_set_busy(struct gpu_pool *pool, const json_t *names, bool busy)
{
    TREE_EACH_ITEM (name, names)
        if (busy)
            json_object_set_new(pool->busy, tree_as_string(name), json_true());
        else
            json_object_del(pool->busy, tree_as_string(name));
}
