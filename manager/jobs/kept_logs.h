/* The tails of logs that are stored with a job, and the pods that they belong to. A failed pod's is
 * fetched by manager/streams. A stopped pod's comes in its attempt's last report. */
#pragma once

#include "manager/jobs/jobs.h"

/* True for a pod that has failed. A container in a crash loop counts, because operators delete its
 * pod when they give up on it. */
bool kept_logs_wants(const struct pod_status *pod);
/* The container whose log is kept of this pod, or would be if it failed. */
const char *kept_logs_container(const struct pod_status *pod);
/* An operator may make a pod again under the same name. False if either is NULL. */
bool kept_logs_same_pod(const struct pod_status *left, const struct pod_status *right);

/* Stores a failed pod's tail, or with NULL that its worker could not give it. */
int kept_logs_save(struct jobs *jobs, int64_t job_id, const struct order_subject *attempt,
                   const struct pod_status *pod, const char *text, struct error *error);

/* Sets `pods` to the attempt's pods as last reported, and after them those that are gone but for
 * their tail. */
int kept_logs_list_pods(struct store *store, const struct attempt_row *attempt,
                        struct pod_list *pods, struct error *error);

/* For this folder. Stores a report's tails. */
int kept_logs_take_report(struct jobs *jobs, const struct attempt_row *attempt,
                          const struct attempt_report *report, struct error *error);
