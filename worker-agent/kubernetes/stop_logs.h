/* Kubernetes deletes a pod's log with the pod. So before the agent ends an attempt's pods, this
 * opens their logs, and keeps the end of each for the attempt's last report. */
#pragma once

#include "common/kube_client.h"
#include "worker-agent/kubernetes/inventory.h"

/* Shares a bounded number of connections among all attempts. */
struct stop_log_reader;
/* The logs of one attempt. */
struct stop_logs;

struct stop_log_reader *stop_log_reader_create(struct kube_client *client);
/* Destroy its logs first. */
void stop_log_reader_destroy(struct stop_log_reader *reader);

struct stop_logs_request {
    const char *namespace;
    const struct member_list *pods;
    bool live_only; /* the pods that have ended will stay */
    void *context;
    void (*progress)(void *context); /* one of the two tests below has come true */
};

struct stop_logs *stop_logs_begin(struct stop_log_reader *reader,
                                  const struct stop_logs_request *request);
/* Accepts NULL. */
void stop_logs_destroy(struct stop_logs *logs);

/* Each log has been read, has failed, or is being followed, so its pod may go. */
bool stop_logs_are_open(const struct stop_logs *logs);
/* Each has come to its end. */
bool stop_logs_are_read(const struct stop_logs *logs);

/* What has been read so far, as the agent protocol's `tails`. New reference. */
json_t *stop_logs_report(const struct stop_logs *logs);
