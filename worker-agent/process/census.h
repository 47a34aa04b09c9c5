/* Finds supervisors among the machine's processes. A data folder can be copied, restored or lost,
 * so what it says is not proof that a pod is not running. */
#pragma once

#include "worker-agent/process/data_folder.h"

/* For an agent that is starting. Has each of this worker's supervisors put its pod's folder back
 * (see homecoming.h), and waits for that. ERROR_CONFLICT if one of them is at home elsewhere. */
int census_gather(const struct data_folder *folder, struct error *error);

/* For a pod whose folder shows no supervisor. True only if it is certain that there is none. One
 * that is found is asked to put the folder back. */
bool census_confirms_loss(const char *pod_folder);
