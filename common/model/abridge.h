/* Bounds what others wrote on a worker, before it is sent, stored or written to an origin. A status
 * may be as large as the object that holds it, and Ray puts whole log tails in its messages. */
#pragma once

#include "common/document/tree.h"

enum {
    ABRIDGE_TEXT_BYTES = 16 * 1024,
    ABRIDGE_STATUS_BYTES = 512 * 1024,
    ABRIDGE_STATUS_LEVELS = 32
};

/* Edits an attempt, as the agent protocol reports it, but no tree that the attempt shares. Each
 * `message` and `reason` that is too long loses its middle. The status then loses each member that
 * is too deep, and its largest until it fits. Doing so twice changes nothing more. */
void abridge_attempt(json_t *attempt);
