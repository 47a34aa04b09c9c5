/* A sealed row is the base64 of a random nonce, the ciphertext and the tag. */
#include "manager/store/sealing.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "manager/store/connection.h"

#define SEALED_RESOURCE "secrets"

enum {
    KEY_SIZE = 32,
    KEY_FILE_LIMIT = 1024,
    NONCE_SIZE = 12,
    TAG_SIZE = 16
};

struct sealing {
    char *path;
    bool has_key;
    unsigned char key[KEY_SIZE];
};

bool sealing_covers(const char *resource)
{
    return text_equal(resource, SEALED_RESOURCE);
}

static int read_key(struct sealing *sealing, struct error *error)
{
    SCOPED(buffer_release) struct buffer text = {0};
    SCOPED(buffer_release) struct buffer key = {0};
    if (file_read(sealing->path, KEY_FILE_LIMIT, &text, error) < 0)
        return -1;
    if (!crypto_base64_decode(buffer_text(&text), &key) || key.length != KEY_SIZE)
        return error_set(
            error, ERROR_INTERNAL,
            "%s is damaged (it must hold %d bytes, in base64); restore it from a backup",
            sealing->path, KEY_SIZE);
    memcpy(sealing->key, key.bytes, KEY_SIZE);
    sealing->has_key = true;
    return 0;
}

static int make_key(struct sealing *sealing, struct error *error)
{
    if (RAND_priv_bytes(sealing->key, KEY_SIZE) != 1)
        return error_set(error, ERROR_INTERNAL, "cannot make a key for Secrets");
    SCOPED_FREE char *encoded = crypto_base64_encode(sealing->key, KEY_SIZE);
    SCOPED_FREE char *line = text_format("%s\n", encoded);
    sealing->has_key = file_write(sealing->path, line, strlen(line), 0600, error) == 0;
    return sealing->has_key ? 0 : -1;
}

/* Encrypts or decrypts, in place, the `length` bytes that lie between the nonce and the tag. */
static bool run_cipher(const struct sealing *sealing, const struct object_row *row,
                       unsigned char *nonce, size_t length, bool encrypts)
{
    SCOPED_FREE char *address = text_format("%s/%s", row->namespace, row->name);
    unsigned char *body = nonce + NONCE_SIZE;
    unsigned char *tag = body + length;
    EVP_CIPHER_CTX *cipher = memory_require(EVP_CIPHER_CTX_new());
    int done = 0;
    bool good =
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, sealing->key, nonce, encrypts) == 1 &&
        EVP_CipherUpdate(cipher, NULL, &done, (unsigned char *)address, (int)strlen(address)) ==
            1 &&
        EVP_CipherUpdate(cipher, body, &done, body, (int)length) == 1 &&
        (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) == 1) &&
        EVP_CipherFinal_ex(cipher, tag, &done) == 1 &&
        (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag) == 1);
    EVP_CIPHER_CTX_free(cipher);
    return good;
}

char *sealing_encrypt(struct store *store, const struct object_row *row, struct error *error)
{
    if (!store->sealing->has_key && make_key(store->sealing, error) < 0)
        return NULL;
    size_t length = strlen(row->text);
    size_t size = NONCE_SIZE + length + TAG_SIZE;
    SCOPED_FREE unsigned char *sealed = memory_allocate(size);
    memcpy(sealed + NONCE_SIZE, row->text, length);
    if (RAND_bytes(sealed, NONCE_SIZE) == 1 &&
        run_cipher(store->sealing, row, sealed, length, true))
        return crypto_base64_encode(sealed, size);
    error_set(error, ERROR_INTERNAL, "cannot encrypt Secret %s/%s", row->namespace, row->name);
    return NULL;
}

int sealing_decrypt(const struct store *store, const struct object_row *row, struct buffer *plain,
                    struct error *error)
{
    const struct sealing *sealing = store->sealing;
    if (!sealing->has_key)
        return error_set(error, ERROR_INTERNAL,
                         "%s is missing, and the Secrets in %s cannot be read without it; restore "
                         "it from a backup",
                         sealing->path, store->path);
    if (!crypto_base64_decode(row->text, plain) || plain->length < NONCE_SIZE + TAG_SIZE ||
        !run_cipher(sealing, row, (unsigned char *)plain->bytes,
                    plain->length - NONCE_SIZE - TAG_SIZE, false))
        return error_set(error, ERROR_INTERNAL,
                         "cannot decrypt Secret %s/%s: %s is not its key, or %s is damaged",
                         row->namespace, row->name, sealing->path, store->path);
    buffer_truncate(plain, plain->length - TAG_SIZE);
    buffer_consume(plain, NONCE_SIZE);
    return 0;
}

static bool stop_at_first(void *context, const struct object_row *row)
{
    (void)context, (void)row;
    return false;
}

int sealing_open(struct store *store, const char *folder, struct error *error)
{
    store->sealing = memory_allocate(sizeof *store->sealing);
    store->sealing->path = text_format("%s/secrets.key", folder);
    if (file_exists(store->sealing->path) && read_key(store->sealing, error) < 0)
        return -1;
    return object_table_scan(store, &(struct object_filter){.resource = SEALED_RESOURCE},
                             stop_at_first, NULL, error);
}

void sealing_destroy(struct sealing *sealing)
{
    if (!sealing)
        return;
    OPENSSL_cleanse(sealing->key, KEY_SIZE);
    free(sealing->path);
    free(sealing);
}
