/* Stored tokens, known only by their digests. */
#pragma once

#include "common/base/crypto.h"
#include "manager/store/store.h"

enum {
    TOKEN_ID_SIZE = 13,
    TOKEN_NAMESPACE_LIMIT = 32
};

struct token_row {
    char role[16];
    char subject[256];                           /* a user, or an agent's cluster */
    char namespaces[TOKEN_NAMESPACE_LIMIT * 64]; /* a submitter's, separated by commas */
    char id[TOKEN_ID_SIZE];                      /* the start of the digest, and no secret */
    char digest[CRYPTO_SHA256_SIZE];
    int64_t created_at;
    int64_t expires_at; /* or CLOCK_NEVER */
};

int token_table_save(struct store *store, const struct token_row *row, struct error *error);
/* ERROR_NOT_FOUND if there is none. */
int token_table_find(struct store *store, const char *digest, struct token_row *row,
                     struct error *error);
/* Visits every token, oldest first. */
int token_table_scan(struct store *store, void (*visit)(void *context, const struct token_row *row),
                     void *context, struct error *error);

/* Deletes the token with this ID and gives its row, or ERROR_NOT_FOUND. */
int token_table_take(struct store *store, const char *id, struct token_row *row,
                     struct error *error);
int token_table_remove(struct store *store, const char *digest, struct error *error);
/* Deletes every token with this role and subject. */
int token_table_delete(struct store *store, const char *role, const char *subject,
                       struct error *error);
int token_table_delete_expired(struct store *store, int64_t before, struct error *error);
