/* The pods that carry an attempt's stamp, and what has been found out about them. It does no I/O.
 *
 * A group exists apart from any attempt, because pods, mirrors and orders arrive in any order. The
 * attempt that claims it gets all but the pods of somebody's copy of the mirror (see lineage.h). */
#pragma once

#include <sys/queue.h>

#include "common/model/report.h"

struct pod_groups;

/* A stamped pod. */
struct member {
    struct pod_status report;
    char *uid;
    char *owner_kind; /* "" for none */
    bool has_devices;
    bool is_abandoned;
    bool node_is_retired; /* see node_health.h */
    /* The claimant may set these. */
    bool is_given_up; /* by the manager; that lapses if its node returns */
    bool deleting;
    int64_t grace_seconds; /* see pod_grace_seconds() */
    bool is_hurried;       /* it is to be deleted before its mirror */
    bool is_foreign;       /* so the claimant does not see it */
    TAILQ_ENTRY(member) link;

    /* Private. */
    bool knows_its_devices; /* so what its node says of devices in general does not count */
    struct stamped_group *group;
    struct lineage *lineage; /* as first seen, since a pod that is orphaned is still the job's */
};
TAILQ_HEAD(member_list, member);

/* What a pod's node means for it. The texts are as in the pod's report, or NULL. */
struct node_news {
    const char *problem;
    const char *device_problem;
    bool is_retired;
};

struct pod_groups_listener {
    void *context;
    void (*group_changed)(void *context, const char *attempt); /* only of one that is claimed */
    void (*claim_changed)(void *context, const struct member *member);
};

struct pod_groups *pod_groups_create(struct pod_groups_listener listener);
/* Frees the members too. */
void pod_groups_destroy(struct pod_groups *groups);

/* For the inventory. A new member must be updated at once. */
struct member *pod_groups_join(struct pod_groups *groups, const json_t *metadata);
void pod_groups_update(struct member *member, const json_t *pod, struct node_news news);
void pod_groups_update_node(struct member *member, struct node_news news);
/* Frees the member, which may be NULL. */
void pod_groups_leave(struct member *member);
const char *pod_groups_stamp(const struct member *member);
bool pod_groups_is_claimed(const struct member *member);

/* The attempt's pods, now and in future, until they are released. `place` names its mirror, and is
 * borrowed until then. */
struct member_list *pod_groups_claim(struct pod_groups *groups, const char *attempt,
                                     const struct report_origin *place);
void pod_groups_release(struct pod_groups *groups, const char *attempt);

/* The pod counts as ended from now on, even if a finalizer keeps its object. */
void pod_groups_abandon(struct member *member);

/* True if an object with these labels and this owner, which may be NULL, has the stamp of a claimed
 * group but comes from another job. */
bool pod_groups_is_foreign(const struct pod_groups *groups, const json_t *owner,
                           const json_t *labels);
/* The warnings of a claimed group, for the caller to add to; otherwise NULL. */
struct worker_warnings *pod_groups_warnings(struct pod_groups *groups, const char *namespace,
                                            const char *attempt);
/* Calls group_changed, if the attempt has claimed a group. */
void pod_groups_announce(const struct pod_groups *groups, const char *attempt);
/* Gives the report of an attempt its first failure and its warnings. */
void pod_groups_add_findings(const struct pod_groups *groups, struct attempt_report *report);
