/* Shortens the report of an attempt that has too many pods for one request. */
#pragma once

#include "common/document/tree.h"

/* Appends the attempt's report in at most about `limit` bytes. It leaves out, in this order: the
 * pods' runs; most pods, for their counts; the rest of them; the counts for each node. */
void pod_overflow_append(struct buffer *body, json_t *attempt, size_t limit);
