/* The steps from a run order to a mirror that may make pods: what must exist before it, the create,
 * and the marking of finished work. */
#pragma once

#include "worker-agent/kubernetes/attempt.h"

/* Takes in the mirror of a run order that may be carried out. */
void attempt_prepare_mirror(struct attempt *attempt, const json_t *mirror);
/* Starts the next request on the way to creating it. */
void attempt_create_mirror(struct attempt *attempt);
/* Until this time a mirror may yet appear: from a create of ours whose answer was lost, or from one
 * that an earlier agent sent just before it died. */
int64_t attempt_creates_resolve_at(const struct attempt *attempt);

/* See resumption.h. */
bool attempt_must_resume(const struct attempt *attempt);
void attempt_resume(struct attempt *attempt);
