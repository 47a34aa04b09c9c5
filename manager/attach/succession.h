/* What a leader makes of the records and final statuses that others have written on the origins.
 *
 * While it catches up, they are the truth. Afterwards they can only be a deposed leader's late
 * writes. Those are overruled, unless an agent may have acted on them in a way that cannot be taken
 * back: a new attempt, or the end of a job whose cluster has not been heard. */
#pragma once

#include "manager/attach/term.h"
#include "manager/jobs/jobs.h"

struct succession;

/* Both must outlive it. */
struct succession *succession_create(struct jobs *jobs, const struct term *term);
/* Accepts NULL. */
void succession_destroy(struct succession *succession);

void succession_end_catching_up(struct succession *succession);
bool succession_has_caught_up(const struct succession *succession);
/* True once it has caught up, while the Lease is held. */
bool succession_may_write(const struct succession *succession);

/* The value of ANNOTATION_RECORD, for the caller to free(). */
char *succession_wrap_record(const struct succession *succession, const char *uid,
                             const json_t *record);

/* An origin as the cluster has it. Start from
 * `SCOPED(sighting_release) struct sighting sighting = sighting_of(resource, object);`. */
struct sighting {
    const struct resource *resource;
    const json_t *object;
    json_t *record; /* NULL if it has none of its own */
    int64_t epoch;  /* of the leader that wrote that */

    /* The caller sets these. */
    bool has_new_record;
    bool has_new_status;
    int64_t origin_id; /* of the stored job, or 0 if that is not at hand */
};

struct sighting sighting_of(const struct resource *resource, const json_t *object);
void sighting_release(struct sighting *sighting);

/* A failure dooms the transaction. */
int succession_observe(struct succession *succession, const struct sighting *sighting,
                       struct error *error);
