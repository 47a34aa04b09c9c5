#include "manager/auth/tokens.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"

/* An expired token stays for a while, so that its owner is told what happened to it. */
#define EXPIRED_KEPT (30 * CLOCK_DAY)

/* 256 random bits cannot be guessed, so a plain digest is enough: no salt and no stretching. */
enum {
    SECRET_DIGITS = 64
};

char *tokens_make(void)
{
    char secret[SECRET_DIGITS + 1];
    crypto_random_hex(secret, sizeof secret);
    return text_format(TOKEN_PREFIX "%s", secret);
}

void tokens_describe(const char *token, struct token_row *row)
{
    crypto_sha256_hex(token, strlen(token), row->digest);
    text_store(row->id, sizeof row->id, row->digest);
    row->created_at = clock_now();
}

char *tokens_issue(struct store *store, struct token_row *row, struct error *error)
{
    SCOPED_FREE char *token = tokens_make();
    tokens_describe(token, row);
    if (token_table_delete_expired(store, clock_date_before(EXPIRED_KEPT), error) < 0 ||
        token_table_save(store, row, error) < 0)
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
    if (token_table_find(store, digest, caller, error) < 0) {
        if (error->kind != ERROR_NOT_FOUND)
            return -1;
        return error_set(error, ERROR_UNAUTHORIZED,
                         "Unauthorized: this manager did not issue the token, or has revoked it");
    }
    if (caller->expires_at <= clock_now())
        return error_set(error, ERROR_UNAUTHORIZED, "Unauthorized: the token expired at %s",
                         clock_format(caller->expires_at).text);
    return 0;
}

bool tokens_cover(const struct token_row *token, const char *namespace)
{
    if (text_is_empty(namespace))
        return false;
    for (const char *next = token->namespaces; *next;) {
        size_t length = strcspn(next, ",");
        if (strlen(namespace) == length && strncmp(next, namespace, length) == 0)
            return true;
        next += length + (next[length] == ',');
    }
    return false;
}

json_t *tokens_namespaces(const struct token_row *token)
{
    json_t *names = json_array();
    SCOPED_FREE char *copy = text_copy(token->namespaces);
    char *rest = NULL;
    for (char *name = strtok_r(copy, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        json_array_append_new(names, tree_new_string(name));
    return names;
}
