/* The store's disk threads, on virtual time, and what a power cut leaves of its log. */
#pragma once

#include <stdint.h>

#define SYNCS_SLOWEST (3 * CLOCK_SECOND)

/* `folder` is the manager's data folder. */
void syncs_begin(const char *folder);
/* For this long, a sync takes up to SYNCS_SLOWEST. */
void syncs_slow_down(int64_t duration);

/* How many of the log's frames are sure to outlast a power cut. */
int64_t syncs_frames_on_disk(void);
/* Closing a store commits and syncs. So call the first before that, with the frames that must
 * survive, and the second afterwards. Any of the later frames may survive too. */
void syncs_save_remains(int64_t frames);
void syncs_put_back_remains(void);
