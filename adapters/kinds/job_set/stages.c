#include "adapters/kinds/job_set/stages.h"

#include <sys/param.h>

#include "common/base/text.h"

_Static_assert(POD_SET_LIMIT < 63 && (int)POD_SET_LIMIT < (int)STAGE_LIMIT,
               "a set of pod sets is the bits of one number, and each may begin a stage");

static uint64_t bit(size_t place)
{
    return UINT64_C(1) << place;
}

/* The sets that must have ended before this one begins, given that of each earlier one. A
 * replicated job without replicas counts as ready and complete at once, whatever it waits for
 * itself. */
static uint64_t find_forerunners(const struct pod_sets *sets, size_t place, const uint64_t *known)
{
    uint64_t forerunners = 0;
    TREE_EACH_ITEM (dependency, tree_get(sets->items[place].holder, "dependsOn")) {
        for (size_t earlier = 0; earlier < place; earlier++) {
            const struct pod_set *other = &sets->items[earlier];
            if (!text_equal(other->name, tree_string(dependency, "name")) ||
                pod_sets_read_count(other->holder, "replicas", 1) == 0)
                continue;
            forerunners |= known[earlier];
            if (text_equal(tree_string(dependency, "status"), "Complete"))
                forerunners |= bit(earlier);
        }
    }
    return forerunners;
}

/* Sets begin in the order of how many forerunners they have. Each lasts until the last set has
 * begun that does not wait for it. That is exact unless two chains of stages run side by side, and
 * then it errs towards sharing. */
void stages_assign(struct pod_sets *sets)
{
    uint64_t forerunners[COUNT_OF(sets->items)];
    uint64_t tallies = 0;
    for (size_t place = 0; place < sets->count; place++) {
        forerunners[place] = find_forerunners(sets, place, forerunners);
        tallies |= bit((size_t)__builtin_popcountll(forerunners[place]));
    }
    for (size_t place = 0; place < sets->count; place++) {
        uint64_t smaller = bit((size_t)__builtin_popcountll(forerunners[place])) - 1;
        sets->items[place].stages = (struct stage_span){__builtin_popcountll(tallies & smaller), 0};
    }
    for (size_t place = 0; place < sets->count; place++) {
        struct stage_span *span = &sets->items[place].stages;
        for (size_t other = 0; other < sets->count; other++)
            if (!(forerunners[other] & bit(place)))
                span->last = MAX(span->last, sets->items[other].stages.first);
    }
}
