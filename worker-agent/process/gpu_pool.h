/* The GPUs that a worker offers, kept up to date, and which of them pods hold. */
#pragma once

#include "common/base/error.h"
#include "common/model/demand.h"
#include "worker-agent/process/gpu_list.h"

struct event_base;
struct gpu_pool;

struct gpu_pool_options {
    struct gpu_selection selection; /* its `visible` must outlive the pool */
    int64_t interval;               /* between two looks; 0 for the usual one */
    void *context;
    /* Called from the loop after each look. */
    void (*looked)(void *context);
};

/* Blocks for the first look. Where nvidia-smi is not installed, a number of GPUs that the selection
 * gives is taken on trust. */
struct gpu_pool *gpu_pool_create(struct event_base *loop, struct gpu_pool_options options);
/* Accepts NULL. */
void gpu_pool_destroy(struct gpu_pool *pool);

/* How many there are of each resource. New reference. */
json_t *gpu_pool_amounts(const struct gpu_pool *pool);
/* Their make as a label value, for the caller to free(), or NULL unless all are alike. */
char *gpu_pool_product(const struct gpu_pool *pool);

/* ERROR_UNAVAILABLE if a pod's requests are for more than there are. */
int gpu_pool_check(const struct gpu_pool *pool, const struct requests *requests,
                   struct error *error);
/* Devices for those requests that are not busy: {"nvidia.com/gpu": ["name"]}. New reference. */
json_t *gpu_pool_choose(const struct gpu_pool *pool, const struct requests *requests,
                        struct error *error);
/* `names` is an array of devices' names or GPUs' indexes, or NULL. */
void gpu_pool_set_busy(struct gpu_pool *pool, const json_t *names, bool busy);

/* Looks at once, and gives no device out until it has. */
void gpu_pool_look_again(struct gpu_pool *pool);
/* True until that look is over. */
bool gpu_pool_is_unsure(const struct gpu_pool *pool);
/* False if it has no nvidia-smi to ask, and so knows nothing of any device. */
bool gpu_pool_looks(const struct gpu_pool *pool);
/* What the last look found wrong with one of these devices, for the caller to free(); or NULL. */
char *gpu_pool_problem(const struct gpu_pool *pool, const json_t *names);
