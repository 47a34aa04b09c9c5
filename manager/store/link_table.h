/* What an attached cluster last showed of each job, so that a new leader can go on watching from
 * there and need not list them all. */
#pragma once

#include "manager/store/store.h"

/* All is borrowed. The texts from `content` on are digests, and "" stands for no value. */
struct link_row {
    const char *resource;
    const char *key; /* the job's namespace and name */
    const char *uid;
    int64_t revision;    /* its resourceVersion */
    const char *content; /* what users own of it */
    const char *marks;
    const char *record;
    bool lingers; /* that record is of a finished job whose attempt is still charged */
    const char *status;
    bool is_final;             /* that status is */
    const char *sent_status;   /* the last that was written */
    const char *echoed_status; /* what the server made of that */
};

int link_table_save(struct store *store, const struct link_row *row, struct error *error);
int link_table_delete(struct store *store, const char *resource, const char *key,
                      struct error *error);
/* Visits at most `limit` rows whose keys come after `after`, in order, and returns how many. The
 * visit must not write. */
int link_table_scan(struct store *store, const char *resource, const char *after, int64_t limit,
                    void (*visit)(void *context, const struct link_row *row), void *context,
                    struct error *error);

/* The resourceVersion up to which the store has all of a kind's changes, or 0 if there is none. */
int link_table_read_position(struct store *store, const char *resource, int64_t *position,
                             struct error *error);
int link_table_save_position(struct store *store, const char *resource, int64_t position,
                             struct error *error);

/* Forgets every link and position, so that the next term lists each kind and judges every job. */
int link_table_clear(struct store *store, struct error *error);
