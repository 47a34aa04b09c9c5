/* A store that a replica leads with. Each commit advances its ancestry, and can be recorded for the
 * standbys. Commits are counted here as the ancestry counts them. */
#pragma once

#include "manager/store/ancestry.h"
#include "manager/store/store.h"

/* Makes the folder, and returns a descriptor that holds its lock. */
int store_lock_folder(const char *folder, struct error *error);

/* As store_open(), for a folder whose lock the caller holds. It keeps the ancestry, so the first
 * write must be store_begin_term(). */
struct store *store_open_to_lead(struct event_base *loop, const char *folder, struct error *error);
/* Adds a term to the ancestry. */
int store_begin_term(struct store *store, int64_t epoch, struct error *error);
/* Says in the ancestry that the commit which is now open is the term's last. */
int store_end_term(struct store *store, struct error *error);
/* Moves the revision past all that another database can have given out before this epoch. */
int store_leap(struct store *store, int64_t epoch, struct error *error);

/* As of the last commit, which may not be on disk yet. It lives as long as the store. */
const struct ancestry *store_ancestry(const struct store *store);
/* The last commit that is on disk. */
int64_t store_durable_commit(const struct store *store);

/* Hands over the record (see replay.h) of each commit that begins from now on, as it is made. NULL
 * stops that at once. */
typedef void store_recorder(void *context, int64_t commit, const char *bytes, size_t length);
void store_set_recorder(struct store *store, store_recorder *recorder, void *context);
/* True if the next commit will be recorded. */
bool store_is_recording(const struct store *store);

/* The format that this version brings a database to. */
int64_t store_format(void);
