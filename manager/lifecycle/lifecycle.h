/* The life of a job and of its attempts, as one step function. It does no I/O and reads no clock.
 * The caller loads the two records, steps them, stores them, and then acts on the effects. */
#pragma once

#include "common/base/clock.h"
#include "common/model/job_state.h"

enum {
    /* How often a job is run again after it stalled, or its mirror was deleted or changed by
     * someone else. */
    LIFECYCLE_RETRY_LIMIT = 5,
    /* And after a broken gang or a node's failure, unless the job sets a limit of its own. */
    LIFECYCLE_RECOVERY_LIMIT = 10
};

/* What the manager wants of an attempt's cluster. It only moves forward, except that a removed
 * attempt that turns up again is removed again. */
enum attempt_order {
    ORDER_RUN,
    ORDER_STOP,
    ORDER_REMOVE,
    ORDER_NONE
};

enum stop_cause {
    CAUSE_NONE,
    CAUSE_PREEMPTED,
    CAUSE_DRAINED,
    CAUSE_HELD,
    CAUSE_DELETED,
    CAUSE_REFUSED,
    CAUSE_INVALID,
    CAUSE_START_TIMEOUT,
    CAUSE_VANISHED,
    CAUSE_DISTURBED,
    CAUSE_CLUSTER_LOST,
    CAUSE_OUT_OF_TIME,
    CAUSE_DATA_LOST,    /* the worker lost its record of it */
    CAUSE_RESTORED,     /* it ended at some time that a restored manager has no record of */
    CAUSE_BROKEN,       /* it stayed below its minimum */
    CAUSE_NODE_FAILURE, /* it failed, and a node or its cluster is to blame */
    CAUSE_STALLED,
};

struct lifecycle_job {
    enum job_state state;
    bool hold;
    int64_t attempts; /* the number of the latest */
    int64_t retries;
    int64_t recoveries; /* from broken gangs and the infrastructure's failures */
    bool goes_first;    /* it has not run since one of those */
    int64_t time_used;  /* by attempts that ran and were stopped */
    int64_t since;      /* when it last began to wait */
};

/* What becomes of a mirror's end that is not, or not yet, its job's. These are stored. */
enum failure_verdict {
    VERDICT_NONE,
    VERDICT_PENDING, /* its pods are being stopped, which shows whether all their nodes are alive */
    VERDICT_EXCUSED
};

/* Times are on the steady clock. One that has not come, or a limit that does not apply, is
 * CLOCK_NEVER. */
struct lifecycle_attempt {
    enum attempt_order order;
    enum job_state progress; /* JOB_PLACED, JOB_RUNNING, JOB_SUCCEEDED or JOB_FAILED */
    enum stop_cause cause;
    bool created; /* its mirror has been seen, so it must never be created again */
    bool charged; /* it holds quota and room */
    enum failure_verdict verdict;
    int64_t recoveries_left; /* to its job, without any that ends this attempt */
    int64_t start_timeout;
    int64_t active_limit; /* how long it may run once started */
    int64_t placed_at;
    int64_t started_at;
    int64_t stopped_at; /* when it finished, or Ferry began to stop it */
    int64_t ended_at;
    int64_t short_since; /* while it runs below its minimum */
    int64_t time_lost;   /* between its start and its stop: earlier such spells, and a stall */
    int64_t start_deadline;
    int64_t end_deadline; /* its time limit, or once it has succeeded that of its late pods */
    int64_t remove_at;
};

enum mirror_state {
    MIRROR_UNKNOWN,
    MIRROR_PRESENT,
    MIRROR_ABSENT,
    MIRROR_REFUSED,
    MIRROR_STOPPED /* it did not finish and will run no more, but its cluster keeps its logs */
};

/* How an attempt's start stands when its start timeout has passed. */
enum start_verdict {
    START_UNCLEAR,
    START_STUCK,  /* its cluster is in touch, and its pods are seen not to start */
    START_SETTLED /* it runs and no pod waits, though its minimum was never seen bound at once */
};

/* What an attempt's pods show of its health. */
struct lifecycle_health {
    enum gang_state {
        GANG_UNKNOWN,
        GANG_WHOLE,
        GANG_SHORT,
        GANG_SHORT_BUT_WORKING /* a pod has just finished its work, so no time has been lost */
    } gang;
    /* If its mirror has failed. */
    enum failure_blame {
        BLAME_PROGRAM,
        BLAME_UNCLEAR,
        BLAME_INFRASTRUCTURE
    } blame;
};

