/* The part of a process's start that waits by running its loop. It gets a stack of its own, so that
 * the world goes on meanwhile and several processes can be starting at once. Only one stack runs at
 * any time, so the seed still decides the run. */
#pragma once

#include "tests/simulation/world/world.h"

/* Returns once `start` has returned or waits. `process->launch` is set until it has returned. */
void launch_begin(struct event_base *process, void (*start)(void *context), void *context);
/* Lets a start that waits go on, until it next waits. One whose process has crashed ends. */
void launch_resume(struct event_base *process);
