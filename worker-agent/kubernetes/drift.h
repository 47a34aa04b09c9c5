/* Notices edits to a mirror that make it something other than what was admitted. Other edits, such
 * as a longer deadline or the node selector that Kueue adds, are no reason to end a run. */
#pragma once

#include "adapters/adapter.h"
#include "common/crypto.h"

/* Start from zero. */
struct drift {
    int64_t generation;
    char baseline[CRYPTO_SHA256_SIZE]; /* of the containers, as first seen */
    const char *finding;               /* a constant sentence, or NULL */
};

/* Sets `finding` for this state of the mirror. */
void drift_check(struct drift *drift, const struct adapter *adapter, const json_t *mirror);
