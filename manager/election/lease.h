/* The Lease as a Kubernetes object. Private to this folder. */
#pragma once

#include "common/document/tree.h"
#include "manager/election/election.h"

/* Who this process is. */
struct lease_holder {
    const char *identity; /* no other process has it */
    const char *seat;
    const char *name;
    const char *url; /* may be NULL */
};

/* What a holder writes. */
struct lease_terms {
    int64_t epoch;
    int64_t duration;
    bool is_caught_up;
    const json_t *standbys; /* an array of URLs; may be NULL */
    int64_t end;            /* for a release; negative if there is none to give */
};

/* `lease` is NULL if there is none. */
struct rules_lease lease_read(const json_t *lease, const struct lease_holder *self);
/* Its last holder, who may have released it. The strings are borrowed. */
struct election_leader lease_last_holder(const json_t *lease);
/* The URLs of that holder's standbys. New reference. */
json_t *lease_standbys(const json_t *lease);

/* What to write in place of `present`, which is NULL for a creation. New reference. */
json_t *lease_write(const json_t *present, enum rules_request request,
                    const struct lease_holder *self, const struct lease_terms *terms);
