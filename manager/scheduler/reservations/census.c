#include "manager/scheduler/reservations/census.h"

#include <stdlib.h>

#include "common/base/clock.h"

enum {
    ATTEMPT_WORK = 60
};

static void times_destroy(void *value)
{
    time_list *times = value;
    free(times->items);
    free(times);
}

void census_release(struct census *census)
{
    map_destroy(census->free_times, times_destroy);
    *census = (struct census){0};
}

void census_begin(struct census *census, struct admitted *admitted,
                  const reservation_list *reservations, int64_t *work)
{
    census_release(census);
    *census = (struct census){admitted_newest(admitted), map_create()};
    ARRAY_EACH (each, *reservations) {
        node_set_destroy((*each)->overrun);
        (*each)->overrun = node_set_create(work);
        (*each)->overrunning_jobs = 0;
    }
}

static void note_end(struct census *census, const struct booking *booking, int64_t end)
{
    time_list *times = map_get(census->free_times, capacity_name(booking->cluster));
    if (!times) {
        times = memory_allocate(sizeof(*times));
        map_put(census->free_times, capacity_name(booking->cluster), times);
    }
    ARRAY_EACH (holding, booking->holdings) {
        while (times->count <= holding->slot)
            ARRAY_ADD(*times, 0);
        times->items[holding->slot] = (int64_t)tally_max(times->items[holding->slot], end);
    }
}

/* Of a job whose end nobody knows, that is expected only within the lead time. */
static bool runs_into(const struct reservation *reservation, int64_t end, int64_t now)
{
    struct run_time left = {0};
    if (end != CLOCK_NEVER)
        left = (struct run_time){end - now, RUN_DECLARED};
    return reservation_meets(reservation, now, left);
}

static void count_attempt(struct census *census, struct scheduler_attempt *attempt,
                          const reservation_list *reservations, int64_t now)
{
    const struct admitted_entry *entry = admitted_entry(attempt);
    const struct booking *booking = admitted_booking(attempt);
    /* An attempt that is overdue has still not ended. */
    int64_t end = (int64_t)tally_max(entry->stopping ? now : entry->expected_end, now + 1);
    note_end(census, booking, end);
    ARRAY_EACH (each, *reservations) {
        struct reservation *reservation = *each;
        if (entry->stopping || !runs_into(reservation, end, now) ||
            !node_set_meets_holdings(reservation->nodes, booking->cluster, &booking->holdings) ||
            reservation_names(reservation, entry->queue))
            continue;
        reservation->overrunning_jobs++;
        ARRAY_EACH (holding, booking->holdings)
            node_set_add(reservation->overrun, booking->cluster, holding->slot);
    }
}

bool census_continue(struct census *census, const reservation_list *reservations, int64_t now,
                     int64_t *work, int64_t limit)
{
    for (; census->next && *work < limit; census->next = admitted_older(census->next)) {
        count_attempt(census, census->next, reservations, now);
        *work += ATTEMPT_WORK +
                 (int64_t)(reservations->count + admitted_booking(census->next)->holdings.count);
    }
    return !census->next;
}

void census_forget(struct census *census, struct scheduler_attempt *attempt)
{
    if (census->next == attempt)
        census->next = admitted_older(attempt);
}

const time_list *census_free_times(const struct census *census, const struct capacity *cluster)
{
    static const time_list none;
    const time_list *times = map_get(census->free_times, capacity_name(cluster));
    return times ? times : &none;
}
