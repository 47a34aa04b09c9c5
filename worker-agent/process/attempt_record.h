/* An attempt's own two files. Writing order.json creates the attempt, and it is written again only
 * to drop what an ended attempt does not need. progress.json is a journal, written at each
 * decision. */
#pragma once

#include "common/model/report.h"
#include "worker-agent/process/attempt_progress.h"
#include "worker-agent/process/data_folder.h"

/* What is kept of a run order. It owns all that it points to, and starts from {0}. */
struct kept_order {
    struct report_origin origin;
    json_t *mirror; /* either may be NULL */
    json_t *copies;
    int port;              /* for its pods' rendezvous */
    int64_t started;       /* the date of its creation */
    int64_t stall_timeout; /* as in the placement */
};

void kept_order_release(struct kept_order *order);

/* Leaves nothing behind if it fails. */
int attempt_record_create(const struct data_folder *data, const char *folder,
                          const struct kept_order *order, struct error *error);
/* True if a crash cut that short. */
bool attempt_record_was_never_created(const char *folder);

int attempt_record_write_order(const char *folder, const struct kept_order *order,
                               struct error *error);
int attempt_record_read_order(const char *folder, struct kept_order *order, struct error *error);

/* Also puts the order back, if the folder has been deleted. */
int attempt_record_write_progress(const char *folder, const struct kept_order *order,
                                  const struct attempt_progress *progress, struct error *error);
/* Replaces `*progress` with what is on disk, brought in line with the pods' folders that are there.
 */
int attempt_record_read_progress(const char *folder, struct attempt_progress *progress,
                                 struct error *error);
