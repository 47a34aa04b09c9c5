/* An attempt's own two files. Writing order.json creates the attempt, and it is written again only
 * to drop what an ended attempt does not need:
 *
 *   {"origin": {..}, "mirror": {..}, "copies": [..], "port": 1, "started": 2}
 *
 * progress.json is a journal, written at each decision:
 *
 *   {"status": {..}, "state": "Running", "reason": "", "message": "", "endPods": true,
 *    "pods": {"key": "name"}, "podsMade": 4, "stopping": true, "removing": true,
 *    "doubted": true,   the folder was copied, restored or rebuilt, so more may have run than it
 * says "lost": true}      and for that reason the attempt was stopped
 *
 * A pod's key is the name of its folder. A folder that is not listed has never been launched, or
 * has been removed. */
#pragma once

#include "worker-agent/process/data_folder.h"

/* Leaves nothing behind if it fails. */
int attempt_record_create(const struct data_folder *data, const char *folder, const json_t *order,
                          struct error *error);
/* True if a crash cut that short. */
bool attempt_record_was_never_created(const char *folder);

/* The key for the next pod, which this adds to `progress`. The caller frees it. */
char *attempt_record_add_pod(json_t *progress, const char *name);

/* Also puts the order back, if the folder has been deleted. */
int attempt_record_write_progress(const char *folder, const json_t *order, const json_t *progress,
                                  struct error *error);
/* The progress, brought in line with the pods' folders that are there. New reference. */
json_t *attempt_record_read_progress(const char *folder, struct error *error);
