/* The record of who changed what. It has no index, so that a write costs one append. */
#pragma once

#include "common/document/tree.h"
#include "manager/store/store.h"

/* In a row, a NULL member is stored as "". In a query, it matches anything. */
struct audit_row {
    const char *user;
    const char *token; /* the ID of the Ferry token that was used */
    const char *verb;
    const char *resource;
    const char *namespace;
    const char *name;
    const char *detail; /* never a value that a user wrote, since that may be secret */
};

/* Joins the open transaction, so the record stands or falls with the change. */
int audit_table_add(struct store *store, const struct audit_row *row, struct error *error);

struct audit_query {
    struct audit_row match; /* by user, resource, namespace and name */
    int64_t since;
    int64_t limit;
    int64_t cursor; /* 0 to start with the newest; afterwards, 0 if there are no more */
};

/* The next records, newest first, as a new array. It looks at a bounded number of rows, so it may
 * be empty before the end. */
json_t *audit_table_read(struct store *store, struct audit_query *query, struct error *error);

/* Deletes a batch of the records from before `instant`. Returns 1 if there were any. */
int audit_table_prune(struct store *store, int64_t instant, struct error *error);
