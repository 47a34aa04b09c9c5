/* API objects as text, which for Secrets is encrypted on the way in and decrypted on the way out.
 * A job comes out with its state laid over its manifest. Only manager/objects uses this. */
#pragma once

#include "common/base/buffer.h"
#include "common/model/job_state.h"
#include "manager/store/store.h"

/* When visited, valid during the visit only, and without `subject` and `ended_at`. */
struct object_row {
    int64_t id;
    const char *resource;
    const char *namespace;
    const char *name;
    const char *subject; /* may be NULL */
    int64_t ended_at;    /* may be CLOCK_NEVER */
    const char *text;
    size_t length;
};

/* A NULL member does not narrow the scan. With `id`, `expired_by` or `ended_by`, none of the
 * others is used. */
struct object_filter {
    int64_t id;
    int64_t expired_by;
    int64_t ended_by;
    bool events; /* with `ended_by`: Events, or else jobs */
    const char *resource;
    const char *namespace;
    const char *name;
    const char *subject;
    const char *after_namespace;
    const char *after_name;
};

/* Visits until `visit` returns false: in order of namespace and name, or else of expiry. */
int object_table_scan(struct store *store, const struct object_filter *filter,
                      bool (*visit)(void *context, const struct object_row *row), void *context,
                      struct error *error);

/* Returns 1 if there is a row with this ID, and 0 if not. */
int object_table_has(struct store *store, int64_t id, struct error *error);
/* 0 if there is no row. */
int object_table_highest_id(struct store *store, int64_t *id, struct error *error);

int object_table_insert(struct store *store, const struct object_row *row, struct error *error);
/* Replaces the text of the row with that ID, and any overlay on it. */
int object_table_update(struct store *store, const struct object_row *row, struct error *error);
int object_table_delete(struct store *store, int64_t id, struct error *error);

/* What the manager says of a job, stored beside its manifest. */
struct origin_state_row {
    int64_t id;
    enum job_state state;
    const char *cluster; /* may be NULL */
    const char *overlay; /* a merge patch, but for its status, which is whole */
};

int object_table_set_state(struct store *store, const struct origin_state_row *row,
                           struct error *error);
/* Appends a job's manifest with an overlay laid over it. */
int object_table_join(int64_t id, const char *manifest, size_t length, const char *overlay,
                      struct buffer *joined, struct error *error);

int object_table_set_expiry(struct store *store, int64_t id, int64_t expires_at,
                            struct error *error);
int object_table_first_expiry(struct store *store, int64_t *expires_at, struct error *error);
int object_table_set_ended(struct store *store, int64_t id, int64_t ended_at, struct error *error);
int object_table_first_ended(struct store *store, bool events, int64_t *ended_at,
                             struct error *error);
