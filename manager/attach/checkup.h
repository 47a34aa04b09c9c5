/* What is wrong between the manager and its cluster, as far as the watches and the survey know. */
#pragma once

#include "manager/attach/sources.h"
#include "manager/attach/survey.h"

/* See attach_check_up(). `webhook` is the address at which the cluster calls the manager.
 * Unless it `holds_lease`, the watches may be dead without knowing it. */
json_t *checkup_attachment(const struct upstream *upstream, const struct sources *sources,
                           const struct upstream_survey *survey, const char *webhook,
                           bool holds_lease, json_t *findings);
