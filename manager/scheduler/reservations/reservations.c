#include "manager/scheduler/reservations/reservations.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/reservation.h"
#include "manager/scheduler/reservations/kept_quota.h"
#include "manager/scheduler/reservations/report.h"
#include "manager/scheduler/support/work.h"

/* Attempts come and go all the time. A review that only they call for waits this long after the
 * last, and as long again for each slice of work that that took. */
#define REST CLOCK_SECOND

enum stage {
    STAGE_IDLE,
    STAGE_COUNTING,
    STAGE_CHOOSING,
    STAGE_RECOUNTING, /* after a new choice */
    STAGE_REPORTING
};

struct reservations {
    struct choice_grounds grounds;
    struct admitted *admitted;
    struct map *by_name;
    reservation_list all;
    reservation_list current;
    uint64_t version; /* of the configuration */

    bool is_stale; /* a review is due after the rest */
    int64_t rests_until;
    int64_t due_at; /* and at this time in any case */

    enum stage stage;
    struct census census;
    size_t position; /* in `current` while choosing, and in `all` while reporting */
    int64_t now;     /* as the review began */
    int64_t work_done;
    bool has_chosen;
    bool has_news;
};

struct reservations *reservations_create(const struct configuration *configuration,
                                         struct admitted *admitted, int64_t *work)
{
    struct reservations *self = memory_allocate(sizeof(*self));
    *self = (struct reservations){{configuration, &self->current, work},
                                  admitted,
                                  map_create(),
                                  .rests_until = INT64_MIN,
                                  .due_at = CLOCK_NEVER,
                                  .now = INT64_MIN};
    return self;
}

void reservations_destroy(struct reservations *reservations)
{
    MAP_EACH (struct reservation, reservation, reservations->by_name)
        reservation_destroy(reservation);
    map_destroy(reservations->by_name, NULL);
    census_release(&reservations->census);
    free(reservations->all.items);
    free(reservations->current.items);
    free(reservations);
}

const reservation_list *reservations_current(const struct reservations *reservations)
{
    return &reservations->current;
}

/* Following changes */

void reservations_note_object(struct reservations *reservations, const json_t *object)
{
    if (settings_kind_of(object) != KIND_RESERVATION)
        return;
    const char *name = tree_string(object, "metadata", "name");
    if (!map_get(reservations->by_name, name))
        map_put(reservations->by_name, name,
                reservation_create(name, tree_get(object, "status"), reservations->grounds.work));
    struct reservation *reservation = map_get(reservations->by_name, name);
    reservation->status_is_due = reservation->status != NULL;
}

