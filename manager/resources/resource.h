/* The table of kinds that the manager serves. It drives discovery, routing, validation and
 * printing. Rows live as long as the process. Nothing here does I/O. */
#pragma once

#include "adapters/adapter.h"
#include "common/document/findings.h"

struct resource_behavior;

struct resource {
    const char *key;   /* "plural.group", or "plural" in the core group; the store's name for it */
    const char *group; /* "" for the core group */
    const char *const *versions; /* NULL-terminated; the first is the stored one */
    const char *kind;
    const char *plural;
    const char *singular;
    const char *const *short_names; /* NULL-terminated, or NULL */
    bool namespaced;
    bool built_in;                 /* part of Kubernetes itself, not a custom resource */
    bool has_status;               /* `status` is the manager's, and users' writes leave it alone */
    bool derived;                  /* worked out on request, and never stored or written */
    const struct adapter *adapter; /* set for job kinds */
    const struct resource_behavior *behavior;
};

/* Call after adapter_register() or adapter_unregister(), to add or retire the kind's row. A retired
 * row is no longer found but stays usable, and comes back if its kind does. */
void resource_follow_adapters(void);

size_t resource_count(void);
const struct resource *resource_at(size_t index);
/* The derived kinds, or NULL past the last. Of the other lookups, only resource_find() has them. */
const struct resource *resource_derived_at(size_t index);
/* Each gives NULL if there is no such row. A NULL `version` matches any. */
const struct resource *resource_find(const char *group, const char *version, const char *plural);
const struct resource *resource_by_key(const char *key);
/* A NULL `api_version` matches any. */
const struct resource *resource_by_kind(const char *api_version, const char *kind);

/* Readies an object in any served version for storing: converts it to the stored version, fills in
 * defaults, and checks its metadata and content. `old` is the stored object, or NULL on creation.
 * `object` has a name, and a namespace if its kind needs one. An object in the older version may
 * also use the stored version's fields, so that is the version to give one from an API server that
 * does not convert, as with the CRDs in schema/. */
int resource_admit(const struct resource *resource, json_t *object, const json_t *old,
                   struct findings *findings, struct error *error);
/* For a newly admitted object that comes from an attached cluster, where it is `upstream`. It takes
 * along what its kind keeps of its past there. */
void resource_admit_history(const struct resource *resource, json_t *object,
                            const json_t *upstream);

/* Rewrites a stored object, in place, as a served version. */
void resource_convert(const struct resource *resource, json_t *object, const char *version);

/* The `columnDefinitions` of a Table, and a stored object's `cells`. New references. */
json_t *resource_columns(const struct resource *resource);
json_t *resource_cells(const struct resource *resource, const json_t *object, int64_t now);
