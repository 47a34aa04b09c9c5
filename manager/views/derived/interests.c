#include "manager/views/derived/interests.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/timer.h"

#define LINGER (10 * CLOCK_SECOND)
#define ALL_NAMESPACES ""

struct interest {
    struct interests *interests;
    int64_t since;
    size_t holders;
    int64_t lapses_at; /* monotonic; counts once there are no holders */
};

struct interests {
    struct change_log *log;
    struct map *by_namespace[DERIVED_KINDS];
    struct timer *sweep;
    void (*on_none)(void *context);
    void *context;
};

static void sweep(void *context)
{
    struct interests *interests = context;
    int64_t now = clock_monotonic();
    size_t left = 0;
    for (size_t kind = 0; kind < DERIVED_KINDS; kind++) {
        MAP_EACH (struct interest, interest, interests->by_namespace[kind]) {
            if (interest->holders > 0)
                continue;
            if (now >= interest->lapses_at)
                free(map_remove(interests->by_namespace[kind], interest_cursor.key));
            else
                timer_start_within(interests->sweep, CLOCK_SECOND);
        }
        left += map_size(interests->by_namespace[kind]);
    }
    if (left == 0)
        interests->on_none(interests->context);
}

struct interests *interests_create(struct event_base *loop, struct change_log *log,
                                   void (*on_none)(void *context), void *context)
{
    struct interests *interests = memory_allocate(sizeof *interests);
    *interests = (struct interests){.log = log,
                                    .sweep = timer_new(loop, sweep, interests),
                                    .on_none = on_none,
                                    .context = context};
    for (size_t kind = 0; kind < DERIVED_KINDS; kind++)
        interests->by_namespace[kind] = map_create();
    return interests;
}

void interests_destroy(struct interests *interests)
{
    for (size_t kind = 0; kind < DERIVED_KINDS; kind++)
        map_destroy(interests->by_namespace[kind], free);
    timer_destroy(interests->sweep);
    free(interests);
}

struct interest *interests_hold(struct interests *interests, const struct derived_kind *kind,
                                const char *namespace)
{
    struct map *known = interests->by_namespace[kind->number];
    const char *key = namespace ? namespace : ALL_NAMESPACES;
    struct interest *interest = map_get(known, key);
    if (!interest) {
        const struct interest *wider = map_get(known, ALL_NAMESPACES);
        interest = memory_allocate(sizeof *interest);
        interest->interests = interests;
        interest->since = wider ? wider->since : change_log_mark(interests->log);
        map_put(known, key, interest);
    }
    interest->holders++;
    return interest;
}

void interest_drop(struct interest *interest)
{
    interest->holders--;
    interest->lapses_at = clock_monotonic() + LINGER;
    timer_start_within(interest->interests->sweep, LINGER);
}

int64_t interest_since(const struct interest *interest)
{
    return interest->since;
}

bool interests_cover(const struct interests *interests, const struct derived_kind *kind,
                     const char *namespace)
{
    for (size_t number = 0; number < DERIVED_KINDS; number++) {
        const struct map *known = interests->by_namespace[number];
        if ((!kind || kind->number == number) && map_size(known) > 0 &&
            (map_get(known, ALL_NAMESPACES) || map_get(known, namespace)))
            return true;
    }
    return false;
}
