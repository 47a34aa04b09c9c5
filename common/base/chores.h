/* Work that is too long for one turn of the event loop, done in steps.
 *
 * A turn runs steps for a few milliseconds, and then lets the loop serve its sockets. Owners take
 * turns, and so do each owner's chores: one user with a thousand gets as many steps as another
 * with one. */
#pragma once

#include <stdbool.h>

struct event_base;
struct chores;
struct chore;

/* The owner of the manager's own work. No user has this name. */
#define CHORE_OWNER_SYSTEM ""

struct chores *chores_create(struct event_base *loop);
/* Every chore must have been destroyed. Accepts NULL. */
void chores_destroy(struct chores *chores);

/* A step should take about a millisecond at most. It may wake or destroy any chore, its own too. */
struct chore *chore_create(struct chores *chores, const char *owner, void (*step)(void *context),
                           void *context);
/* Accepts NULL. */
void chore_destroy(struct chore *chore);

/* Asks for one step, which never runs from within this call. A step that leaves work over wakes
 * its own chore. Waking a chore that is awake does nothing. */
void chore_wake(struct chore *chore);
bool chore_is_awake(const struct chore *chore);
