/* A standby's copy of the leader's database: FOLDER/ferry.db, in the leader's format.
 *
 * A kill or a power cut leaves the copy as it was after some earlier commit. These functions wait
 * for the disk, and one thread at a time may call them. The caller holds the folder's lock. */
#pragma once

#include "manager/store/ancestry.h"

/* A database that is set aside gets this name, and then the date. */
#define COPY_SET_ASIDE_FILE "ferry.db.replaced-"

enum {
    COPY_MOST_SET_ASIDE = 3,
    /* A leader that dies has made a few commits that nobody else has. They are not worth a file. */
    COPY_MOST_COMMITS_DROPPED = 100
};

struct copy;

struct copy_state {
    bool exists;
    bool is_damaged; /* and so has no ancestry */
    struct ancestry ancestry;
};

/* Removes the scratch files that an earlier process left. */
struct copy *copy_open(const char *folder);
/* Accepts NULL. */
void copy_close(struct copy *copy);

/* Valid until the next call. */
const struct copy_state *copy_state(const struct copy *copy);

/* Runs the records of commits (see replay.h), all in one transaction, which copy_commit() ends. Any
 * failure undoes it. ERROR_CONFLICT means that only a snapshot will help. */
int copy_apply(struct copy *copy, const char *bytes, size_t length, struct error *error);
int copy_commit(struct copy *copy, struct error *error);

/* A snapshot arrives in parts, and changes nothing until copy_install() has found it sound. What it
 * replaces is set aside, under the name that `kept` then has, unless the snapshot descends from all
 * but the last few of its commits. The caller frees `kept`. `date` is for the name. */
int copy_receive(struct copy *copy, const char *bytes, size_t length, struct error *error);
int copy_install(struct copy *copy, int64_t date, char **kept, struct error *error);
/* Drops the parts that have arrived, and undoes the open transaction. */
void copy_discard(struct copy *copy);

/* Leaves the folder with no database. */
int copy_set_aside(struct copy *copy, int64_t date, char **kept, struct error *error);
