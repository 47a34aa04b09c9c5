#include "worker-agent/process/environment.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "worker-agent/backend/node_options.h"
#include "worker-agent/process/copied_values.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define INHERITED                                                                                  \
    "PATH,HOME,USER,LOGNAME,SHELL,LANG,LANGUAGE,TZ,TMPDIR,LD_LIBRARY_PATH,VIRTUAL_ENV,"            \
    "CONDA_PREFIX,SSL_CERT_FILE,SSL_CERT_DIR"

json_t *environment_inherited(const char *extra, struct error *error)
{
    SCOPED_FREE char *list = text_format(INHERITED ",%s", extra ? extra : "");
    json_auto_t *names = node_options_split(list);
    TREE_EACH_ITEM (item, names) {
        const char *name = tree_as_string(item);
        if (text_equal(name, "KUBECONFIG") || strchr(name, '=')) {
            error_set(error, ERROR_INVALID, "--pass-env %s: %s", name,
                      strchr(name, '=') ? "give only the name of a variable"
                                        : "jobs are never given the agent's credentials");
            return NULL;
        }
    }
    json_t *variables = json_pack("{ss}", "PATH", DEFAULT_PATH);
    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        SCOPED_FREE char *name = text_copy_part(*entry, length);
        if ((*entry)[length] &&
            (text_starts_with(name, "LC_") || tree_contains_string(names, name)))
            tree_set_string(variables, *entry + length + 1, name);
    }
    return variables;
}

/* Appends what the start of `text` stands for, and returns the rest. */
static const char *expand_next(const json_t *variables, const char *text, const char *last_close,
                               struct buffer *result)
{
    if (text_starts_with(text, "$$")) {
        buffer_append_text(result, "$");
        return text + 2;
    }
    if (!text_starts_with(text, "$(") || !last_close || last_close < text) {
        size_t length = 1 + strcspn(text + 1, "$");
        buffer_append(result, text, length);
        return text + length;
    }
    size_t length = strcspn(text, ")") + 1;
    SCOPED_FREE char *name = text_copy_part(text + 2, length - 3);
    const json_t *value = json_object_get(variables, name);
    if (value)
        buffer_append_text(result, tree_as_string(value));
    else
        buffer_append(result, text, length);
    return text + length;
}

json_t *environment_expand(struct environment_source *source, const json_t *variables,
                           const char *text, struct error *error)
{
    SCOPED(buffer_release) struct buffer result = {0};
    const char *last_close = strrchr(text, ')');
    while (*text && result.length <= source->budget)
        text = expand_next(variables, text, last_close, &result);
    if (result.length > source->budget) {
        error_set(error, ERROR_INVALID, "the command and variables are too large for a process");
        return NULL;
    }
    source->budget -= result.length;
    return tree_new_string(buffer_text(&result));
}

static json_t *read_field(const json_t *pod, const char *path, struct error *error)
{
    static const struct {
        const char *path, *part, *member;
    } fields[] = {
        {"metadata.name", "metadata", "name"},
        {"metadata.namespace", "metadata", "namespace"},
        {"metadata.uid", "metadata", "uid"},
        {"metadata.labels['", "metadata", "labels"},
        {"metadata.annotations['", "metadata", "annotations"},
        {"spec.nodeName", "spec", "nodeName"},
        {"spec.serviceAccountName", "spec", "serviceAccountName"},
        {"status.podIP", "status", "podIP"},
        {"status.podIPs", "status", "podIP"},
        {"status.hostIP", "status", "podIP"},
        {"status.hostIPs", "status", "podIP"},
    };
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        const char *known = fields[index].path;
        const json_t *value = tree_get(pod, fields[index].part, fields[index].member);
        if (text_equal(path, known))
            return json_string(tree_as_string(value));
        if (text_ends_with(known, "['") && text_starts_with(path, known)) {
            const char *rest = path + strlen(known);
            SCOPED_FREE char *key = text_copy_part(rest, strcspn(rest, "'"));
            return json_string(tree_string(value, key));
        }
    }
    error_set(error, ERROR_INVALID, "fieldRef: a pod has no field \"%s\"", path);
    return NULL;
}

static json_t *read_resource(const struct environment_source *source, const json_t *container,
                             const json_t *reference, struct error *error)
{
    const char *owner = tree_string(reference, "containerName");
    if (!text_is_empty(owner) && !text_equal(owner, tree_string(container, "name")))
        container = tree_find(tree_get(source->pod, "spec", "containers"), "name", owner);
    const char *path = tree_string(reference, "resource");
    bool is_limit = text_starts_with(path, "limits.");
    if (!container || (!is_limit && !text_starts_with(path, "requests."))) {
        error_set(error, ERROR_INVALID, "resourceFieldRef: the pod has no such container or \"%s\"",
                  path);
        return NULL;
    }
    const char *resource = path + strcspn(path, ".") + 1;
    const json_t *value = is_limit ? NULL : tree_get(container, "resources", "requests", resource);
    if (!value)
        value = tree_get(container, "resources", "limits", resource);
    if (!value && is_limit)
        value = tree_get(source->allocatable, resource);
    int64_t amount = quantity_amount(resource, value);
    int64_t divisor = quantity_amount(resource, tree_get(reference, "divisor"));
    if (divisor == 0)
        divisor = text_equal(resource, "cpu") ? 1000 : 1;
    return json_sprintf("%" PRId64, amount / divisor + (amount % divisor != 0));
}

static int add_variable(struct environment_source *source, const json_t *container,
                        const json_t *entry, json_t *variables, struct error *error)
{
    const json_t *from = tree_get(entry, "valueFrom");
    json_t *value;
    if (json_object_size(from) == 0)
        value = environment_expand(source, variables, tree_string(entry, "value"), error);
    else if (tree_get(from, "fieldRef"))
        value = read_field(source->pod, tree_string(from, "fieldRef", "fieldPath"), error);
    else if (tree_get(from, "resourceFieldRef"))
        value = read_resource(source, container, tree_get(from, "resourceFieldRef"), error);
    else
        return copied_values_add_one(source->copies, entry, variables, error);
    if (!value)
        return -1;
    json_object_set_new(variables, tree_string(entry, "name"), value);
    return 0;
}

json_t *environment_of_container(struct environment_source *source, const json_t *container,
                                 struct error *error)
{
    json_auto_t *variables = json_object();
    TREE_EACH_ITEM (from, tree_get(container, "envFrom"))
        if (copied_values_add_all(source->copies, from, variables, error) < 0) {
            error_wrap(error, "envFrom");
            return NULL;
        }
    TREE_EACH_ITEM (entry, tree_get(container, "env"))
        if (add_variable(source, container, entry, variables, error) < 0) {
            error_wrap(error, "env %s", tree_string(entry, "name"));
            return NULL;
        }
    return TAKE(variables);
}
