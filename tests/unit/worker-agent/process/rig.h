/* Drives a process backend as the agent would, with real supervisors and processes. Jobs are batch
 * Jobs, and can use the scratch folder as $SCRATCH. */
#pragma once

#include "tests/unit/worker-agent/wire.h"
#include "worker-agent/process/process.h"

struct rig {
    struct event_base *loop;
    char *folder;
    char *data_folder;
    struct process_options options;
    struct backend *backend;
    json_t *node_name;
    int node_changes;
    json_t *reports; /* by ID: what the agent would have sent, so a missed notice shows */
    json_t *changed;
};

/* A test program that starts pods is also their supervisor. */
bool rig_is_supervisor(int count, char **arguments);

#define RIG_TEST(function) cmocka_unit_test_setup_teardown(function, rig_set_up, rig_tear_down)
int rig_set_up(void **state);
int rig_tear_down(void **state);

/* Closing and opening again is a restart of the agent. */
void rig_open(struct rig *rig);
void rig_close(struct rig *rig);

/* These return new references, and take over those that they are given. */
json_t *rig_container(const char *name, const char *script);
json_t *rig_job(json_t *container);
/* The pod spec inside a job. */
json_t *rig_spec(json_t *job);

/* Orders. rig_run takes over the job; a NULL one asks for an attempt that was created before. */
void rig_run(struct rig *rig, const char *id, json_t *job);
void rig_stop(struct rig *rig, const char *id);
void rig_remove(struct rig *rig, const char *id);
/* Any order. It takes over `members`, which are those besides the attempt's names. */
void rig_order(struct rig *rig, const char *type, const char *id, json_t *members);

/* One turn of the loop. Fails the test once `deadline`, from rig_deadline(), has passed. */
void rig_turn(struct rig *rig, int64_t deadline, const char *waiting_for);
int64_t rig_deadline(void);
#define RIG_UNTIL(rig, condition)                                                                  \
    for (int64_t deadline = rig_deadline(); !(condition);)                                         \
    rig_turn(rig, deadline, #condition)

/* Borrowed until the next turn. */
const json_t *rig_report(const struct rig *rig, const char *id);
const json_t *rig_pod(const struct rig *rig, const char *id);
const json_t *rig_until_quiet(struct rig *rig, const char *id);

/* Files in the scratch folder. Reading waits for a whole line; the caller frees the text. */
void rig_write(const struct rig *rig, const char *name, const char *text);
char *rig_read(struct rig *rig, const char *name);
pid_t rig_read_pid(struct rig *rig, const char *name);
bool rig_is_alive(pid_t pid);

struct rig_log {
    struct buffer text;
    bool ended;
    bool pausing; /* ask for a pause after each write */
    int writes;
    struct backend_log *source;
};

/* Opens a log of the attempt's first pod. `options` has more members of the order. */
void rig_log_open(struct rig *rig, const char *id, const char *options, struct rig_log *log);
/* Reads on to the end, closes the log, and returns it for the caller to free(). */
char *rig_log_finish(struct rig *rig, struct rig_log *log);
void rig_assert_log(struct rig *rig, const char *id, const char *options, const char *expected);
