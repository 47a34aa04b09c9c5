/* Private to this folder: what export.c, showing.c and write_back.c share. */
#pragma once

#include <sys/queue.h>

#include "manager/attach/events.h"
#include "manager/attach/write_back.h"

/* Where a write-back waits for its next turn, in order of precedence. */
enum lane {
    LANE_URGENT,
    LANE_RELAXED,
    LANE_UNCOMMITTED, /* gets no turn until the next commit is durable, or is undone */
    LANE_NONE
};

struct export_kind {
    struct exporter *exporter;
    const struct exporter_options *options;
    const struct resource *resource;
    const char *version;
    enum probe_verdict verdict;
    struct map *by_key; /* see upstream_key() */
    TAILQ_HEAD(, write_back) write_backs;
    size_t unreviewed; /* so many at the front have not had a turn since the verdict changed */
    struct chore *review;
};

/* What upstream has of an object, as of `revision`. The members are as in a link_row. */
struct showing {
    int64_t revision;
    struct digest content, marks, record, status, sent_status, echoed_status;
    bool lingers, is_final;
};

struct write_back {
    struct export_kind *kind;
    TAILQ_ENTRY(write_back) siblings;
    char *namespace;
    char *name;
    char *uid;
    int64_t origin_id; /* 0 until its first turn */

    struct showing shown;
    bool is_outdated; /* upstream has a version that has not been seen */
    int overwrites;   /* how often someone else has changed Ferry's fields */

    enum lane lane;
    TAILQ_ENTRY(write_back) turn;
    LIST_ENTRY(write_back) touch; /* while the open transaction has a write of its own */
    bool is_touched;
    struct timer *timer;
    struct kube_call *call;
    int64_t sent_revision;        /* on which the request in flight depends */
    struct digest sending;        /* the marks or the status that it sets */
    struct digest sending_record; /* or {0} */
    bool sends_marks;
    bool postpones_marks; /* the cluster will not take them, so all else goes first */
    int record_refusals;
    int64_t settle_at; /* monotonic: when a status that can wait is written; 0 if none waits */
    int64_t linger_at; /* monotonic: when a record of late pods is written; 0 if none waits */
    int64_t retry_at;  /* monotonic */
    unsigned failures;
    struct upstream_events events;
};

/* export.c */

/* Enters a write-back that has its kind and its names, and gives it a turn. */
void export_add(struct write_back *write_back);
void export_remove(struct write_back *write_back);
/* Gives it a turn in this lane, unless it has a better one coming. */
void export_enqueue(struct write_back *write_back, enum lane lane);
/* True if the monotonic `instant` has come. Otherwise the write-back gets a turn then. */
bool export_has_come(struct write_back *write_back, int64_t instant);
/* The request's callback must call export_end_request(), which brings another turn. */
void export_start_request(struct write_back *write_back, const struct kube_request *request);
void export_end_request(struct write_back *write_back);
/* It has written to the store. If that is undone, it reads its object again. */
void export_touch(struct write_back *write_back);

/* showing.c */

/* A merge patch that sets what Ferry owns outside a job's status and record. New reference. */
json_t *showing_marks_of(const struct adapter *adapter, const json_t *job);
/* Takes in a version of the object, unless a later one has been. Returns 1 if it did. */
int showing_take(struct write_back *write_back, const json_t *object, struct error *error);
int showing_save(struct write_back *write_back, struct error *error);

/* write_back.c */

/* Makes at most one request. What can wait is written only on an `idle` turn, which comes when no
 * urgent write-back is queued. */
void write_back_take_turn(struct write_back *write_back, bool idle);
void write_back_back_off(struct write_back *write_back);
/* Its record has become due, so it waits no longer than one would. */
void write_back_hasten(struct write_back *write_back);
