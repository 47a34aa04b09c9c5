#include "manager/identity/keys.h"

#include <ctype.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/auth/admin.h"
#include "manager/auth/serving.h"
#include "manager/auth/tokens.h"
#include "manager/identity/secret.h"

enum {
    SECRET_DIGITS = 64,
    SEALING_BYTES = 32,
    FILE_LIMIT = 64 * 1024
};

static const struct {
    const char *entry; /* in the Secret */
    const char *file;
    mode_t mode;
} places[KEY_COUNT] = {
    [KEY_AUTHORITY_KEY] = {"ca.key", "tls/ca.key", 0600},
    [KEY_AUTHORITY] = {"ca.crt", "tls/ca.crt", 0644},
    [KEY_SEALING] = {"secrets.key", "secrets.key", 0600},
    [KEY_WEBHOOK] = {"webhook.key", "webhook.key", 0600},
    [KEY_REPLICA] = {"replica.key", "replica.key", 0600},
    [KEY_ADMIN] = {"admin.token", ADMIN_KUBECONFIG, 0600},
};

void keys_release(struct keys *keys)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        free(TAKE(keys->values[key]));
}

/* Editors and shells add a newline, which makes no other key of it. PEM is kept as it is. */
static char *trim(enum key key, char *value)
{
    if (!value || key == KEY_AUTHORITY || key == KEY_AUTHORITY_KEY)
        return value;
    for (size_t length = strlen(value); length > 0 && isspace((unsigned char)value[length - 1]);)
        value[--length] = '\0';
    return value;
}

static bool is_secret(const char *text)
{
    return strlen(text) == SECRET_DIGITS && strspn(text, "0123456789abcdef") == SECRET_DIGITS;
}

/* It is tried out, at a date when it is valid, since today's may be wrong. */
static int check_authority(const struct keys *keys, struct error *error)
{
    const struct certificate authority = {keys->values[KEY_AUTHORITY],
                                          keys->values[KEY_AUTHORITY_KEY]};
    int64_t date = certificate_start(authority.certificate) + CLOCK_SECOND;
    json_auto_t *hosts = json_pack("[s]", "localhost");
    SCOPED(certificate_release) struct certificate trial = {0};
    if (certificate_check_pair(&authority, error) < 0 ||
        certificate_issue(&authority, hosts, date, CLOCK_DAY, &trial, error) < 0 ||
        certificate_verify(trial.certificate, authority.certificate, date, error) < 0)
        return error_wrap(error, "must be a CA's certificate, and ca.key its key");
    return 0;
}

/* The error says what is wrong, and not with what. */
static int check(const struct keys *keys, enum key key, struct error *error)
{
    const char *value = keys->values[key];
    SCOPED(buffer_release) struct buffer bytes = {0};
    if (text_is_empty(value))
        return error_set(error, ERROR_INVALID, "is missing, or is not text");
    if (key == KEY_AUTHORITY)
        return check_authority(keys, error);
    if (key == KEY_SEALING &&
        (!crypto_base64_decode(value, &bytes) || bytes.length != SEALING_BYTES))
        return error_set(error, ERROR_INVALID, "must hold %d bytes, in base64", SEALING_BYTES);
    if ((key == KEY_WEBHOOK || key == KEY_REPLICA) && !is_secret(value))
        return error_set(error, ERROR_INVALID, "must be %d lower-case hex digits", SECRET_DIGITS);
    if (key == KEY_ADMIN &&
        (!text_starts_with(value, TOKEN_PREFIX) || !is_secret(value + strlen(TOKEN_PREFIX))))
        return error_set(error, ERROR_INVALID, "must be a token of Ferry's");
    return 0;
}

int keys_decode(const json_t *secret, struct keys *keys, struct error *error)
{
    keys_release(keys);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        keys->values[key] = trim(key, secret_get(secret, places[key].entry));
        if (check(keys, key, error) < 0)
            return error_wrap(error, "%s", places[key].entry);
    }
    return 0;
}

void keys_encode(const struct keys *keys, json_t *secret)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        secret_set(secret, places[key].entry, keys->values[key]);
}

const char *keys_difference(const struct keys *left, const struct keys *right)
{
    for (enum key key = 0; key < KEY_ADMIN; key++)
        if (!text_equal(left->values[key], right->values[key]))
            return places[key].entry;
    return NULL;
}

static char *path_of(const char *folder, enum key key)
{
    return text_format("%s/%s", folder, places[key].file);
}

int keys_load(const char *folder, struct keys *keys, struct error *error)
{
    keys_release(keys);
    for (enum key key = 0; key < KEY_ADMIN; key++) {
        SCOPED_FREE char *path = path_of(folder, key);
        SCOPED(buffer_release) struct buffer contents = {0};
        if (!file_exists(path))
            continue;
        if (file_read(path, FILE_LIMIT, &contents, error) < 0)
            return -1;
        keys->values[key] = trim(key, text_copy(buffer_text(&contents)));
    }
    struct error ignored;
    keys->values[KEY_ADMIN] = admin_read_token(folder, &ignored);
    if (check(keys, KEY_ADMIN, &ignored) < 0)
        free(TAKE(keys->values[KEY_ADMIN]));
    return 0;
}

