#include "common/base/crypto.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdef";

void crypto_random_hex(char *text, size_t size)
{
    /* For so few bytes, the kernel is several times quicker than OpenSSL's generator. */
    if (getentropy(text, size) != 0) {
        fputs("ferry: the system has no source of randomness\n", stderr);
        abort();
    }
    for (size_t index = 0; index + 1 < size; index++)
        text[index] = hex_digits[text[index] & 0xF];
    text[size - 1] = '\0';
}

void crypto_random_uuid(char uuid[CRYPTO_UUID_SIZE])
{
    crypto_random_hex(uuid, CRYPTO_UUID_SIZE);
    uuid[8] = uuid[13] = uuid[18] = uuid[23] = '-';
    uuid[14] = '4';
    uuid[19] = "89ab"[uuid[19] & 3];
}

void crypto_sha256_hex(const void *bytes, size_t length, char digest[CRYPTO_SHA256_SIZE])
{
    /* Looking the algorithm up takes longer than a short digest does. */
    static EVP_MD *algorithm;
    if (!algorithm)
        algorithm = memory_require(EVP_MD_fetch(NULL, "SHA256", NULL));
    unsigned char raw[SHA256_DIGEST_LENGTH];
    memory_require(EVP_Digest(bytes, length, raw, NULL, algorithm, NULL) == 1 ? raw : NULL);
    for (size_t index = 0; index < sizeof raw; index++) {
        digest[2 * index] = hex_digits[raw[index] >> 4];
        digest[2 * index + 1] = hex_digits[raw[index] & 0xF];
    }
    digest[CRYPTO_SHA256_SIZE - 1] = '\0';
}

char *crypto_base64_encode(const void *bytes, size_t length)
{
    char *text = memory_allocate((length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

bool crypto_base64_decode(const char *text, struct buffer *decoded)
{
    size_t length = strlen(text);
    /* OpenSSL takes '-' for the end of a PEM block, and would drop the rest in silence. */
    if (length > INT_MAX || strchr(text, '-'))
        return false;
    SCOPED_FREE unsigned char *bytes = memory_allocate(length + 1);
    EVP_ENCODE_CTX *context = memory_require(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(context);
    int body = 0;
    int tail = 0;
    bool valid =
        EVP_DecodeUpdate(context, bytes, &body, (const unsigned char *)text, (int)length) >= 0 &&
        EVP_DecodeFinal(context, bytes + body, &tail) >= 0;
    EVP_ENCODE_CTX_free(context);
    if (valid)
        buffer_append(decoded, bytes, (size_t)body + (size_t)tail);
    return valid;
}
