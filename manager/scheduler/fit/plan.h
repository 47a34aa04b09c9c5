/* One way for a job to start: its flavors, size, cluster and nodes, and who must make way. */
#pragma once

#include "manager/scheduler/charges/admitted.h"
#include "manager/scheduler/nodes/packing.h"

typedef ARRAY(struct scheduler_attempt *) attempt_list;

/* The pods that an elastic attempt is to give up. */
struct cut {
    struct scheduler_attempt *attempt;
    int64_t *pods; /* for each of its pod sets */
    int64_t total;
    bool only_grown; /* it keeps all that it was admitted with */
};

struct plan {
    size_t assignment;
    int64_t size;
    struct capacity *cluster;
    struct packing packing;
    bool borrows;
    int height;    /* see charge_list_height(); like `borrows`, once the victims have gone */
    bool waits;    /* for its victims and cuts, and for what is ending already */
    bool reclaims; /* it takes back growth, as any job may, and leaves promises alone */
    /* Why it may have its victims; see struct candidates. */
    const struct account *owner;
    bool only_lacks_room;
    attempt_list victims;
    ARRAY(struct cut) cuts;
};

void plan_release(struct plan *plan);
/* Releases `to`, and leaves `from` empty. */
void plan_move(struct plan *to, struct plan *from);
/* Sets `borrows` and `height`, for usage as it is now. */
void plan_note_borrowing(struct plan *plan, const charge_list *charges);
