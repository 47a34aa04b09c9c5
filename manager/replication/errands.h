/* Work for the disk, done in order on one thread. Private to this folder. */
#pragma once

#include "common/base/error.h"

struct errands;
struct event_base;

struct errands *errands_create(struct event_base *loop, struct error *error);
/* Calls errands_finish(). Accepts NULL. */
void errands_destroy(struct errands *errands);

/* Runs `work` on the thread, and afterwards `done` on the loop, never from within this call. */
void errands_add(struct errands *errands, void (*work)(void *context), void (*done)(void *context),
                 void *context);
/* Blocks until none is left. */
void errands_finish(struct errands *errands);
