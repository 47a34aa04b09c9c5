/* Random names, digests and base64. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

enum {
    CRYPTO_UUID_SIZE = 37,
    CRYPTO_SHA256_SIZE = 65
};

/* Fills `text` with size - 1 random lower-case hex digits and a NUL. `size` is at most 256. */
void crypto_random_hex(char *text, size_t size);
void crypto_random_uuid(char uuid[CRYPTO_UUID_SIZE]);

void crypto_sha256_hex(const void *bytes, size_t length, char digest[CRYPTO_SHA256_SIZE]);

/* The caller frees the result. */
char *crypto_base64_encode(const void *bytes, size_t length);
/* Appends to `decoded`. White space is skipped. False if `text` is not base64. */
bool crypto_base64_decode(const char *text, struct buffer *decoded);
