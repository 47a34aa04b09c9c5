/* All the Reservations, and their upkeep. A *review* counts the attempts, chooses nodes and writes
 * statuses. It goes in slices, and no job may be placed while one is under way. */
#pragma once

#include "manager/scheduler/charges/admitted.h"
#include "manager/scheduler/reservations/reservation.h"

struct reservations;

struct reservations *reservations_create(const struct configuration *configuration,
                                         struct admitted *admitted, int64_t *work);
void reservations_destroy(struct reservations *reservations);

/* Those that had yet to end at the last review. Valid until the layout or the time next changes. */
const reservation_list *reservations_current(const struct reservations *reservations);

/* For any object that is set. A new Reservation starts with the nodes in its status. */
void reservations_note_object(struct reservations *reservations, const json_t *object);
/* After a rebuild of the configuration or a change in the fleet's layout, before any other call. */
void reservations_follow_layout(struct reservations *reservations);
/* An attempt has come, moved or begun to stop. */
void reservations_note_attempts(struct reservations *reservations);
/* Call it before an attempt is freed. */
void reservations_forget_attempt(struct reservations *reservations,
                                 struct scheduler_attempt *attempt);

/* Begins a review if one is due, and goes on with it until the work reaches `limit`. True if a job
 * that has been tried might now fare otherwise. */
bool reservations_review(struct reservations *reservations, int64_t now, int64_t limit);
bool reservations_are_reviewed(const struct reservations *reservations);
/* When the next review is due, which may be in the past; or CLOCK_NEVER. */
int64_t reservations_wake_time(const struct reservations *reservations);

/* As scheduler_collect_statuses(). It lowers `*limit` by the calls that it makes. */
bool reservations_collect_statuses(struct reservations *reservations, size_t *limit,
                                   void (*visit)(void *context, const char *kind,
                                                 const char *namespace, const char *name,
                                                 json_t *status),
                                   void *context);
void reservations_check_up(const struct reservations *reservations, json_t *findings);
