/* What a job keeps on its cluster's disks. A returned json_t is a new reference. */
#pragma once

#include "adapters/adapter.h"

/* True if the mirror's pods mount anything that outlives them, which another cluster may lack. */
bool storage_is_used(const struct adapter *adapter, const json_t *mirror);

/* A job's own claims are those that its operator would make for the mirror, and delete with it.
 * They must outlive each attempt, so this takes them out: the mirror is left naming ordinary
 * claims, and the result lists those as PersistentVolumeClaims. Each is labelled with the origin's
 * UID, and with LABEL_GOES_WITH_JOB unless the job asks that it be retained. */
json_t *storage_take_claims(const struct adapter *adapter, json_t *mirror);
bool storage_has_claims(const struct adapter *adapter, const json_t *mirror);

/* The names of the own claims that go when the job is deleted. NULL if there are none. */
json_t *storage_name_passing_claims(const struct adapter *adapter, const json_t *mirror);

/* The names of the job's own claims that are mounted by work which the mirror skips. */
json_t *storage_name_claims_with_output(const struct adapter *adapter, const json_t *mirror);
