/* Follows who leads, by the writes to the Lease. It keeps the rules that a leader that has been
 * replaced writes and orders nothing, and that at rest only the Lease is written. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `attached` is the host of the attached cluster, or NULL for a manager that holds no election. */
void terms_begin(const char *attached);
void terms_end(void);

/* The replica that last took the Lease, alive or not. */
int terms_leader(void);
/* How many there have been. */
int terms_count(void);

void terms_note_start(int replica);
void terms_note_stop(int replica);
void terms_note_wipe(int replica);
/* Its clock stands still, so it may go on believing that it leads. */
void terms_note_stopped_clock(int replica);

/* While this is set, no manager may write anything but the Lease. */
void terms_expect_rest(bool is_at_rest);
