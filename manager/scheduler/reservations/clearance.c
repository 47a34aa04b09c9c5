#include "manager/scheduler/reservations/clearance.h"

#include <stdlib.h>

#include "common/base/clock.h"

enum {
    RESERVATION_WORK = 20
};

static bool are_equal(const node_set_list *left, const node_set_list *right)
{
    for (size_t i = 0; i < left->count && i < right->count; i++)
        if (left->items[i] != right->items[i])
            return false;
    return left->count == right->count;
}

/* An enclosing search may guard some of it already. */
static void hold_quota(struct clearance *clearance)
{
    charge_list kept = {0};
    ARRAY_EACH (reservation, clearance->in_the_way)
        ARRAY_EACH (charge, (*reservation)->quota)
            charge_list_add(&kept, charge->quota, charge->amount);
    ARRAY_EACH (charge, kept) {
        const struct quota_figures *figures = quota_figures(charge->quota);
        charge_list_add(&clearance->held, charge->quota,
                        tally_min(charge->amount, figures->nominal) - figures->guarded);
    }
    charge_list_guard(&clearance->held, 1);
    free(kept.items);
}

bool clearance_update(struct clearance *clearance, const struct reservations *reservations,
                      const struct intended_run *run, int64_t *work)
{
    struct clearance fresh = {0};
    ARRAY_EACH (each, *reservations_current(reservations)) {
        const struct reservation *reservation = *each;
        /* One that ends during the delay is still in the way of the earlier start. */
        int64_t latest = (int64_t)tally_min((tally)run->starts_at + run->delay,
                                            tally_max(run->starts_at, reservation->start));
        *work += RESERVATION_WORK;
        if (!reservation_meets(reservation, latest, run->run_time))
            continue;
        if (reservation_names(reservation, run->queue)) {
            ARRAY_ADD(fresh.closures.kept, reservation->nodes);
        } else {
            ARRAY_ADD(fresh.closures.closed, reservation->nodes);
            ARRAY_ADD(fresh.in_the_way, reservation);
        }
    }
    bool has_changed = !are_equal(&fresh.closures.closed, &clearance->closures.closed) ||
                       !are_equal(&fresh.closures.kept, &clearance->closures.kept);
    clearance_release(clearance);
    *clearance = fresh;
    hold_quota(clearance);
    return has_changed;
}

void clearance_release(struct clearance *clearance)
{
    charge_list_guard(&clearance->held, -1);
    free(clearance->held.items);
    free((void *)clearance->in_the_way.items);
    free((void *)clearance->closures.closed.items);
    free((void *)clearance->closures.kept.items);
    *clearance = (struct clearance){0};
}

int64_t clearance_next_end(const struct clearance *clearance)
{
    int64_t first = CLOCK_NEVER;
    ARRAY_EACH (reservation, clearance->in_the_way)
        first = (int64_t)tally_min(first, (*reservation)->end);
    return first;
}

int64_t clearance_window(const struct clearance *clearance, int64_t starts_at)
{
    size_t count = clearance->in_the_way.count;
    return count ? (int64_t)tally_max(0, clearance->in_the_way.items[count - 1]->start - starts_at)
                 : 0;
}
