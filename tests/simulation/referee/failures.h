/* Follows what goes wrong with nodes and programs, and what the manager is told of that. It keeps
 * the rules that the infrastructure's failures are healed, and that no work is left undone. */
#pragma once

#include "tests/simulation/referee/records.h"

void failures_watch(int cluster);

/* A report on the attempt has reached the manager, which may act on it. Once it has been
 * acknowledged, the manager has. */
void failures_reported(struct attempt *attempt, const json_t *report, bool is_acknowledged);
/* An admin is asking for the node to be forgotten. */
void failures_note_forgetting(int cluster, int node);
/* The manager shows that the attempt runs, and has not been told to stop. */
void failures_note_running(struct attempt *attempt);

/* As far as the manager knows, it has been below its minimum for the recovery timeout, or
 * for want of a node that has been forgotten. */
bool failures_may_be_broken(const struct attempt *attempt);
/* Its operator may have taken the exit of a pod that was told to end for the job's success. */
bool failures_may_doubt_success(const struct attempt *attempt);
/* Its outcome may be put down to an incident. */
bool failures_may_be_excused(const struct attempt *attempt);
/* None of its programs has written for its job's stall timeout. */
bool failures_has_stalled(const struct attempt *attempt);
/* Its pods on that lost node, or on some, may be taken for dead, by an admin's word or its cluster
 * set's. */
bool failures_may_give_up(const struct attempt *attempt, int node);
bool failures_may_be_abandoned(const struct attempt *attempt);
/* The job may have used up its recoveries or its retries. */
bool failures_may_be_too_many(const struct job *job);

/* The attempt has a new mirror or pod. */
void failures_check_start(const struct attempt *started);
/* Its mirror has just finished. */
void failures_check_outcome(const struct attempt *attempt);
/* The manager shows the job as finished, with this outcome. */
void failures_check_end(const struct job *job, const char *outcome);
