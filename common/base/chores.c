#include "common/base/chores.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"

enum {
    TURN_MILLISECONDS = 4,
    TURN_STEPS = 1024 /* ends a turn where time stands still, as in a simulation */
};

struct owner {
    char *name;
    size_t chore_count;
    TAILQ_HEAD(, chore) awake;
    TAILQ_ENTRY(owner) link; /* while any chore is awake */
};

struct chore {
    struct chores *chores;
    struct owner *owner;
    void (*step)(void *context);
    void *context;
    bool is_awake;
    TAILQ_ENTRY(chore) link;
};

struct chores {
    struct timer *timer;
    struct map *owners; /* by name */
    TAILQ_HEAD(, owner) line;
};

static void put_to_sleep(struct chore *chore)
{
    struct owner *owner = chore->owner;
    chore->is_awake = false;
    TAILQ_REMOVE(&owner->awake, chore, link);
    if (TAILQ_EMPTY(&owner->awake))
        TAILQ_REMOVE(&chore->chores->line, owner, link);
}

static void take_turn(void *context)
{
    struct chores *chores = context;
    int64_t deadline = clock_monotonic() + TURN_MILLISECONDS;
    for (int steps = 0; !TAILQ_EMPTY(&chores->line); steps++) {
        if (steps == TURN_STEPS || (steps > 0 && clock_monotonic() >= deadline)) {
            timer_start(chores->timer, 0);
            return;
        }
        struct owner *owner = TAILQ_FIRST(&chores->line);
        TAILQ_REMOVE(&chores->line, owner, link);
        TAILQ_INSERT_TAIL(&chores->line, owner, link);
        struct chore *chore = TAILQ_FIRST(&owner->awake);
        put_to_sleep(chore);
        chore->step(chore->context);
    }
    timer_stop(chores->timer);
}

struct chores *chores_create(struct event_base *loop)
{
    struct chores *chores = memory_allocate(sizeof *chores);
    chores->timer = timer_new(loop, take_turn, chores);
    chores->owners = map_create();
    TAILQ_INIT(&chores->line);
    return chores;
}

void chores_destroy(struct chores *chores)
{
    if (!chores)
        return;
    timer_destroy(chores->timer);
    map_destroy(chores->owners, NULL);
    free(chores);
}

struct chore *chore_create(struct chores *chores, const char *owner, void (*step)(void *context),
                           void *context)
{
    struct chore *chore = memory_allocate(sizeof *chore);
    *chore = (struct chore){chores, map_get(chores->owners, owner), step, .context = context};
    if (!chore->owner) {
        chore->owner = memory_allocate(sizeof *chore->owner);
        chore->owner->name = text_copy(owner);
        TAILQ_INIT(&chore->owner->awake);
        map_put(chores->owners, owner, chore->owner);
    }
    chore->owner->chore_count++;
    return chore;
}

void chore_destroy(struct chore *chore)
{
    if (!chore)
        return;
    if (chore->is_awake)
        put_to_sleep(chore);
    struct owner *owner = chore->owner;
    if (--owner->chore_count == 0) {
        map_remove(chore->chores->owners, owner->name);
        free(owner->name);
        free(owner);
    }
    free(chore);
}

void chore_wake(struct chore *chore)
{
    if (chore->is_awake)
        return;
    struct chores *chores = chore->chores;
    if (TAILQ_EMPTY(&chores->line))
        timer_start(chores->timer, 0);
    if (TAILQ_EMPTY(&chore->owner->awake))
        TAILQ_INSERT_TAIL(&chores->line, chore->owner, link);
    TAILQ_INSERT_TAIL(&chore->owner->awake, chore, link);
    chore->is_awake = true;
}

bool chore_is_awake(const struct chore *chore)
{
    return chore->is_awake;
}
