#include "worker-agent/process/copied_values.h"

#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/model/marks.h"

struct source {
    const char *kind;
    const char *name;
    const json_t *reference;
    const json_t *data;
};

/* Returns 1 if the object is there, and 0 if it is not and need not be. */
static int find_source(const json_t *copies, const json_t *secret, const json_t *config_map,
                       struct source *source, struct error *error)
{
    if (!secret && !config_map)
        return error_set(error, ERROR_INVALID, "a process worker cannot read that kind of source");
    source->kind = secret ? "Secret" : "ConfigMap";
    source->reference = secret ? secret : config_map;
    source->name = tree_string(source->reference, "name");
    TREE_EACH_ITEM (copy, copies)
        if (text_equal(tree_string(copy, "kind"), source->kind) &&
            text_equal(tree_string(copy, "metadata", "name"), source->name)) {
            source->data = tree_get(copy, "data");
            return 1;
        }
    if (tree_is_true(source->reference, "optional"))
        return 0;
    return error_set(error, ERROR_NOT_FOUND,
                     "a process worker has no %s %s; label it " LABEL_COPY "=true", source->kind,
                     source->name);
}

static int add_value(const struct source *source, const char *key, const char *name,
                     json_t *variables, struct error *error)
{
    SCOPED(buffer_release) struct buffer value = {0};
    if (text_equal(source->kind, "Secret"))
        crypto_base64_decode(tree_string(source->data, key), &value);
    else
        buffer_append_text(&value, tree_string(source->data, key));
    if (strlen(buffer_text(&value)) == value.length &&
        json_object_set_new(variables, name, json_string(buffer_text(&value))) == 0)
        return 0;
    return error_set(error, ERROR_INVALID, "the key %s of %s %s is not UTF-8 text", key,
                     source->kind, source->name);
}

int copied_values_add_one(const json_t *copies, const json_t *entry, json_t *variables,
                          struct error *error)
{
    struct source source = {0};
    int found = find_source(copies, tree_get(entry, "valueFrom", "secretKeyRef"),
                            tree_get(entry, "valueFrom", "configMapKeyRef"), &source, error);
    if (found <= 0)
        return found;
    const char *key = tree_string(source.reference, "key");
    if (tree_get(source.data, key))
        return add_value(&source, key, tree_string(entry, "name"), variables, error);
    if (tree_is_true(source.reference, "optional"))
        return 0;
    return error_set(error, ERROR_NOT_FOUND, "%s %s has no key %s", source.kind, source.name, key);
}

int copied_values_add_all(const json_t *copies, const json_t *entry, json_t *variables,
                          struct error *error)
{
    struct source source = {0};
    if (find_source(copies, tree_get(entry, "secretRef"), tree_get(entry, "configMapRef"), &source,
                    error) < 0)
        return -1;
    TREE_EACH_MEMBER (key, unused, source.data) {
        SCOPED_FREE char *name = text_format("%s%s", tree_string(entry, "prefix"), key);
        if (add_value(&source, key, name, variables, error) < 0)
            return -1;
    }
    return 0;
}
