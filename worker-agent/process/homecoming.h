/* A supervisor's way back into the data folder. If its pod's folder is deleted, or replaced by an
 * older copy, the supervisor is the only one who knows that the pod runs. So it keeps open what an
 * agent needs in order to pick the pod up, and writes that again. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

struct homecoming;

/* For a supervisor whose working directory is `pod_folder`, an absolute path. */
struct homecoming *homecoming_create(const char *pod_folder, struct error *error);
/* Accepts NULL. */
void homecoming_destroy(struct homecoming *homecoming);

/* True if the path has stopped leading to our files, and still lies in this worker's data folder.
 */
bool homecoming_is_due(const struct homecoming *homecoming);

/* Makes the folder, its lock and its FIFOs again, and enters it. The FIFOs replace those at the
 * descriptors of pod_folder.h. The caller writes its logs and its state there, and then finishes,
 * by which an agent knows that the folder is whole. After a failure it may begin again. */
int homecoming_begin(struct homecoming *homecoming, struct error *error);
void homecoming_finish(struct homecoming *homecoming);
