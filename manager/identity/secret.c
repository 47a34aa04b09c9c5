#include "manager/identity/secret.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/text.h"

#define CALL_TIMEOUT (5 * CLOCK_SECOND)

static char *path_of(const char *namespace, const char *name)
{
    struct buffer path = {0};
    kube_path(&path, "v1", "secrets", namespace, name);
    return buffer_take(&path);
}

struct secret_address secret_address_of(const char *namespace, const char *name)
{
    return (struct secret_address){name, text_format("the Secret %s/%s", namespace, name),
                                   path_of(namespace, NULL), path_of(namespace, name)};
}

void secret_address_release(struct secret_address *address)
{
    free(address->title);
    free(address->collection_path);
    free(address->path);
    *address = (struct secret_address){0};
}

json_t *secret_create(const struct secret_address *address)
{
    return json_pack("{ss ss s{ss} ss}", "apiVersion", "v1", "kind", "Secret", "metadata", "name",
                     address->name, "type", "Opaque");
}

char *secret_get(const json_t *secret, const char *key)
{
    SCOPED(buffer_release) struct buffer value = {0};
    if (!crypto_base64_decode(tree_string(secret, "data", key), &value) || value.length == 0 ||
        strlen(buffer_text(&value)) != value.length)
        return NULL;
    return buffer_take(&value);
}

void secret_set(json_t *secret, const char *key, const char *text)
{
    SCOPED_FREE char *encoded = crypto_base64_encode(text, strlen(text));
    tree_set_string(secret, encoded, "data", key);
}

struct kube_request secret_read_request(const struct secret_address *address)
{
    return (struct kube_request){.path = address->path, .timeout = CALL_TIMEOUT};
}

struct kube_request secret_write_request(const struct secret_address *address, const json_t *secret)
{
    bool exists = tree_get(secret, "metadata", "resourceVersion");
    return (struct kube_request){.method = exists ? "PUT" : "POST",
                                 .path = exists ? address->path : address->collection_path,
                                 .body = secret,
                                 .timeout = CALL_TIMEOUT};
}
