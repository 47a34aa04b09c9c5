/* What the API and the scheduler both know of the Reservation kind. schema/crds has the same
 * figures. */
#pragma once

#define RESERVATION_KIND "Reservation"
#define RESERVATION_DEFAULT_LEAD_TIME "12h"

enum {
    RESERVATION_LIMIT = 100,       /* objects, whether or not they have ended */
    RESERVATION_NODE_LIMIT = 4096, /* that one names, or that are chosen for one */
    RESERVATION_NAME_LIMIT = 64    /* queues, clusters, labels and resources of one, each */
};
