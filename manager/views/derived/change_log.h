/* The recent changes to Pods and Workloads, in order of revision. Its memory is bounded, but it
 * keeps more for a reader who is still catching up. */
#pragma once

#include "common/base/chores.h"
#include "manager/views/derived/change.h"
#include "manager/views/derived/kind.h"

/* Not the system's, so that this work gets a share of its own. */
#define DERIVED_CHORE_OWNER "(pods and workloads)"

struct change_log;
struct change_log_pin;

/* Its first change will follow `revision`. */
struct change_log *change_log_create(struct chores *chores, int64_t revision);
/* Every pin must have been destroyed. */
void change_log_destroy(struct change_log *log);

/* `old` is NULL for an addition, and `new` for a deletion. Both are copied, and their bases
 * must be packed. */
void change_log_add(struct change_log *log, const struct resource *resource, int64_t edit,
                    const struct source *old, const struct source *new);
/* Tells the listener of what has been added. */
void change_log_publish(struct change_log *log);
/* Publishes a revision that stands for no change, so that those before it can be told apart. */
int64_t change_log_mark(struct change_log *log);
/* The same, and the log reaches no further back than that. */
void change_log_cut(struct change_log *log);
/* There is one at most. A NULL callback removes it. */
void change_log_listen(struct change_log *log, void (*callback)(void *context), void *context);

/* As their namesakes in manager/objects/feed.h. A change is valid until the log next changes. */
int64_t change_log_revision(const struct change_log *log);
bool change_log_reaches(const struct change_log *log, int64_t revision);
const struct derived_change *change_log_next(const struct change_log *log, int64_t revision);

struct change_log_pin *change_log_pin_create(struct change_log *log);
void change_log_pin_destroy(struct change_log_pin *pin);
/* Asks to keep the changes after `revision`. INT64_MAX, as at first, asks for none. */
void change_log_pin_move(struct change_log_pin *pin, int64_t revision);
