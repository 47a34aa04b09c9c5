/* One container of a supervised pod: a process group whose output goes to its log. It runs in the
 * supervisor, whose working directory is the pod's folder. */
#pragma once

#include <sys/types.h>

#include "common/document/tree.h"
#include "worker-agent/process/log_file.h"

struct event;
struct event_base;

enum container_stage {
    CONTAINER_WAITING,  /* for its first start, or a restart */
    CONTAINER_RUNNING,  /* its first process is alive */
    CONTAINER_CLEARING, /* that process has ended, but others may be left */
    CONTAINER_DONE,
};

struct container {
    const json_t *plan;
    const json_t *account; /* NULL to run as the supervisor's user */
    enum container_stage stage;
    pid_t group;     /* also the pid of its first process; 0 if that never began */
    bool terminated; /* it was asked to end */
    int exit_code;
    char ending[512]; /* how it last ended, as a sentence */
    int64_t starts;
    int64_t started_at; /* monotonic, as is `restart_at` */
    int64_t restart_at;
    int64_t back_off;
    struct log_writer *log;
    struct event *output;
};

/* `plan` is one of the containers in `pod_plan`, which is borrowed. */
int container_open(struct container *container, const json_t *pod_plan, const json_t *plan,
                   struct error *error);
void container_close(struct container *container);

/* Leads to CONTAINER_RUNNING, or to CONTAINER_CLEARING if the program cannot be started. Fails,
 * and leaves the container waiting, if the machine lacks the processes, files or memory for it. */
int container_start(struct container *container, struct event_base *loop, struct error *error);
/* Its first process was reaped, with this status from waitpid(). */
void container_reaped(struct container *container, int status);
/* Sends SIGTERM to a running container's first process, once. With `force`, kills its group. */
void container_terminate(struct container *container, bool force);

/* For CONTAINER_CLEARING: kills what is left. True once nothing is, and the log is complete. */
bool container_clear(struct container *container);
