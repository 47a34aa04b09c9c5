/* How an attempt's steps send their one request, and wait before they try again. */
#pragma once

#include "worker-agent/kubernetes/attempt.h"

enum {
    ATTEMPT_LONGEST_BACKOFF_MS = 8000,
    /* An operator that has not yet heard of a change may still be creating pods. */
    ATTEMPT_OPERATOR_LAG_MS = 1000,
    ATTEMPT_OWN_GRACE = -1
};

struct deletion {
    const char *path;
    const char *uid; /* with `version`, which may be NULL: its preconditions */
    const char *version;
    int64_t grace_seconds; /* or ATTEMPT_OWN_GRACE */
};

typedef void attempt_answer_handler(void *context, const struct kube_reply *reply,
                                    const struct error *failure);

/* Has the attempt's next step considered soon. The argument is a `struct attempt *`. */
void attempt_wake(void *context);
/* True if that time has come. Otherwise the attempt will be woken then. */
bool attempt_has_come(struct attempt *attempt, int64_t time);

void attempt_start_call(struct attempt *attempt, struct kube_request request,
                        attempt_answer_handler *done);
void attempt_start_delete(struct attempt *attempt, struct deletion deletion,
                          attempt_answer_handler *done);
/* True if a request with preconditions failed because its object is not as it was. */
bool attempt_is_gone_or_changed(const struct kube_reply *reply);
/* A handler calls this first, with its context. */
struct attempt *attempt_end_call(void *context);

/* Puts off the next step, for longer each time. */
void attempt_back_off(struct attempt *attempt);
/* The same, and the attempt's report says why. */
void attempt_retry_later(struct attempt *attempt, const char *action, const char *cause);
/* Undoes both. */
void attempt_note_progress(struct attempt *attempt);

/* A NULL name gives the collection. */
void attempt_mirror_path(struct buffer *path, const struct attempt *attempt, const char *name);
