/* The order in which a shrink would take away the pods that a pod set is charged for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What the set would lose with one more pod. A stranded pod cannot end, so it keeps both. */
struct dismissal {
    const char *node; /* borrowed; NULL for a pod that is not bound, or does not exist */
    bool keeps_room;
    bool keeps_quota;
};

/* One item for each pod that is charged, starting with those that are leaving already. It is empty
 * if the order is not known. */
struct dismissal_order {
    struct dismissal *items;
    size_t count;
};
