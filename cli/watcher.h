/* Keeps a list of targets up to date, through any outage of the manager. */
#pragma once

#include "cli/targets.h"

struct watcher;

/* Calls `changed` after a target's object was replaced, or it was found to be gone. An object that
 * takes over the name is not the target. The list must not change while the watcher lives.
 *
 * An outage is remarked on. If the manager refuses the client for good, the loop is stopped. */
struct watcher *watcher_create(struct client *client, struct target_list *targets,
                               void (*changed)(void *context, struct target *target),
                               void *context);
/* The refusal that stopped the loop, or NULL. */
const struct error *watcher_failure(const struct watcher *watcher);
/* For `SCOPED(watcher_release) struct watcher *watcher`. */
void watcher_release(struct watcher **watcher);
