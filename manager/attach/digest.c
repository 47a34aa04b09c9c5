#include "manager/attach/digest.h"

#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"

struct digest digest_of(const json_t *value)
{
    struct digest digest = {""};
    if (!value)
        return digest;
    SCOPED_FREE char *text = tree_dump_canonical(value);
    char whole[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(text, strlen(text), whole);
    text_store(digest.text, sizeof digest.text, whole);
    return digest;
}

struct digest digest_read(const char *text)
{
    struct digest digest;
    text_store(digest.text, sizeof digest.text, text);
    return digest;
}

bool digest_equal(struct digest left, struct digest right)
{
    return text_equal(left.text, right.text);
}
