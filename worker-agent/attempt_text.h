/* An attempt's report as the agent sends it: abridged, with a digest, and of bounded size. Both
 * functions edit the report to that end. */
#pragma once

#include "common/model/report.h"

/* Sets the report's digest, and returns how many bytes that took in. */
size_t attempt_text_digest(struct attempt_report *report);

/* Sets the digest, and appends the report as JSON. It says less of the pods, step by step, until it
 * is within `limit` bytes. The digest is of the report as it was before that. */
void attempt_text_append(struct buffer *body, struct attempt_report *report, size_t limit);
