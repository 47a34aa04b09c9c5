/* The store's disk threads, on virtual time, and what a power cut leaves of its log. */
#pragma once

#include <stdint.h>

#define SYNCS_SLOWEST (3 * CLOCK_SECOND)

struct disk;

/* For the `disk` of a process whose data is in this folder. It lasts for the run. */
struct disk *syncs_add_disk(const char *folder);
/* For this long, a sync takes up to SYNCS_SLOWEST. */
void syncs_slow_down(struct disk *disk, int64_t duration);

/* How many of the log's frames are sure to outlast a power cut. */
int64_t syncs_frames_on_disk(const struct disk *disk);
/* Closing a store commits and syncs. So call the first before that, with the frames that must
 * survive, and the second afterwards. Any of the later frames may survive too. */
void syncs_save_remains(struct disk *disk, int64_t frames);
void syncs_put_back_remains(struct disk *disk);
