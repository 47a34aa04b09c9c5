/* Asks the attached cluster whose a token is, and what its owner may do. Answers, refusals and
 * failures are all remembered for a few seconds, and askers of one question share a request. */
#pragma once

#include "manager/attach/attach.h"

struct reviewer;

enum review_kind {
    REVIEW_TOKEN, /* TokenReview */
    REVIEW_ACCESS /* SubjectAccessReview */
};

/* Gets the review's `status`, borrowed, or else a failure. It may ask again. */
typedef void reviewer_callback(void *context, const json_t *status, const struct error *failure);

/* `attach` must outlive it. */
struct reviewer *reviewer_create(struct attach *attach);
/* Fails the questions that are open. Accepts NULL. */
void reviewer_destroy(struct reviewer *reviewer);

/* Calls back exactly once, which may be before it returns. */
void reviewer_ask(struct reviewer *reviewer, enum review_kind kind, const json_t *spec,
                  reviewer_callback *callback, void *context);
