/* Answers the API server's AdmissionReviews with the rules that the built-in API applies. Nothing
 * is stored here: an admitted object arrives later, through its watch. */
#pragma once

#include "manager/attach/sources.h"
#include "manager/attach/survey.h"
#include "manager/http/server.h"

/* What a review consults. All is borrowed. */
struct webhook {
    struct objects *objects;
    struct jobs *jobs;
    const struct sources *sources;
    const struct upstream_survey *survey;
    struct authors *authors;
};

void webhook_serve(const struct webhook *webhook, struct http_request *request);
