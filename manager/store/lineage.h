/* Which terms wrote a replica's database, and how far they got. Two databases that have the same
 * last term, commit and format have the same rows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

enum {
    LINEAGE_ID_SIZE = 17,
    LINEAGE_MOST_TERMS = 64
};

struct lineage_term {
    char id[LINEAGE_ID_SIZE]; /* random, since two terms that never met could share an epoch */
    int64_t epoch;
    int64_t base; /* the last commit before it */
};

/* One with no terms is that of data which no term wrote last. */
struct lineage {
    struct lineage_term terms[LINEAGE_MOST_TERMS]; /* the latest, oldest first */
    size_t count;
    int64_t commit;      /* the count goes on from one term to the next */
    int64_t format;      /* the number of migrations */
    bool is_handed_over; /* the last term made no later commit */
};

/* All zero if there is none. */
struct lineage_term lineage_last_term(const struct lineage *lineage);
void lineage_add_term(struct lineage *lineage, int64_t epoch);

/* True if the database was once where that term had brought it at that commit. */
bool lineage_passes_through(const struct lineage *lineage, const char *term_id, int64_t commit);
/* The last commit that both descend from, or -1 if there is none. */
int64_t lineage_last_shared(const struct lineage *left, const struct lineage *right);

/* For the files of this folder. The terms are in one setting, and the commit is in another. */
#define LINEAGE_TERMS_SETTING "terms"
#define LINEAGE_COMMIT_SETTING "commit"
#define LINEAGE_ERASE                                                                              \
    "DELETE FROM settings WHERE name IN ('" LINEAGE_TERMS_SETTING "', '" LINEAGE_COMMIT_SETTING "')"

struct store;

/* It reads a database of any format. */
int lineage_read(struct store *store, struct lineage *lineage, struct error *error);
int lineage_write_terms(struct store *store, const struct lineage *lineage, struct error *error);
int lineage_write_commit(struct store *store, int64_t commit, struct error *error);
