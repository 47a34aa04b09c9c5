/* How long an attempt has run, for its deadlines. It counts from the launch of its first pod, and
 * by the time since the machine booted, so neither a shortage at the start nor a step of the clock
 * uses any. The start is kept in the attempt's progress. */
#pragma once

#include "common/document/tree.h"

/* 0 if it has not begun in this boot. */
int64_t attempt_age(const json_t *progress);
/* Notes that it began `age` ago, unless it has begun in this boot. */
void attempt_age_begin(json_t *progress, int64_t age);
/* False also if it was begun by a release that noted no more than a date. */
bool attempt_age_is_noted(const json_t *progress);
