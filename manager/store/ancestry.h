/* Which terms wrote a replica's database, and how far they got. Two databases that have the same
 * last term, commit and format have the same rows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

enum {
    ANCESTRY_ID_SIZE = 17,
    ANCESTRY_MOST_TERMS = 64
};

struct ancestry_term {
    char id[ANCESTRY_ID_SIZE]; /* random, since two terms that never met could share an epoch */
    int64_t epoch;
    int64_t base; /* the last commit before it */
};

/* One with no terms is that of data which no term wrote last. */
struct ancestry {
    struct ancestry_term terms[ANCESTRY_MOST_TERMS]; /* the latest, oldest first */
    size_t count;
    int64_t commit;      /* the count goes on from one term to the next */
    int64_t format;      /* the number of migrations */
    bool is_handed_over; /* the last term made no later commit */
};

/* All zero if there is none. */
struct ancestry_term ancestry_last_term(const struct ancestry *ancestry);
void ancestry_add_term(struct ancestry *ancestry, int64_t epoch);

/* True if the database was once where that term had brought it at that commit. */
bool ancestry_passes_through(const struct ancestry *ancestry, const char *term_id, int64_t commit);
/* The last commit that both descend from, or -1 if there is none. */
int64_t ancestry_last_shared(const struct ancestry *left, const struct ancestry *right);

/* For the files of this folder. The terms are in one setting, and the commit is in another. */
#define ANCESTRY_TERMS_SETTING "terms"
#define ANCESTRY_COMMIT_SETTING "commit"
#define ANCESTRY_ERASE                                                                             \
    "DELETE FROM settings WHERE name IN ('" ANCESTRY_TERMS_SETTING "', '" ANCESTRY_COMMIT_SETTING  \
    "')"

struct store;

/* It reads a database of any format. */
int ancestry_read(struct store *store, struct ancestry *ancestry, struct error *error);
int ancestry_write_terms(struct store *store, const struct ancestry *ancestry, struct error *error);
int ancestry_write_commit(struct store *store, int64_t commit, struct error *error);
