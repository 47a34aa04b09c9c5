/* The replies that wait for the ledger, oldest first. A callback may add another. Private to this
 * folder. */
#pragma once

#include "manager/store/keeper.h"

struct waits;

struct waits *waits_create(void);
/* None may be left. */
void waits_destroy(struct waits *waits);

/* `changes` is the count of changes that must be kept. It never falls. */
void waits_add(struct waits *waits, int64_t changes, const struct keeper_wait *wait);
/* When the oldest was added, on the monotonic clock, or CLOCK_NEVER. */
int64_t waits_oldest(const struct waits *waits);
bool waits_can_undo(const struct waits *waits);

/* Answers those that need no more than this count. */
void waits_release(struct waits *waits, int64_t changes);
/* Undoes and answers them all, newest first, since each change may rest on those before it. */
void waits_fail(struct waits *waits, const struct error *failure);
