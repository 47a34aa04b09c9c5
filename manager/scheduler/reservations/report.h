/* What users are told of a Reservation. Private to this folder. */
#pragma once

#include "manager/scheduler/reservations/choice.h"

/* Works out its places and its status, which becomes due if it has changed. */
void report_review(const struct choice_grounds *grounds, struct reservation *reservation,
                   int64_t now);
/* Appends findings from that status; see common/model/checkup.h. */
void report_check_up(const struct reservation *reservation, json_t *findings);
