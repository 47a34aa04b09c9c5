/* What pod sets need in their fullest stage, resource by resource. That is what a job is charged.
 *
 * Start from `SCOPED(peak_release) struct peak peak = {0};`. It borrows the names that it is given.
 */
#pragma once

#include "common/model/placement.h"

struct peak_item {
    const char *flavor; /* "" where flavors are not told apart */
    const char *resource;
    int64_t amount; /* the greatest of `by_stage` */
    int64_t by_stage[STAGE_LIMIT];
};

struct peak {
    struct peak_item *items;
    size_t count;
    size_t capacity;
};

void peak_release(struct peak *peak);
/* The pods that the placement is charged for, by flavor. */
void peak_add_placement(struct peak *peak, const struct placement *placement);
void peak_add_demand(struct peak *peak, const struct demand *demand);
/* As a Kubernetes ResourceList, over all flavors. New reference. */
json_t *peak_encode(const struct peak *peak);
/* The same for one placement. */
json_t *peak_encode_placement(const struct placement *placement);
