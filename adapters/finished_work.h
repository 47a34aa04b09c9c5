/* The indexes and stages that a job has finished, so that its next attempt runs only the rest.
 *
 * The kinds that can do so all run as batch Jobs: a Job as itself, and a JobSet or TrainJob as the
 * children of a JobSet. So finished work is those Jobs' statuses, by name:
 *
 *   {"train-prepare-0": {"completions": 4, "succeeded": 3, "completedIndexes": "0-1,3"}}
 *
 * A returned json_t is a new reference. */
#pragma once

#include "adapters/adapter.h"

/* The kind of those Jobs. */
const struct adapter_kind *finished_work_kind(void);

/* A quick test: false if this status and these reported pods show nothing that could count. */
bool finished_work_may_show(const struct adapter *adapter, const json_t *status,
                            const struct pod_list *pods);

/* True if the mirror's operator has started it afresh between these two statuses, or the later
 * one may still count the Jobs from before. */
bool finished_work_was_undone(const struct adapter *adapter, const json_t *status_before,
                              const json_t *status);

/* `known`, which may be NULL, with what the status and pods add, and without the stages that the
 * mirror is seen to be running again. */
json_t *finished_work_gather(const struct adapter *adapter, const json_t *mirror,
                             const json_t *known, const json_t *status,
                             const struct pod_list *pods);

/* True if one stage may read what another wrote, so that the two must see the same storage. */
bool finished_work_has_stages(const struct adapter *adapter);

/* Tells a new mirror to skip as much of `work` as it can. Returns how many completions that is. */
int64_t finished_work_skip(const struct adapter *adapter, json_t *mirror, const json_t *work);
/* What the mirror was told to skip, earlier stages first. NULL for nothing. */
json_t *finished_work_of_mirror(const json_t *mirror);
