/* Shapes, each stored once and shared by the unfinished jobs that have it. Private to this folder.
 */
#pragma once

#include "manager/scheduler/scheduler.h"
#include "manager/store/job_table.h"

struct shapes;

/* The little that is needed of a shape besides the scheduler's own form of it.
 *
 * A start does not read the shapes of placed jobs, since most never wait again. Such a shape has no
 * handle, is taken to have needs, and gets its namespace and kind from shapes_introduce(). */
struct shared_shape {
    struct scheduler_shape *handle;
    const char *namespace;
    int64_t active_seconds; /* how long an attempt may run, or -1 */
    char digest[SHAPE_DIGEST_SIZE];
    bool has_needs;
    bool has_copies; /* among those */
};

struct shapes *shapes_create(struct store *store, struct scheduler *scheduler);
/* Leaves the handles to the scheduler. */
void shapes_destroy(struct shapes *shapes);

/* Each adds one user: of a shape, which is stored if it is new; or of a stored one, unread. */
struct shared_shape *shapes_use(struct shapes *shapes, const struct shape *shape,
                                struct error *error);
struct shared_shape *shapes_use_stored(struct shapes *shapes, const char *digest);
/* Each does nothing if the shape has been read. */
void shapes_introduce(struct shapes *shapes, struct shared_shape *shape, const char *namespace,
                      const char *kind);
int shapes_read(struct shapes *shapes, struct shared_shape *shared, struct error *error);
/* Each takes away one user. After the last, the first deletes the row and the second leaves it. */
int shapes_drop(struct shapes *shapes, struct shared_shape *shape, struct error *error);
void shapes_forget(struct shapes *shapes, struct shared_shape *shape);

/* True if an unfinished job is of this kind, such as "group/v1/Kind". */
bool shapes_have_kind(const struct shapes *shapes, const char *kind);
