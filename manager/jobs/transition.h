/* The one way in which a job or an attempt moves on: step the lifecycle, store the result, bring
 * the scheduler into line, and put the change on the stream. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"

/* What the caller has changed beforehand, which is stored even if the step changes nothing more. */
enum transition_news {
    NEWS_OF_JOB = 1 << 0,
    NEWS_OF_ATTEMPT = 1 << 1,
    NEWS_OF_STATUS = 1 << 2, /* the mirror's */
};

struct transition {
    struct lifecycle_event event; /* `now` is filled in */
    unsigned news;
    bool denied;        /* a refusal came from a webhook or an admission policy */
    const char *reason; /* of a report; both may be NULL */
    const char *message;
    const char *words; /* for a stop that another leader ordered: all that it said of it */
    /* As it is stored. It is needed where there is no attempt, and otherwise spares a read. */
    const struct object *origin;
    const char *payload; /* EVENT_PLACE: see run_payload_encode() */
};

/* `job` is NULL unless `attempt` is NULL or is its present one. The caller must not use either
 * afterwards, unless it has them open. Before it changes them itself, it calls loader_note(). A
 * step that changes nothing writes nothing. */
int transition_apply(struct jobs *jobs, struct job *job, struct attempt *attempt,
                     const struct transition *transition, struct error *error);

/* Tells the job's owner, in an Event. */
int transition_warn(struct jobs *jobs, struct job_change subject, const char *reason,
                    const char *message, struct error *error);
/* Sets or removes the hold annotation for the manager's own reasons, and leaves the job alone. */
int transition_edit_hold(struct jobs *jobs, const struct job *job, bool hold, struct error *error);