static int make(struct keys *keys, enum key key, struct error *error)
{
    if (key == KEY_AUTHORITY) {
        struct certificate authority = {0};
        int result = serving_create_authority(&authority, error);
        free(keys->values[KEY_AUTHORITY_KEY]);
        keys->values[KEY_AUTHORITY_KEY] = authority.key;
        keys->values[key] = authority.certificate;
        return result;
    }
    if (key == KEY_SEALING) {
        unsigned char bytes[SEALING_BYTES];
        if (RAND_priv_bytes(bytes, sizeof bytes) != 1)
            return error_set(error, ERROR_INTERNAL, "cannot make a key for Secrets");
        keys->values[key] = crypto_base64_encode(bytes, sizeof bytes);
        return 0;
    }
    char digits[SECRET_DIGITS + 1];
    crypto_random_hex(digits, sizeof digits);
    keys->values[key] = key == KEY_ADMIN ? tokens_make() : text_copy(digits);
    return 0;
}

static int check_file(const char *folder, const struct keys *keys, enum key key,
                      struct error *error)
{
    return check(keys, key, error) < 0 ? error_wrap(error, "%s/%s", folder, places[key].file) : 0;
}

int keys_complete(const char *folder, struct keys *keys, struct error *error)
{
    for (enum key key = KEY_AUTHORITY; key < KEY_COUNT; key++)
        if (!keys->values[key] && make(keys, key, error) < 0)
            return -1;
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (check_file(folder, keys, key, error) < 0)
            return -1;
    return 0;
}

static int store_key(const char *path, enum key key, const char *value, struct error *error)
{
    bool is_pem = key == KEY_AUTHORITY || key == KEY_AUTHORITY_KEY;
    SCOPED_FREE char *text = text_format("%s%s", value, is_pem ? "" : "\n");
    return file_write(path, text, strlen(text), places[key].mode, error);
}

static int set_aside(const char *path, enum key key, const char *value, struct error *error)
{
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(value, strlen(value), digest);
    SCOPED_FREE char *aside = text_format("%s.replaced-%.8s", path, digest);
    log_warning("replacing %s with the one that the replicas share; the old one is now %s", path,
                aside);
    return store_key(aside, key, value, error);
}

static bool conflicts(const struct keys *own, const struct keys *shared, enum key key)
{
    return own->values[key] && !text_equal(own->values[key], shared->values[key]);
}

/* A database may hold Secrets that only its own key opens. And under another CA, its tokens are
 * another manager's, unless the replicas' secret shows that the CA alone was replaced. */
static int check_database(const char *folder, const struct keys *own, const struct keys *shared,
                          struct error *error)
{
    SCOPED_FREE char *database = text_format("%s/" STORE_FILE, folder);
    bool is_foreign = conflicts(own, shared, KEY_AUTHORITY) &&
                      !text_equal(own->values[KEY_REPLICA], shared->values[KEY_REPLICA]);
    if (!file_exists(database) || (!is_foreign && !conflicts(own, shared, KEY_SEALING)))
        return 0;
    return error_set(error, ERROR_CONFLICT, "%s/%s differs, and %s was written with it", folder,
                     places[is_foreign ? KEY_AUTHORITY : KEY_SEALING].file, STORE_FILE);
}

int keys_adopt(const char *folder, const struct keys *keys, struct error *error)
{
    SCOPED(keys_release) struct keys own = {0};
    SCOPED_FREE char *certificates = text_format("%s/tls", folder);
    if (keys_load(folder, &own, error) < 0 || check_database(folder, &own, keys, error) < 0 ||
        file_make_folder(certificates, error) < 0)
        return -1;
    for (enum key key = 0; key < KEY_ADMIN; key++) {
        SCOPED_FREE char *path = path_of(folder, key);
        if (text_equal(own.values[key], keys->values[key]))
            continue;
        if ((own.values[key] && set_aside(path, key, own.values[key], error) < 0) ||
            store_key(path, key, keys->values[key], error) < 0)
            return -1;
    }
    return 0;
}

int keys_prepare_solo(const char *folder, struct keys *keys, struct error *error)
{
    if (file_make_folder(folder, error) < 0 || keys_load(folder, keys, error) < 0)
        return -1;
    for (enum key key = KEY_WEBHOOK; key <= KEY_REPLICA; key++) {
        SCOPED_FREE char *path = path_of(folder, key);
        if (!keys->values[key] &&
            (make(keys, key, error) < 0 || store_key(path, key, keys->values[key], error) < 0))
            return -1;
        if (check_file(folder, keys, key, error) < 0)
            return -1;
    }
    return 0;
}
