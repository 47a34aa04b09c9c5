/* What an agent says of its cluster. schema/agent-protocol.md says what each member means.
 *
 * A value owns all that it points to, and starts from {0}. A text that is not set is NULL. Each
 * encoder gives a new reference. */
#pragma once

#include "common/model/host_ports.h"
#include "common/model/job_state.h"
#include "common/model/pod_counts.h"
#include "common/model/pod_failure.h"
#include "common/model/worker_warnings.h"

enum {
    REPORT_DIGEST_SIZE = 17
};

enum mirror_presence {
    PRESENCE_UNKNOWN,
    PRESENCE_PRESENT,
    PRESENCE_ABSENT,
    PRESENCE_REFUSED
};

/* The job that a mirror was made from, by the mirror's own account. */
struct report_origin {
    char *api_version;
    char *kind;
    char *namespace;
    char *name;
    char *uid;
    char *manager;
    int64_t number;
    char *placement; /* the text of the stamp */
};

void report_origin_release(struct report_origin *origin);
struct report_origin report_origin_copy(const struct report_origin *origin);
json_t *report_origin_encode(const struct report_origin *origin);
struct report_origin report_origin_decode(const json_t *encoded);

struct report_tail {
    char *pod;
    char *pod_set;
    int64_t created_at;
    char *container;
    struct buffer text; /* timestamped lines */
};

void report_tail_release(struct report_tail *tail);

struct attempt_report {
    char *id;
    struct report_origin origin;
    enum mirror_presence mirror;
    enum job_state state; /* JOB_PLACED, JOB_RUNNING, JOB_SUCCEEDED or JOB_FAILED */
    char *reason;
    char *message;
    json_t *status;               /* the mirror's, which its operator wrote; or NULL */
    struct pod_list pods;         /* all of them, or a sample that goes with the counts */
    struct pod_counts pod_counts; /* known only in place of a whole list */
    struct pod_failure first_failure;
    struct worker_warnings warnings;
    struct report_tail *tails;
    size_t tail_count;
    int64_t generation; /* of the placement that the mirror has been sized for */
    bool has_origin;
    bool lists_all_pods;
    bool has_warnings;
    bool has_tails;
    bool quiet;
    bool no_more_pods; /* none can be created, though some may still be live */
    bool stalled;
    bool permanent;
    bool denied;
    bool output_lost;
    bool disturbed;
    bool lost;
    /* The agent's name for all of the above but the origin, or "" if it gave none. */
    char digest[REPORT_DIGEST_SIZE];
};

void attempt_report_release(struct attempt_report *report);
json_t *attempt_report_encode(const struct attempt_report *report);
/* Applies the bounds of abridge.h to its texts and its status. */
void attempt_report_abridge(struct attempt_report *report);
/* Abridges it, since an agent may be older than the bounds. The ID is always set. */
struct attempt_report attempt_report_decode(const json_t *encoded);

/* Stands for an attempt's report while a session is being synced. It borrows from the JSON. */
struct attempt_brief {
    const char *id;
    const char *digest;   /* of the report that the agent would send */
    bool holds_run_order; /* a repeat of that order would tell it nothing */
};

json_t *attempt_brief_encode(const struct attempt_brief *brief);
struct attempt_brief attempt_brief_decode(const json_t *encoded);

struct node_report {
    char *name;
    json_t *labels; /* both as on a Kubernetes Node; either may be NULL */
    json_t *taints;
    struct requests allocatable;
    struct requests free;
    bool ready;
    bool unschedulable;
    bool has_placeholders;
    int32_t placeholder_priority;
    struct requests free_of_placeholders;
    struct host_ports host_ports;
};

void node_report_release(struct node_report *node);
json_t *node_report_encode(const struct node_report *node);
/* The name is always set. */
struct node_report node_report_decode(const json_t *encoded);

struct cluster_report {
    char *backend;
    char **kinds;
    size_t kind_count;
    char **namespaces; /* "*" for any */
    size_t namespace_count;
    json_t *objects; /* the names of the cluster's own, by kind and namespace; or NULL */
    bool skips_finished_work;
    bool resizes;
    bool watches_stalls;
    bool abandons_pods;
    char *problem;
    char *notice;
};

void cluster_report_release(struct cluster_report *cluster);
struct cluster_report cluster_report_copy(const struct cluster_report *cluster);
json_t *cluster_report_encode(const struct cluster_report *cluster);
struct cluster_report cluster_report_decode(const json_t *encoded);
