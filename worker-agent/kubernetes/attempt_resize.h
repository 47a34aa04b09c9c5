/* The steps that give a running mirror new counts. The mirror's stamp records the generation in the
 * same edit, so a later agent goes on from there. */
#pragma once

#include "worker-agent/kubernetes/attempt.h"

void attempt_take_resize(struct attempt *attempt, const struct order *order);
/* Call it for each state of the mirror. */
void attempt_observe_size(struct attempt *attempt, const json_t *mirror);
/* True when a shrink needs only a direct list of the pods. The manager frees the share of each pod
 * that a confirming report lacks, and the watch may lag. */
bool attempt_resize_awaits_count(struct attempt *attempt);
/* Takes the next step, if there is one. */
void attempt_resize(struct attempt *attempt);
