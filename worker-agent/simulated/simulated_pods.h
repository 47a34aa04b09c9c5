/* The pods of one attempt on a simulated cluster, and what time and their nodes do to them. Every
 * instant is monotonic. */
#pragma once

#include "common/model/placement.h"
#include "common/model/pod_status.h"
#include "worker-agent/simulated/node_faults.h"
#include "worker-agent/simulated/simulated_script.h"

struct simulated_pods;

/* The pods borrow all of it. */
struct simulated_setting {
    const char *job_name;
    const struct simulated_script *script;
    const struct node_faults *faults;
    int64_t node_count;
    int64_t began;
};

struct simulated_pods *simulated_pods_create(struct simulated_setting setting,
                                             const struct placement *placement,
                                             struct error *error);
/* Accepts NULL. */
void simulated_pods_destroy(struct simulated_pods *pods);

/* Each of the next three takes effect at the next advance. */

/* Adds pods where the placement has room for more, or tells those with the highest numbers to end.
 * A failure changes nothing. */
int simulated_pods_resize(struct simulated_pods *pods, const struct placement *placement,
                          int64_t now, struct error *error);
/* Tells every pod to end, and makes no more. */
void simulated_pods_stop(struct simulated_pods *pods, int64_t now);
/* The pods that have been told to end do so by then, unless they are stranded. */
void simulated_pods_hurry(struct simulated_pods *pods, int64_t deadline);
/* For those of these pods that are stranded, it is as if their node had been deleted. */
void simulated_pods_abandon(struct simulated_pods *pods, const json_t *nodes_by_pod);

struct simulated_standing {
    enum job_state state; /* JOB_RUNNING, also once stopped; JOB_SUCCEEDED or JOB_FAILED */
    int64_t ended_at;     /* if it has succeeded or failed */
    bool is_over;         /* no pod will be made */
    bool has_live_pods;
    int64_t wake_at; /* when to advance again if the faults stay as they are, or CLOCK_NEVER */
};

struct simulated_standing simulated_pods_advance(struct simulated_pods *pods, int64_t now);

/* The caller releases these. The second is false if there is no such pod. */
struct pod_list simulated_pods_report(const struct simulated_pods *pods);
bool simulated_pods_report_one(const struct simulated_pods *pods, const char *name,
                               struct pod_status *report);
