/* Finds jobs of any kind, newest first. No index serves this, so that writes pay nothing for it:
 * a search reads rows until it has enough, in steps that are bounded in time. */
#pragma once

#include "common/document/tree.h"
#include "manager/store/store.h"

/* Everything is borrowed. Members that are NULL do not narrow the search. */
struct job_search {
    const json_t *resources;  /* an array of the keys of job kinds; required */
    const json_t *namespaces; /* an array */
    const json_t *states;     /* an array of the names of states */
    const char *name_part;
    const char *queue; /* a LocalQueue */
    const char *cluster;

    /* Where the search has got to: only jobs with a lower ID are left. Start from INT64_MAX. */
    int64_t before;
    bool exhausted;
};

/* Visits the next jobs that match, until `visit` returns 1 or the step has taken its time. `visit`
 * returns 0 to go on or -1 with an error, and must not write. */
int job_search_step(struct store *store, struct job_search *search,
                    int (*visit)(void *context, const json_t *job, struct error *error),
                    void *context, struct error *error);

/* The ID of the object with this name, or 0 if there is none. This alone has an index. */
int job_search_find_id(struct store *store, const char *resource, const char *namespace,
                       const char *name, int64_t *id, struct error *error);