static int compare_starts(const void *left, const void *right)
{
    const struct reservation *first = *(struct reservation *const *)left;
    const struct reservation *second = *(struct reservation *const *)right;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* True if one has ended since the last call. */
static bool list_current(struct reservations *self)
{
    size_t before = self->current.count;
    self->current.count = 0;
    ARRAY_EACH (each, self->all) {
        struct reservation *reservation = *each;
        if (self->now < reservation->end) {
            ARRAY_ADD(self->current, reservation);
            continue;
        }
        json_object_clear(reservation->chosen);
        node_set_destroy(reservation->nodes);
        reservation->nodes = node_set_create(self->grounds.work);
        reservation->overrunning_jobs = 0;
    }
    return self->current.count < before;
}

static void read_objects(struct reservations *self)
{
    const struct configuration *configuration = self->grounds.configuration;
    self->version = configuration_version(configuration);
    self->all.count = 0;
    MAP_EACH (struct reservation, reservation, self->by_name) {
        const json_t *object = settings_get(configuration_settings(configuration), KIND_RESERVATION,
                                            reservation->name);
        if (!object) {
            reservation_destroy(map_remove(self->by_name, reservation->name));
            continue;
        }
        reservation_read(reservation, object, configuration_date_offset(configuration));
        ARRAY_ADD(self->all, reservation);
    }
    if (self->all.count > 1)
        qsort((void *)self->all.items, self->all.count, sizeof(void *), compare_starts);
    list_current(self);
    census_release(&self->census);
    self->stage = STAGE_IDLE;
    self->due_at = self->all.count ? INT64_MIN : CLOCK_NEVER;
}

void reservations_follow_layout(struct reservations *reservations)
{
    const struct choice_grounds *grounds = &reservations->grounds;
    if (reservations->version != configuration_version(grounds->configuration))
        read_objects(reservations);
    ARRAY_EACH (each, reservations->current) {
        struct reservation *reservation = *each;
        choice_resolve(grounds, reservation);
        reservation->must_check = reservation_is_sized(reservation);
        if (reservation->must_choose)
            reservations->due_at = INT64_MIN;
    }
    reservations_note_attempts(reservations);
}

void reservations_note_attempts(struct reservations *reservations)
{
    reservations->is_stale = reservations->current.count > 0;
}

void reservations_forget_attempt(struct reservations *reservations,
                                 struct scheduler_attempt *attempt)
{
    census_forget(&reservations->census, attempt);
    reservations_note_attempts(reservations);
}

/* Reviewing */

static void begin_census(struct reservations *self, enum stage stage)
{
    census_begin(&self->census, self->admitted, &self->current, self->grounds.work);
    self->stage = stage;
}

static void begin_review(struct reservations *self, int64_t now)
{
    ARRAY_EACH (each, self->current)
        self->has_news |= self->now < (*each)->start && (*each)->start <= now;
    self->now = now;
    self->has_news |= list_current(self);
    self->is_stale = self->has_chosen = false;
    self->due_at = CLOCK_NEVER;
    self->work_done = 0;
    begin_census(self, STAGE_COUNTING);
}

static void end_review(struct reservations *self)
{
    ARRAY_EACH (each, self->current) {
        const struct reservation *reservation = *each;
        const int64_t times[] = {reservation->start - reservation->lead_time + 1,
                                 reservation->start, reservation->end,
                                 choice_end_of_patience(reservation)};
        for (size_t i = 0; i < COUNT_OF(times); i++)
            if (times[i] > self->now && times[i] < self->due_at)
                self->due_at = times[i];
    }
    self->rests_until = self->now + REST * (1 + self->work_done / WORK_SLICE);
    census_release(&self->census);
    self->stage = STAGE_IDLE;
}

static void choose_next(struct reservations *self)
{
    if (self->position < self->current.count) {
        struct reservation *reservation = self->current.items[self->position++];
        if (reservation->must_check && !reservation->must_choose)
            reservation->must_choose = tree_get(reservation->status, "short") ||
                                       choice_has_lost_node(&self->grounds, reservation);
        reservation->must_check = false;
        self->has_chosen |= reservation_is_sized(reservation) &&
                            choice_review(&self->grounds, reservation, &self->census, self->now);
    } else if (self->has_chosen) {
        self->has_news = true;
        begin_census(self, STAGE_RECOUNTING);
    } else {
        self->stage = STAGE_REPORTING;
        self->position = 0;
    }
}

static void report_next(struct reservations *self)
{
    if (self->position == self->all.count) {
        end_review(self);
        return;
    }
    struct reservation *reservation = self->all.items[self->position++];
    if (self->now < reservation->end)
        self->has_news |= kept_quota_review(&self->grounds, reservation);
    else if (text_equal(tree_string(reservation->status, "phase"), "Ended"))
        return;
    report_review(&self->grounds, reservation, self->now);
}

static void take_step(struct reservations *self, int64_t limit)
{
    if (self->stage == STAGE_CHOOSING) {
        choose_next(self);
    } else if (self->stage == STAGE_REPORTING) {
        report_next(self);
    } else if (census_continue(&self->census, &self->current, self->now, self->grounds.work,
                               limit)) {
        self->stage = self->stage == STAGE_COUNTING ? STAGE_CHOOSING : STAGE_REPORTING;
        self->position = 0;
    }
}

bool reservations_review(struct reservations *reservations, int64_t now, int64_t limit)
{
    const int64_t *work = reservations->grounds.work;
    if (reservations->stage == STAGE_IDLE && now >= reservations_wake_time(reservations))
        begin_review(reservations, now);
    while (reservations->stage != STAGE_IDLE && *work < limit) {
        int64_t before = *work;
        take_step(reservations, limit);
        reservations->work_done += *work - before;
    }
    bool tells = reservations->has_news && reservations->stage == STAGE_IDLE;
    reservations->has_news &= !tells;
    return tells;
}

bool reservations_are_reviewed(const struct reservations *reservations)
{
    return reservations->stage == STAGE_IDLE;
}

int64_t reservations_wake_time(const struct reservations *reservations)
{
    return (int64_t)tally_min(reservations->due_at,
                              reservations->is_stale ? reservations->rests_until : CLOCK_NEVER);
}

/* What users see */

bool reservations_collect_statuses(struct reservations *reservations, size_t *limit,
                                   void (*visit)(void *context, const char *kind,
                                                 const char *namespace, const char *name,
                                                 json_t *status),
                                   void *context)
{
    ARRAY_EACH (each, reservations->all) {
        if (!(*each)->status_is_due)
            continue;
        if (*limit == 0)
            return true;
        --*limit;
        (*each)->status_is_due = false;
        json_auto_t *status = json_deep_copy((*each)->status);
        visit(context, RESERVATION_KIND, "", (*each)->name, status);
    }
    return false;
}

void reservations_check_up(const struct reservations *reservations, json_t *findings)
{
    ARRAY_EACH (each, reservations->current)
        report_check_up(*each, findings);
}
