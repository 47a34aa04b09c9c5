/* What Pods and Workloads have in common. A returned json_t is a new reference. */
#pragma once

#include "manager/resources/resource.h"

/* The key of a row. With "" for `name`, it comes before all the job's others. */
char *derived_key(const struct resource *job_resource, const char *job, const char *name);
void derived_set_revision(json_t *object, int64_t revision);

/* The labels that every object of the job has. */
json_t *derived_labels_create(const json_t *job);
/* The type and metadata, but for labels, of an object that the job owns. Its UID follows from
 * `seed`. */
json_t *derived_object_create(const json_t *job, const char *api_version, const char *kind,
                              const char *name, const char *seed);
