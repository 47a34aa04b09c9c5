/* Looks for a Ferry manager that is attached to the same cluster and is no replica of this one: its
 * Lease is elsewhere, or this one has none. Such a Lease is live if it changes between two looks.
 */
#pragma once

#include "common/base/clock.h"
#include "common/document/tree.h"

#define RIVALS_PATH                                                                                \
    "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3Dferry-manager"
/* Long enough for a holder to renew twice. */
#define RIVALS_SECOND_LOOK (5 * CLOCK_SECOND / 2)

/* Start from zeros. */
struct rivals {
    json_t *renewals; /* by namespace, at the last look */
    char *live;       /* names a rival and its Lease, or is NULL */
    bool is_unsure;   /* a Lease that may be live was seen for the first time */
};

/* Takes the list at RIVALS_PATH. `own_namespace` is NULL for a manager that has no Lease. */
void rivals_look(struct rivals *rivals, const json_t *list, const char *own_namespace);
void rivals_release(struct rivals *rivals);
