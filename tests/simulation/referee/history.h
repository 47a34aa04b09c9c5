/* The rule that past attempts outlast a leader, but for those of its last moments. What a standby
 * must have is whatever had been shown some seconds before it was last in undisturbed touch. */
#pragma once

#include "tests/simulation/referee/records.h"

void history_begin(void);
/* The replica may have lost its copy. */
void history_note_loss(int replica);
/* Its copy may fall behind for this long. */
void history_note_hitch(int replica, int64_t duration);
/* It leads from now on, with whatever copy it has. */
void history_note_takeover(int replica);
/* The leader shows these attempts in the job's details. */
void history_shown(const struct job *job, const json_t *attempts);
