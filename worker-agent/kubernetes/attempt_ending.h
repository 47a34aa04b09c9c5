/* The steps that end an attempt's pods one by one: those that its mirror left behind, those whose
 * grace period is too long, and those on nodes that are lost. */
#pragma once

#include "worker-agent/kubernetes/attempt.h"

/* A kubelet keeps to the first grace period that it hears of, and the collector would give each pod
 * its own. So a pod whose own is too long is deleted before its mirror is. Call this before
 * deleting the mirror. True if it has started a request, after which it is to be called again. */
bool attempt_hurry_pods(struct attempt *attempt);

/* For a mirror that is closed. True if it has started a request. */
bool attempt_end_next_pod(struct attempt *attempt);

/* Shortens the grace period of a pod that its operator has deleted. True if it has started a
 * request. */
bool attempt_shorten_next_pod(struct attempt *attempt, const struct ending *ending);

/* Takes in an order to abandon pods. */
void attempt_give_up_pods(struct attempt *attempt, const json_t *nodes_by_pod);
/* Deletes a pod without its kubelet's word, if it has been given up or its node is known to be off.
 * True if it has started a request. */
bool attempt_abandon_next_pod(struct attempt *attempt);
