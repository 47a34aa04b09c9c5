/* One attempt's record. Private to attempts.c, which takes orders and news, attempt.c, which reads
 * mirrors and writes reports, and attempt_steps.c and its parts, which make the requests. Times are
 * monotonic.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/timer.h"
#include "worker-agent/backend/ending.h"
#include "worker-agent/kubernetes/attempts.h"
#include "worker-agent/kubernetes/claims.h"
#include "worker-agent/kubernetes/companions.h"
#include "worker-agent/kubernetes/copier.h"
#include "worker-agent/kubernetes/copy_index.h"
#include "worker-agent/kubernetes/drift.h"
#include "worker-agent/kubernetes/leftover.h"
#include "worker-agent/kubernetes/resumption.h"
#include "worker-agent/kubernetes/rights.h"
#include "worker-agent/kubernetes/stall_watch.h"
#include "worker-agent/kubernetes/stop_logs.h"
#include "worker-agent/kubernetes/verdict.h"

enum attempt_goal {
    GOAL_NONE, /* found on the cluster, and named by no order yet */
    GOAL_RUN,
    GOAL_STOP,
    GOAL_REMOVE,
};

/* Each number is a placement's generation. */
struct resizing {
    struct placement wanted; /* the latest that was ordered or stamped */
    struct ending ending;    /* of the pods that it has no room for */
    int64_t stamped;
    int64_t done;
    int64_t settles_at; /* once `wanted` has been written: when it counts as done */
    bool is_counted;    /* since then, the server itself has listed no pod that was not known */
    bool has_read_stamp;
};

struct attempt {
    struct attempts *set;
    char *id;
    const struct adapter *adapter; /* NULL for a kind that this build does not know */
    struct report_origin origin;
    struct copy_uses *copies; /* those that its stamp names, or NULL */
    struct member_list *pods;
    enum attempt_goal goal;
    bool spares_success; /* the last order was a stop with `unlessSucceeded` */
    bool has_hurried;    /* see attempt_hurry_pods() */
    int64_t stop_after;  /* leaves the operator time to record a success */
    struct ending ending;

    /* Creating the mirror. */
    char *manifest;                      /* JSON, for as long as it may be created */
    bool is_new;                         /* the manager has never heard of a mirror */
    bool is_inherited;                   /* an earlier agent may have had the order first */
    bool existed;                        /* so it is never created again */
    bool create_confirmed;               /* one of our creates was answered with success */
    int lost_creates;                    /* sent, with no clear answer */
    int64_t lost_until;                  /* when the last of those can no longer take effect */
    int64_t existed_at;                  /* the earliest date at which there was a mirror; or 0 */
    struct error *refusal;               /* stands once a read has shown that there is no mirror */
    int denials;                         /* of creates that were tried again */
    const struct adapter_kind *namesake; /* see adapter_namesake(); NULL once none was found */
    struct rights rights;
    struct copier copier;
    struct claims claims;
    struct companions companions;
    struct resumption resumption;

    /* The mirror, as last seen. */
    char *uid, *version;
    enum mirror_presence mirror;
    enum job_state state;
    bool stamped, deleting, listed, has_run;
    bool is_marked; /* with ANNOTATION_STOPPING */
    char *status;   /* JSON */
    char *reason, *message;
    const char *disturbance;
    struct drift drift;
    struct leftover leftover;
    struct verdict verdict;
    bool is_elastic;
    struct resizing resizing;
    int64_t closed_at; /* since when nothing is left to create pods; 0 before that */
    bool is_counted;   /* since then, the server itself has listed no pod that is not known */
    bool verified;     /* and no live pod at all */

    int64_t stall_timeout; /* from its stamp; 0 for none */
    struct stall_watch *stall_watch;

    /* The logs of the pods that go when the attempt ends. */
    struct stop_logs *logs;
    int64_t logs_open_by; /* the pods are ended then, even if their logs are not open */
    int64_t logs_read_by; /* 0 until the pods have gone */

