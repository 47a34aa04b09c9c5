/* Copies of a data folder. */
#pragma once

#include "common/base/error.h"

/* A setting that every copy has. The manager that starts on the copy learns from it that the world
 * has moved on; see manager/recovery/restore.h. */
#define BACKUP_SETTING "restored"
#define BACKUP_SETTING_FRESH "fresh"

/* Copies the database, as it stood at one moment, and the keys and credentials beside it. A manager
 * may be running on `source`, and is not held up. `target` must hold no data. The database arrives
 * last, once it has been checked and is on disk; a failure leaves nothing behind. */
int backup_copy(const char *source, const char *target, struct error *error);
