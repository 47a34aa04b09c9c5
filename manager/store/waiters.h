/* The callbacks that wait for commits to reach the disk, in the order in which they came. */
#pragma once

#include "manager/store/store.h"

struct waiters;

struct waiters *waiters_create(void);
/* Drops those that are left. Accepts NULL. */
void waiters_destroy(struct waiters *waiters);

/* `commit` is never below that of an earlier waiter. */
void waiters_add(struct waiters *waiters, int64_t commit, store_callback *callback, void *context);
/* Marks those of the latest commit as failed. They keep their place, behind the commit before. */
void waiters_fail(struct waiters *waiters, int64_t commit, const struct error *failure);
/* Calls and drops those of all commits up to `durable`. A callback may use any function here but
 * waiters_destroy(). */
void waiters_release(struct waiters *waiters, int64_t durable);
