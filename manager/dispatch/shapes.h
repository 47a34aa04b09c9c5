/* Shapes (see scheduler.h), stored once each and counted by the unfinished jobs that use them. */
#pragma once

#include "manager/dispatch/state.h"
#include "manager/store/job_table.h"

struct shape {
    char digest[SHAPE_DIGEST_SIZE];
    json_t *body;
    struct scheduler_shape *handle;
    size_t users;
    int64_t hopeful_until; /* monotonic; spares a burst of like jobs a forecast each */
};

/* The stored objects that bear on the job, for the adapters. New reference. */
json_t *shape_related_objects(struct dispatch *dispatch, const json_t *job, struct error *error);
/* True if a change to such an object can change a job's shape. */
bool shape_depends_on(const json_t *object);

/* A job's shape, as a new reference. If the job cannot be sized, the shape is blocked, and `fault`
 * says why; otherwise its message is empty. NULL only if the store fails. */
json_t *shape_describe(struct dispatch *dispatch, const json_t *job, struct error *fault);
/* Marks a described shape as blocked. */
void shape_block(json_t *body, const char *why);

/* Each adds one user: of a described shape, storing it if it is new; or of a stored one. */
struct shape *shape_use(struct dispatch *dispatch, json_t *body, struct error *error);
struct shape *shape_use_stored(struct dispatch *dispatch, const char *digest, struct error *error);
int shape_drop(struct dispatch *dispatch, const char *digest, struct error *error);

/* Warns if no job of this shape could run as things are configured. */
void shape_warn_if_hopeless(struct dispatch *dispatch, const json_t *body,
                            struct findings *findings);

/* For map_destroy(). Leaves the handle to the scheduler. */
void shape_free(void *argument);
