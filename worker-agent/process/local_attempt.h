/* One attempt on this machine. It asks the adapter what the job's operator would do, and does that
 * with pods. Each decision is on disk before it is acted on or reported. */
#pragma once

#include "worker-agent/process/data_folder.h"
#include "worker-agent/process/local_pod.h"

struct local_attempt;

/* What all attempts share. */
struct local_attempt_host {
    struct event_base *loop;
    struct data_folder folder;
    struct machine machine;
    void *context;
    /* Called only from the loop. */
    void (*changed)(void *context, const char *id);
};

/* For an order about an attempt that is not on disk. With `create`, that is an order to run it,
 * which may be refused; otherwise the attempt is absent. */
struct local_attempt *local_attempt_create(struct local_attempt_host *host,
                                           const struct order *order, bool create);

/* Picks up an attempt from its folder. `*loaded` is NULL if a crash cut its creation short. */
int local_attempt_load(struct local_attempt_host *host, const char *id,
                       struct local_attempt **loaded, struct error *error);

/* Leaves its pods running. Takes a `struct local_attempt *`. */
void local_attempt_close(void *value);

enum local_attempt_ending {
    LOCAL_ATTEMPT_STOP_UNLESS_SUCCEEDED,
    LOCAL_ATTEMPT_STOP,
    LOCAL_ATTEMPT_REMOVE,
};

/* The orders `stop` and `remove`. */
void local_attempt_stop(struct local_attempt *attempt, enum local_attempt_ending ending);
/* Takes in what one of those orders says of its pods' grace period. */
void local_attempt_limit_grace(struct local_attempt *attempt, const struct order *order);
void local_attempt_resize(struct local_attempt *attempt, const struct order *order);

bool local_attempt_is_quiet(const struct local_attempt *attempt);
/* The caller releases it. */
struct attempt_report local_attempt_report(const struct local_attempt *attempt, bool with_origin);

/* The key of the pod that now has this name, or NULL. A later pod of that name has another key. */
const char *local_attempt_pod_key(const struct local_attempt *attempt, const char *name);
/* NULL once the pod has been removed. */
const struct local_pod *local_attempt_pod(const struct local_attempt *attempt, const char *key);
