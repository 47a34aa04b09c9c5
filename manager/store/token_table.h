/* Stored tokens, known only by their digests. */
#pragma once

#include "manager/store/store.h"

struct token_row {
    char role[16];
    char subject[256]; /* a user, or an agent's cluster */
};

int token_table_insert(struct store *store, const char *digest, const struct token_row *row,
                       int64_t now, struct error *error);
/* ERROR_NOT_FOUND if there is none. */
int token_table_find(struct store *store, const char *digest, struct token_row *row,
                     struct error *error);
/* Deletes every token with this role and subject. */
int token_table_delete(struct store *store, const char *role, const char *subject,
                       struct error *error);
