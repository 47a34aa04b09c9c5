/* Asks every few seconds whether Kueue or another Ferry is running on the cluster, and whether the
 * webhook is registered as it should be. It only reads, unless the registration is wrong. */
#pragma once

#include "manager/attach/registration.h"
#include "manager/attach/term.h"

struct upstream_survey;

/* All must outlive the survey. */
struct upstream_survey_options {
    struct upstream *upstream;
    const char *lease_namespace; /* NULL for a manager that has no Lease */
    const struct registration *registration;
    const struct term *term;

    void *context;
    void (*round_begins)(void *context); /* but for the first */
    /* Any answer below may have changed. */
    void (*round_ended)(void *context);
};

/* For the start of a process. Runs the loop, writes nothing, and fails if there is a conflict. */
int upstream_survey_check(struct upstream *upstream, const char *lease_namespace,
                          struct error *error);

/* Its first round begins when the loop runs. */
struct upstream_survey *upstream_survey_create(const struct upstream_survey_options *options);
/* Accepts NULL. */
void upstream_survey_destroy(struct upstream_survey *survey);

/* Has the next round start at once, because the kinds may have changed. */
void upstream_survey_hasten(struct upstream_survey *survey);

/* True once a round has ended, well or not. */
bool upstream_survey_has_reported(const struct upstream_survey *survey);
/* Why nothing may be placed, or NULL; and what to do about that. */
const char *upstream_survey_conflict(const struct upstream_survey *survey);
const char *upstream_survey_remedy(const struct upstream_survey *survey);
/* Why the last round failed, or NULL. */
const struct error *upstream_survey_failure(const struct upstream_survey *survey);