struct lifecycle_event {
    enum {
        EVENT_HOLD,      /* the hold annotation was set to `hold` */
        EVENT_DELETE,    /* the origin is gone; sent once for each attempt */
        EVENT_PLACE,     /* a waiting job gets the attempt, which this fills in */
        EVENT_REPORT,    /* from the attempt's cluster */
        EVENT_EVICT,     /* the attempt is to be stopped, for `cause` */
        EVENT_TIMER,     /* lifecycle_due_time() has come */
        EVENT_WRITE_OFF, /* its cluster is taken to be gone, so no confirmation is awaited */
        EVENT_GIVE_UP,   /* no cluster will ever take the waiting job */
        EVENT_CHECK,     /* time has passed, and its health has been judged afresh */
        EVENT_CONCLUDE,  /* another leader saw the attempt end, or it was never ordered */
    } type;
    int64_t now;
    struct lifecycle_health health; /* EVENT_REPORT and EVENT_CHECK */
    union {
        bool hold;
        enum stop_cause cause;
        bool leaves_claims;       /* EVENT_DELETE: its cluster has more to remove than the mirror */
        enum start_verdict start; /* EVENT_TIMER */
        struct {
            int64_t number;
            bool created; /* the mirror was found on the cluster */
            int64_t start_timeout;
            int64_t time_limit; /* over all attempts */
            int64_t active_limit;
            int64_t recovery_limit;
        } place;
        struct {
            bool was_ordered;
            enum job_state outcome; /* it counts only if it is JOB_SUCCEEDED or JOB_FAILED */
            enum stop_cause cause;
            int64_t ended_at;
            int64_t keep; /* as in a report */
        } conclude;
        struct {
            enum mirror_state mirror;
            enum job_state progress;
            bool quiet;
            bool bound;      /* the gang's minimum has found nodes */
            bool waits_anew; /* the pods that now lack nodes get a start timeout of their own */
            bool permanent;
            bool disturbed;
            bool lost;
            bool false_success;  /* the mirror has succeeded, but its work is not done */
            int64_t stalled_for; /* 0 unless it has been silent for too long */
            bool doubted;        /* it is known only from a backup or a record */
            bool undated;        /* if it has gone, nothing says when, or that it ever ran */
            int64_t keep;        /* how long a mirror stays once its pods have ended */
            /* How long the pods that outlive a success may go on; 0 if none is doing work. */
            int64_t finish_timeout;
        } report;
    };
};

struct lifecycle_effects {
    bool send_order; /* the attempt's standing order is new */
    bool stopping;   /* Ferry has begun to stop it */
    bool release;    /* its quota and room are free */
    /* The job waits again, and is to keep off that cluster: 0, or the first delay, which the caller
     * lengthens on repeats, or CLOCK_NEVER. */
    int64_t back_off;
};

/* `job` is NULL when the attempt is not the present one of an unfinished job, and `attempt` is NULL
 * for a waiting job. An event that does not apply changes nothing. */
struct lifecycle_effects lifecycle_step(struct lifecycle_job *job,
                                        struct lifecycle_attempt *attempt,
                                        const struct lifecycle_event *event);

bool lifecycle_job_equal(const struct lifecycle_job *left, const struct lifecycle_job *right);
bool lifecycle_attempt_equal(const struct lifecycle_attempt *left,
                             const struct lifecycle_attempt *right);

/* True if the attempt's quota and room will come free without an eviction. */
bool lifecycle_is_ending(const struct lifecycle_attempt *attempt);

/* True for a cause that is the infrastructure's, after which the job goes first. */
bool lifecycle_is_recovery(enum stop_cause cause);
/* True for a cause after which the pods get no more than their cluster's maxGracePeriod. */
bool lifecycle_limits_grace(enum stop_cause cause);

/* When the attempt next needs EVENT_TIMER. */
int64_t lifecycle_due_time(const struct lifecycle_attempt *attempt);

/* True while ranks outlive a success that overtook a stop. They are waited for all the same, since
 * a job that has succeeded cannot be run again. */
bool lifecycle_was_stopped_too_late(const struct lifecycle_attempt *attempt);
/* True if the order to stop is not meant for a job that turns out to have succeeded. */
bool lifecycle_spares_success(const struct lifecycle_attempt *attempt);

/* These names are stored, and the causes are also the reasons that users see. */
const char *lifecycle_order_name(enum attempt_order order);
bool lifecycle_order_parse(const char *name, enum attempt_order *order);
const char *lifecycle_cause_name(enum stop_cause cause);
bool lifecycle_cause_parse(const char *name, enum stop_cause *cause);
