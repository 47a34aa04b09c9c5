/* Runs nvidia-smi on the event loop. */
#pragma once

#include <stdbool.h>

struct event_base;
struct gpu_probe;

/* `done` gets all that nvidia-smi printed when asked for a table of the GPUs and then for a list of
 * them and their MIG devices (see gpu_list.h), or NULL if it is not installed. One that hangs
 * counts as having listed nothing. */
struct gpu_probe *gpu_probe_create(struct event_base *loop,
                                   void (*done)(void *context, const char *listing), void *context);
/* Accepts NULL. */
void gpu_probe_destroy(struct gpu_probe *probe);

/* Returns whether `done` will follow. It will not if no process can be started, or while an earlier
 * one has yet to end. */
bool gpu_probe_start(struct gpu_probe *probe);
