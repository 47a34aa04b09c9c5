/* What checking an object turned up short of an error. */
#pragma once

#include <jansson.h>

#include "common/base/memory.h"

/* Start from `SCOPED(findings_release) struct findings findings = {0};`. Each member is an array of
 * strings, or NULL while it has none. */
struct findings {
    json_t *warnings;
    json_t *unknown_fields; /* a sentence each; strict validation turns them into an error */
};

/* Both drop repeats, keep a bounded number, and do nothing when `findings` is NULL. */
void findings_warn(struct findings *findings, const char *format, ...) PRINTF_LIKE(2, 3);
/* `suggestion` is the field that was probably meant, or NULL. */
void findings_unknown_field(struct findings *findings, const char *path, const char *suggestion);

void findings_release(struct findings *findings);
