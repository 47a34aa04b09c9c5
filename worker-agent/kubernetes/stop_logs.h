/* Kubernetes deletes a pod's log with the pod. So when an attempt's pods are about to go, this
 * opens their logs, and keeps the end of each for the attempt's last report. */
#pragma once

#include "common/kube/kube_client.h"
#include "worker-agent/kubernetes/inventory.h"

/* Shares a bounded number of connections among all attempts. */
struct stop_log_reader;
/* The logs of one attempt. */
struct stop_logs;

struct stop_log_reader *stop_log_reader_create(struct kube_client *client);
/* Destroy its logs first. */
void stop_log_reader_destroy(struct stop_log_reader *reader);

/* `progress` is called when one of the two tests below comes true. */
struct stop_logs *stop_logs_create(struct stop_log_reader *reader, const char *namespace,
                                   void (*progress)(void *context), void *context);
/* Accepts NULL. */
void stop_logs_destroy(struct stop_logs *logs);

enum stop_logs_choice {
    STOP_LOGS_DOOMED, /* the pods that someone deleted while they ran */
    STOP_LOGS_LIVE,
    STOP_LOGS_ALL,
};

/* Opens the logs of the chosen pods, unless it has done so already. */
void stop_logs_open(struct stop_logs *logs, const struct member_list *pods,
                    enum stop_logs_choice choice);
/* True if a pod has been made since the last such call. */
bool stop_logs_see_newcomer(const struct stop_logs *logs, const struct member_list *pods);

/* Each log has been read, has failed, or is being followed, so its pod may go. */
bool stop_logs_are_open(const struct stop_logs *logs);
/* Each has come to its end. */
bool stop_logs_are_read(const struct stop_logs *logs);

/* Gives the report what has been read so far, as its tails. */
void stop_logs_report(const struct stop_logs *logs, struct attempt_report *report);
