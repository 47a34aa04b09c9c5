/* A storm's faults of nodes and programs, and what an admin does about them. Each strikes one node
 * or job of the cluster, most likely a busy one, for about that long. */
#pragma once

#include <stdint.h>

/* The node is back before the recovery timeout. */
void hardware_flap(int cluster, int64_t duration);
/* After these two, it may come back, be deleted, be put out of service, or stay lost. */
void hardware_cut_off(int cluster, int64_t duration);
void hardware_die(int cluster, int64_t duration);
void hardware_go_bad(int cluster, int64_t duration);
void hardware_evict(int cluster, int64_t duration);
/* One program of a job hangs, or all do: for good, if a stall timeout will end that. */
void hardware_hang(int cluster, int64_t duration);
void hardware_forget(int cluster, int64_t duration);
void hardware_exclude(int cluster, int64_t duration);
