/* Shared by the files of this folder. A `reading` is a job as dispatch_read_job() gives it. */
#pragma once

#include "common/base/map.h"
#include "manager/views/derived/derived.h"

struct derived {
    struct store *store;
    struct dispatch *dispatch;
    struct feed *feed;
    struct map *interests; /* by "resource/namespace" */
    struct map *touched;   /* the jobs that the open transaction changes, as they were before it */
    bool has_missed;       /* a job could not be read, so the feed may lack its changes */
    /* The reading among whose pods a scan last stopped, or NULL once that job has changed. A large
     * job takes many steps and pages, and each would otherwise read all of its pods again. */
    json_t *half_scanned;
};

/* Each returns a new reference. */
struct derived_kind {
    /* {name: source} for the job's objects, cheaply. Equal sources give equal objects. A job that
     * does not exist is NULL, and has none. */
    json_t *(*sources)(const json_t *reading);
    json_t *(*build)(json_t *reading, const char *name, const json_t *source);
    /* The names of the jobs that an object of this name could belong to, likeliest first. */
    json_t *(*guess_jobs)(const char *name);
};

extern const struct derived_kind derived_pod_kind;
extern const struct derived_kind derived_workload_kind;

/* parts.c */

const struct derived_kind *derived_kind_of(const struct resource *resource);
/* The key of a row. With "" for `name`, it comes before all the job's others. */
char *derived_key(const struct resource *job_resource, const char *job, const char *name);
/* `reading` may be NULL. */
bool derived_is_reading_of(const json_t *reading, const struct resource *resource,
                           const char *namespace, const char *name);
void derived_set_revision(json_t *object, int64_t revision);

/* The type and metadata of an object that the job owns. Its UID follows from `seed`. */
json_t *derived_object_create(const json_t *job, const char *api_version, const char *kind,
                              const char *name, const char *seed);
/* As served_pods_templates(). They are worked out once, and kept in the reading. */
const json_t *derived_templates(json_t *reading);
