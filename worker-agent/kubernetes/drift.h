/* Notices edits to a mirror that make it something other than what was admitted. Other edits are no
 * reason to end a run: a longer deadline, the node selector that Kueue adds, another spelling of
 * the same thing, and the sidecars, default resources and image digests that webhooks add. */
#pragma once

#include "adapters/adapter.h"

/* Start from zero. */
struct drift {
    int64_t generation;
    char *baseline;      /* JSON: an outline of the pods, as they last were without a finding */
    const char *finding; /* a constant sentence, or NULL */
};

/* Sets `finding` for this state of the mirror. */
void drift_check(struct drift *drift, const struct adapter *adapter, const json_t *mirror);
void drift_release(struct drift *drift);
