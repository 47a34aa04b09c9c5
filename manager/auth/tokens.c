#include "manager/auth/tokens.h"

#include <string.h>

#include "common/clock.h"
#include "common/crypto.h"
#include "common/text.h"

/* 256 random bits cannot be guessed, so a plain digest is enough: no salt and no stretching. */
enum {
    SECRET_DIGITS = 64
};

char *tokens_issue(struct store *store, const char *role, const char *subject, struct error *error)
{
    char secret[SECRET_DIGITS + 1];
    crypto_random_hex(secret, sizeof secret);
    /* The prefix lets people and secret scanners tell what a stray token is. */
    SCOPED_FREE char *token = text_format("ferry_%s", secret);
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(token, strlen(token), digest);
    struct token_row row = {0};
    text_store(row.role, sizeof row.role, role);
    text_store(row.subject, sizeof row.subject, subject);
    if (token_table_insert(store, digest, &row, clock_now(), error) < 0)
        return NULL;
    return TAKE(token);
}

int tokens_identify(struct store *store, const char *token, struct token_row *caller,
                    struct error *error)
{
    if (text_is_empty(token))
        return error_set(error, ERROR_UNAUTHORIZED, "Unauthorized: a bearer token is required");
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(token, strlen(token), digest);
    if (token_table_find(store, digest, caller, error) == 0)
        return 0;
    if (error->kind != ERROR_NOT_FOUND)
        return -1;
    return error_set(error, ERROR_UNAUTHORIZED,
                     "Unauthorized: this manager did not issue the token, or has revoked it");
}
