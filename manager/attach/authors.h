/* Who made a change on the attached cluster. A watch does not say, so the user in each of the
 * webhook's reviews is kept until the change arrives. */
#pragma once

#include "manager/attach/state.h"

#define AUTHOR_UNKNOWN "(attached cluster)"

/* Takes note of the `request` of an AdmissionReview that was allowed. */
void authors_note(struct attach *attach, const struct resource *resource, const json_t *request);

/* The author of a write that is being imported, for the caller to free(). If several users tried
 * the same change at once it is "alice or bob". */
char *authors_find(struct attach *attach, const struct write_request *write);
