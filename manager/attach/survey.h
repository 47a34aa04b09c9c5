/* Asks every few seconds whether Kueue is running on the cluster, and whether the webhook is
 * registered as it should be. It only reads, unless the registration is wrong. */
#pragma once

#include "manager/attach/registration.h"

struct upstream_survey;

struct upstream_survey_options {
    struct upstream *upstream;
    const struct registration *registration;
    void *context;
    /* Neither is called for the first round. */
    void (*round_begins)(void *context);
    void (*conflict_changed)(void *context);
};

struct upstream_survey *upstream_survey_create(const struct upstream_survey_options *options);
/* Accepts NULL. */
void upstream_survey_destroy(struct upstream_survey *survey);

/* Runs the loop until the first round has ended. Fails if that does, or if Kueue is live. */
int upstream_survey_start(struct upstream_survey *survey, struct error *error);
/* Has the next round start at once, because the kinds may have changed. */
void upstream_survey_hasten(struct upstream_survey *survey);

/* Why nothing may be placed, or NULL. */
const char *upstream_survey_conflict(const struct upstream_survey *survey);
/* Why the last round failed, or NULL. */
const struct error *upstream_survey_failure(const struct upstream_survey *survey);
