#include "tests/simulation/cluster/controller.h"

#include "tests/simulation/world/world.h"

struct controller {
    struct event_base process;
    struct storage *storage;
    int64_t longest_lag;
    void (*reconcile)(struct storage *storage);
    bool is_due;
};

static void run(void *context)
{
    struct controller *controller = context;
    controller->is_due = false;
    controller->reconcile(controller->storage);
}

static void on_change(void *context, const struct storage_change *change)
{
    (void)change;
    struct controller *controller = context;
    if (!controller->is_due)
        world_after(&controller->process,
                    world_between(1, world_chance(80) ? 20 : controller->longest_lag), run,
                    controller);
    controller->is_due = true;
}

struct controller *controller_start(struct storage *storage, int64_t longest_lag,
                                    void (*reconcile)(struct storage *storage))
{
    struct controller *controller = world_allocate(sizeof *controller);
    *controller =
        (struct controller){.storage = storage, .longest_lag = longest_lag, .reconcile = reconcile};
    storage_subscribe(storage, on_change, controller);
    return controller;
}

void controller_stall(struct controller *controller, int64_t duration)
{
    controller->process.frozen_until = world_elapsed() + duration;
}
