/* What has been decided about an attempt on this machine. attempt_record.h keeps it on disk. */
#pragma once

#include "common/base/map.h"
#include "common/document/tree.h"
#include "common/model/job_state.h"
#include "common/model/placement.h"
#include "worker-agent/backend/ending.h"
#include "worker-agent/process/attempt_age.h"

/* What a resize order asks for. It is {0} for an attempt that has had none. */
struct attempt_size {
    struct placement placement;
    struct ending ending; /* of the pods that there are too many of */
};

/* It owns all that it points to. */
struct attempt_progress {
    json_t *status; /* the mirror's, or NULL */
    enum job_state state;
    char *reason;
    char *message;
    bool end_pods; /* the operator wants them ended */
    /* Each pod's name by its key, which is the name of its folder. A folder that is not listed has
     * never been launched, or has been removed. */
    struct map *pods;
    int64_t pods_made;
    struct attempt_size size;
    struct map *leaving; /* a set: the keys of the pods that a shrink ends */
    struct attempt_start start;
    bool stopping;
    bool removing;
    bool
        doubted; /* the folder was copied, restored or rebuilt, so more may have run than it says */
    bool lost;   /* and for that reason the attempt was stopped */
};

/* That of an attempt that has just been created. */
struct attempt_progress attempt_progress_create(void);
void attempt_progress_release(struct attempt_progress *progress);
struct attempt_progress attempt_progress_copy(const struct attempt_progress *progress);
bool attempt_progress_equal(const struct attempt_progress *left,
                            const struct attempt_progress *right);
/* The form on disk. The first gives a new reference. */
json_t *attempt_progress_encode(const struct attempt_progress *progress);
struct attempt_progress attempt_progress_decode(const json_t *encoded);

/* Lists the next pod, and returns its key for the caller to free(). */
char *attempt_progress_add_pod(struct attempt_progress *progress, const char *name);
/* Lists a pod whose folder was found. Of two with one name, the later has replaced the earlier. */
void attempt_progress_add_found_pod(struct attempt_progress *progress, const char *key,
                                    const char *name);
void attempt_progress_remove_pod(struct attempt_progress *progress, const char *key);
void attempt_progress_mark_leaving(struct attempt_progress *progress, const char *key);
/* Keys count the pods from 1. A name that is no key gives 0. */
int64_t attempt_progress_pod_number(const char *key);
