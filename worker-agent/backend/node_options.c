#include "worker-agent/backend/node_options.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"

json_t *node_options_split(const char *text)
{
    json_t *items = json_array();
    while (!text_is_empty(text)) {
        text += strspn(text, ", \t\r\n");
        size_t length = strcspn(text, ",");
        size_t trimmed = length;
        while (trimmed > 0 && isspace((unsigned char)text[trimmed - 1]))
            trimmed--;
        SCOPED_FREE char *item = text_copy_part(text, trimmed);
        if (trimmed > 0)
            json_array_append_new(items, tree_new_string(item));
        text += length;
    }
    return items;
}

/* Ends `text` at the separator, and returns what followed it, or NULL if there is none. */
static char *cut(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found)
        *found++ = '\0';
    return found;
}

static int check_label(const char *key, const char *value, struct error *error)
{
    if (name_check(NAME_LABEL_KEY, key, "key", error) < 0)
        return -1;
    return name_check(NAME_LABEL_VALUE, value, "value", error);
}

static int add_resource(char *item, json_t *amounts, struct error *error)
{
    const char *quantity = cut(item, '=');
    int64_t amount;
    if (!quantity)
        return error_set(error, ERROR_INVALID, "expected NAME=QUANTITY, such as cpu=8");
    if (name_check(NAME_RESOURCE, item, "name", error) < 0 ||
        quantity_parse_text(item, quantity, &amount, error) < 0)
        return -1;
    amounts_set(amounts, item, amount);
    return 0;
}

static int add_label(char *item, json_t *labels, struct error *error)
{
    const char *value = cut(item, '=');
    if (!value)
        return error_set(error, ERROR_INVALID, "expected KEY=VALUE");
    if (check_label(item, value, error) < 0)
        return -1;
    tree_set_string(labels, value, item);
    return 0;
}

static int add_taint(char *item, json_t *taints, struct error *error)
{
    const char *effect = cut(item, ':');
    const char *value = cut(item, '=');
    if (!text_equal(effect, "NoSchedule") && !text_equal(effect, "PreferNoSchedule") &&
        !text_equal(effect, "NoExecute"))
        return error_set(error, ERROR_INVALID,
                         "expected KEY[=VALUE]:EFFECT, where the effect is NoSchedule, "
                         "PreferNoSchedule or NoExecute");
    if (check_label(item, value ? value : "", error) < 0)
        return -1;
    json_array_append_new(taints,
                          json_pack("{ss ss* ss}", "key", item, "value", value, "effect", effect));
    return 0;
}

static int add_each(const char *flag, const char *text,
                    int (*add)(char *, json_t *, struct error *), json_t *target,
                    struct error *error)
{
    json_auto_t *items = node_options_split(text);
    TREE_EACH_ITEM (item, items) {
        SCOPED_FREE char *copy = text_copy(tree_as_string(item));
        if (add(copy, target, error) < 0)
            return error_wrap(error, "%s %s", flag, tree_as_string(item));
    }
    return 0;
}

int node_options_resources(const char *text, json_t *amounts, struct error *error)
{
    return add_each("--node-resources", text, add_resource, amounts, error);
}

int node_options_labels(const char *text, json_t *labels, struct error *error)
{
    return add_each("--node-labels", text, add_label, labels, error);
}

int node_options_taints(const char *text, json_t *taints, struct error *error)
{
    return add_each("--node-taints", text, add_taint, taints, error);
}
