/* Notices that all of an attempt's pods have fallen silent.
 *
 * It reads the timestamp of each running container's last line, eight times in a timeout, and takes
 * any change for output. So it needs no node's clock to be right, and is not misled when a log is
 * rotated. While the container that spoke last goes on speaking, it reads no other. */
#pragma once

#include "common/kube/kube_client.h"
#include "worker-agent/kubernetes/pod_groups.h"

/* Shares a bounded number of connections among all attempts. */
struct stall_reader;
struct stall_watch;

struct stall_reader *stall_reader_create(struct kube_client *client);
/* Destroy its watches first. */
void stall_reader_destroy(struct stall_reader *reader);

/* Pointers are borrowed, and must outlive the watch. */
struct stall_watch_options {
    struct stall_reader *reader;
    const struct pod_groups *groups;
    const char *attempt;
    const char *namespace;
    const struct member_list *pods;
    int64_t timeout;

    void *context;
    /* The result of stall_watch_is_stalled() has changed. */
    void (*changed)(void *context);
};

/* The silence is counted from now at the earliest. */
struct stall_watch *stall_watch_create(const struct stall_watch_options *options);
/* Accepts NULL, as does the next. */
void stall_watch_destroy(struct stall_watch *watch);
bool stall_watch_is_stalled(const struct stall_watch *watch);
