/* Keeps what users see of a job true: its status, `suspend`, Ferry's annotations and its Events. */
#pragma once

#include "manager/dispatch/record.h"

/* Writes the origin if the record calls for a change. `stopping` says that Ferry has just begun to
 * stop the attempt. */
int origin_publish(struct dispatch *dispatch, struct record *record, enum job_state before,
                   bool stopping, struct error *error);

/* The same when the attempt's cluster has been lost, or has come back. */
int origin_publish_staleness(struct dispatch *dispatch, struct record *record, bool stale,
                             struct error *error);
