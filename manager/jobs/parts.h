/* Private to this folder: the parts of `struct jobs`, each opaque outside the file of its name. */
#pragma once

#include "common/base/map.h"
#include "manager/jobs/jobs.h"

struct jobs {
    struct store *store;
    struct objects *objects;
    struct scheduler *scheduler;
    struct jobs_options options;
    char *manager_id;
    char *standstill;
    int64_t date_offset;  /* as the scheduler was last told it */
    struct map *clusters; /* struct cluster_facts, by name */

    struct shapes *shapes;
    struct roster *roster;
    struct attempt_index *attempts;
    struct loader *loader;
    struct manifests *manifests;
    struct reviews *reviews;
    struct deadlines *deadlines;
    struct healing *healing;
    struct recording *recording;
    struct stream *stream;
    struct rounds *rounds;
};
