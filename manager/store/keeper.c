#include "manager/store/keeper.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/store/connection.h"

struct pending {
    struct store *store;
    struct keeper_wait wait;
    char *pin;
    bool had_keeper;
};

static void pass_to_keeper(void *context, const struct error *failure)
{
    SCOPED_FREE struct pending *pending = context;
    SCOPED_FREE char *pin = pending->pin;
    const struct keeper *keeper = pending->store->keeper;
    struct keeper_wait *wait = &pending->wait;
    wait->pin = pin;
    if (failure || !pending->had_keeper) {
        wait->done(wait->context, failure);
    } else if (keeper) {
        keeper->await(keeper->context, wait);
    } else {
        struct error gone;
        error_record(&gone, ERROR_UNAVAILABLE, "this replica has stopped leading; try again");
        if (wait->undo)
            wait->undo(wait->context);
        wait->done(wait->context, &gone);
    }
}

void keeper_await(struct store *store, const struct keeper_wait *wait)
{
    struct pending *pending = memory_allocate(sizeof *pending);
    *pending = (struct pending){store, *wait, text_copy(wait->pin), store->keeper != NULL};
    store_when_durable(store, pass_to_keeper, pending);
}

void keeper_install(struct store *store, const struct keeper *keeper)
{
    store->keeper = keeper;
}

void keeper_note_change(struct store *store)
{
    if (store->keeper)
        store->keeper->changed(store->keeper->context);
}
