/* Bounds what others wrote on a worker, before it is sent, stored or written to an origin. A status
 * may be as large as the object that holds it, and Ray puts whole log tails in its messages. */
#pragma once

#include "common/document/tree.h"

enum {
    ABRIDGE_TEXT_BYTES = 16 * 1024,
    ABRIDGE_STATUS_BYTES = 512 * 1024,
    ABRIDGE_STATUS_LEVELS = 32
};

/* Doing either of these twice changes nothing more. */

/* A text that is too long loses its middle. `*text` may be NULL, and is freed if it is replaced. */
void abridge_text(char **text);
/* Each `message` and `reason` in it is abridged. It then loses each member that is too deep, and
 * its largest until it fits. `*status` may be NULL. The reference is replaced, and no tree is
 * edited. */
void abridge_status(json_t **status);
