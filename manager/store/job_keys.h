/* The names of stored jobs, read from the indexes alone. */
#pragma once

#include "manager/store/store.h"

/* Valid during the visit only. */
struct job_key {
    const char *namespace;
    const char *name;
    bool was_placed; /* it has an attempt */
};

/* Visits the jobs of one kind in order of namespace and name, from the given key (which need not
 * exist) until `visit` returns false. It must not write. */
int job_keys_scan(struct store *store, const char *resource, const char *namespace,
                  const char *name, bool (*visit)(void *context, const struct job_key *key),
                  void *context, struct error *error);
