/* Keeps the truth about each job, from its user and the model clusters, and judges Ferry by it. */
#pragma once

#include "common/document/tree.h"

enum {
    REFEREE_QUOTA = 4 /* CPUs */
};

/* What a verdict starts with. */
#define VERDICT_LOST "an accepted job was lost"
#define VERDICT_RERUN "a finished job or attempt ran again"
#define VERDICT_TWO_COPIES "two copies ran at once"
#define VERDICT_NO_CAUSE "a run was stopped without a cause"
#define VERDICT_QUOTA "quota was not kept or not returned"
#define VERDICT_STUCK "things did not come to rest"

struct job {
    char name[16];
    int cpu;
    bool urgent; /* it may preempt those that are not */
    bool fails;
    int64_t duration;

    /* Written by its user. */
    bool submitted;
    char uid[40]; /* once it has been accepted */
    int holds;    /* asked for; each is the cause of one stop at most */
    bool deleting;
    bool deleted;

    /* Written by the referee. */
    bool outranked; /* an urgent job has been about since it was last stopped */
    int copies;
    bool finished;
    bool shown_running; /* by the manager, since the present copy started */
    bool shown_finished;
};

struct referee_counts {
    int runs;
    int holds;
    int deletions;
    int preemptions;
};

void referee_begin(void);
void referee_end(void);
/* A new job with only a name. */
struct job *referee_add_job(void);
struct job *referee_job(const char *name);

void referee_submitted(struct job *job);
/* An attempt's pod has been created, has ended by itself, is told to stop, or is gone. */
void referee_started(struct job *job, const char *attempt);
void referee_finished(struct job *job);
void referee_stopping(struct job *job);
void referee_gone(struct job *job);
/* What a watch on the manager shows. */
void referee_shown(const char *name, const char *state);

/* True once every job has finished or been deleted, and no pod is left. */
bool referee_all_ended(void);
/* Compares the manager's last word on jobs and quota with the truth. */
void referee_check_manager(void);

void referee_require(bool truth, const char *verdict, const char *subject);
/* The first broken rule, or NULL. */
const char *referee_verdict(void);
struct referee_counts referee_counts(void);
