/* ConfigMap and Secret. Their maps are checked here rather than by a table of fields, because no
 * error may quote a value. */
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "manager/resources/behavior.h"
#include "manager/resources/rules.h"

enum {
    DATA_SIZE_LIMIT = 1024 * 1024
};

/* A key becomes the name of a file. */
static bool is_data_key(const char *key)
{
    size_t length =
        strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    return length > 0 && length <= NAME_SUBDOMAIN_LIMIT && !key[length] && !text_equal(key, ".") &&
           !text_starts_with(key, "..");
}

/* Checks one map of an object, and adds the bytes that it stands for to `size`. */
static int check_data(json_t *object, const char *field, bool encoded, size_t *size,
                      struct error *error)
{
    json_t *data = tree_get(object, field);
    if (data && !json_is_object(data))
        return error_field(error, field, "must be a map of keys to strings");
    TREE_EACH_MEMBER (key, value, data) {
        if (!is_data_key(key))
            return error_field(error, field,
                               "each key must be 1 to 253 letters, digits, '-', '_' or '.', and "
                               "neither be '.' nor start with '..'");
        SCOPED(buffer_release) struct buffer decoded = {0};
        if (json_is_null(value))
            json_object_set_new(data, key, json_string(""));
        else if (!json_is_string(value))
            return error_field(error, field,
                               "the value of \"%s\" must be a string (put it in quotes)", key);
        else if (encoded && !crypto_base64_decode(tree_as_string(value), &decoded))
            return error_field(error, field, "the value of \"%s\" must be base64", key);
        else
            *size += encoded ? decoded.length : json_string_length(value);
    }
    if (*size > DATA_SIZE_LIMIT)
        return error_field(error, field, "must hold at most %d bytes", DATA_SIZE_LIMIT);
    return 0;
}

static int check_frozen(const json_t *object, const json_t *old, struct error *error)
{
    if (!tree_is_true(old, "immutable"))
        return 0;
    if (rules_immutable(object, old, error, "immutable") < 0 ||
        rules_immutable(object, old, error, "data") < 0)
        return -1;
    return rules_immutable(object, old, error, "binaryData");
}

static void write_key_count(struct buffer *text, const json_t *object)
{
    buffer_format(text, "%zu",
                  json_object_size(tree_get(object, "data")) +
                      json_object_size(tree_get(object, "binaryData")));
}

static int admit_config_map(json_t *object, const json_t *old, struct findings *findings,
                            struct error *error)
{
    (void)findings;
    size_t size = 0;
    if (check_data(object, "data", false, &size, error) < 0 ||
        check_data(object, "binaryData", true, &size, error) < 0)
        return -1;
    TREE_EACH_MEMBER (key, value, tree_get(object, "binaryData"))
        if (tree_get(object, "data", key))
            return error_field(error, "binaryData", "\"%s\" is also a key of data", key);
    return check_frozen(object, old, error);
}

static const struct field config_map_fields[] = {
    {"data", .type = FIELD_ANY},
    {"binaryData", .type = FIELD_ANY},
    {"immutable", .type = FIELD_BOOLEAN},
    {0},
};

static const struct column config_map_columns[] = {
    NAME_COLUMN,
    {"Data", "How many keys it has", .write = write_key_count},
    AGE_COLUMN,
    {0},
};

static const struct resource_behavior config_map_behavior = {
    .fields = config_map_fields, .admit = admit_config_map, .columns = config_map_columns};

const struct resource config_map_resource = {
    IN_CORE_GROUP("configmaps"), .kind = "ConfigMap", .singular = "configmap",
    .short_names = NAMES("cm"),  .namespaced = true,  .behavior = &config_map_behavior,
};

static int admit_secret(json_t *object, const json_t *old, struct findings *findings,
                        struct error *error)
{
    (void)findings;
    size_t plain_size = 0;
    size_t encoded_size = 0;
    if (check_data(object, "stringData", false, &plain_size, error) < 0 ||
        check_data(object, "data", true, &encoded_size, error) < 0)
        return -1;
    TREE_EACH_MEMBER (key, value, tree_get(object, "stringData")) {
        SCOPED_FREE char *encoded =
            crypto_base64_encode(tree_as_string(value), json_string_length(value));
        tree_set_string(object, encoded, "data", key);
    }
    tree_remove(object, "stringData");
    size_t size = 0;
    if (plain_size > 0 && check_data(object, "data", true, &size, error) < 0)
        return -1;
    rules_default(object, "Opaque", "type");
    if (rules_immutable(object, old, error, "type") < 0)
        return -1;
    return check_frozen(object, old, error);
}

static const struct field secret_fields[] = {
    {"data", .type = FIELD_ANY},
    {"stringData", .type = FIELD_ANY},
    {"type", .type = FIELD_STRING},
    {"immutable", .type = FIELD_BOOLEAN},
    {0},
};

static const struct column secret_columns[] = {
    NAME_COLUMN,
    {"Type", "What it is for", .path = TREE_PATH("type")},
    {"Data", "How many keys it has", .write = write_key_count},
    AGE_COLUMN,
    {0},
};

static const struct resource_behavior secret_behavior = {
    .fields = secret_fields, .admit = admit_secret, .columns = secret_columns};

const struct resource secret_resource = {
    IN_CORE_GROUP("secrets"),     .kind = "Secret", .singular = "secret", .namespaced = true,
    .behavior = &secret_behavior,
};