    /* Requests, one at a time. */
    struct kube_call *call;
    bool needs_read, queued;
    bool is_unhurried;  /* it is on that list */
    bool call_is_stale; /* news came after the call started */
    bool seeks_quiet;   /* the last list of pods was started with none live, and their logs read */
    bool seeks_size;    /* or it began while the mirror ran, for a shrink */
    int64_t read_at;    /* when the last read started */
    struct {
        char *uid;
        int64_t grace_seconds;
    } subject;     /* the pod that the call is about */
    char *trouble; /* why the last request failed */
    int64_t backoff, not_before;
    struct timer *timer;
    TAILQ_ENTRY(attempt) link;

    TAILQ_ENTRY(attempt) unhurried_link;
    TAILQ_ENTRY(attempt) poll_link;
};

struct attempts {
    struct attempts_options options;
    struct map *by_id;
    struct copy_index *copies;
    int64_t started;
    TAILQ_HEAD(, attempt) queue; /* those that may have a step to take */
    struct timer *timer;
    TAILQ_HEAD(, attempt) unhurried; /* see attempt_observe() */
    struct timer *unhurried_timer;
    struct {
        TAILQ_HEAD(, attempt) rotation; /* all, with the next to be looked at first */
        size_t left;                    /* in this round */
        struct timer *timer;
        bool (*is_watched)(void *context, struct mirror_scope place);
        void *context;
    } poll;
    struct stop_log_reader *log_reader;
    struct stall_reader *stall_reader;
    size_t calls;
    bool paused;
};

/* attempt.c */

struct attempt *attempt_create(struct attempts *set, const struct order_subject *subject);
void attempt_destroy(struct attempt *attempt);
/* Makes what it can of a stamp, which may have been edited. */
struct placement attempt_parse_placement(const char *stamp);
/* Takes in those parts of a mirror's stamp that the attempt lacks. */
void attempt_read_stamp(struct attempt *attempt, const json_t *mirror);
/* Notes that the mirror existed at this date. Does nothing for 0. */
void attempt_note_existence(struct attempt *attempt, int64_t date);
void attempt_notify(const struct attempt *attempt);
/* Passes on the news that was in no hurry. The argument is a `struct attempts *`. */
void attempt_notify_unhurried(void *context);
/* Gives the attempt a refusal, for the caller to fill in. */
struct error *attempt_refuse(struct attempt *attempt);
/* True if a webhook or an admission policy said no. Either may say yes later, whatever its code. */
bool attempt_is_denial(const struct error *failure);
/* Takes in a state of the attempt's own mirror, unless a later one is known. That a mirror is
 * merely there is told with the next other news, such as its first pod, or after a moment. */
void attempt_observe(struct attempt *attempt, const json_t *mirror);
/* Records that there is no mirror, and that there will be none. */
void attempt_close(struct attempt *attempt, enum mirror_presence state);
bool attempt_has_live_pods(const struct attempt *attempt);
/* Oldest first, so that a report does not depend on the order in which the agent heard of them. */
struct pod_list attempt_list_pods(const struct attempt *attempt);
/* As its report would say. */
bool attempt_is_running(const struct attempt *attempt);
/* True if the pod belongs to a child of the mirror, which may outlive the mirror for a while. */
bool attempt_may_replace(const struct attempt *attempt, const struct member *pod);
/* The mirror is gone, or never came, and its companions are not yet. */
bool attempt_has_stray_companions(const struct attempt *attempt);
struct attempt_report attempt_describe(const struct attempt *attempt, bool with_origin);

/* attempt_steps.c */

/* Call it when the attempt's pods have changed. */
void attempt_follow_doomed_pods(struct attempt *attempt);
/* Takes the steps of the attempts that were woken. The argument is a `struct attempts *`. */
void attempt_take_steps(void *context);
