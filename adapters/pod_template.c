#include "adapters/pod_template.h"

#include "adapters/paths.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

typedef json_t *member_copier(const char *key, json_t *value);

static json_t *copy_members(const json_t *object, member_copier *copy_member)
{
    if (!json_is_object(object))
        return json_deep_copy(object);
    json_t *copy = json_object();
    TREE_EACH_MEMBER (key, value, object)
        json_object_set_new_nocheck(copy, key, copy_member(key, value));
    return copy;
}

/* Nothing edits a string or a number in place. */
static json_t *copy_whole(const char *key, json_t *value)
{
    (void)key;
    return json_is_object(value) || json_is_array(value) ? copy_members(value, copy_whole)
                                                         : json_incref(value);
}

static json_t *share_entries(json_t *value)
{
    return json_is_array(value) ? json_copy(value) : json_incref(value);
}

static json_t *copy_container_member(const char *key, json_t *value)
{
    bool is_edited = text_equal(key, "resources") || text_equal(key, "ports");
    return is_edited ? copy_whole(key, value) : share_entries(value);
}

static json_t *copy_spec_member(const char *key, json_t *value)
{
    if (!json_is_array(value) ||
        (!text_equal(key, "containers") && !text_equal(key, "initContainers")))
        return share_entries(value);
    json_t *containers = json_array();
    TREE_EACH_ITEM (container, value)
        json_array_append_new(containers, copy_members(container, copy_container_member));
    return containers;
}

static json_t *copy_template_member(const char *key, json_t *value)
{
    return text_equal(key, "spec") ? copy_members(value, copy_spec_member) : copy_whole(key, value);
}

json_t *pod_template_copy(const json_t *template)
{
    return copy_members(template, copy_template_member);
}

json_t *pod_template_container(const json_t *template, size_t index)
{
    const json_t *first = tree_get(template, "spec", "initContainers");
    if (index < json_array_size(first))
        return json_array_get(first, index);
    return json_array_get(tree_get(template, "spec", "containers"), index - json_array_size(first));
}

static void put_variable(json_t *container, json_t *variable)
{
    json_t *variables = path_ensure_array(container, "env");
    const char *name = tree_string(variable, "name");
    bool replaced = false;
    TREE_EACH_ITEM (present, variables) {
        if (text_equal(tree_string(present, "name"), name)) {
            json_array_set(variables, present_index, variable);
            replaced = true;
        }
    }
    if (!replaced)
        json_array_append(variables, variable);
}

void pod_template_put_variable(json_t *container, const json_t *variable)
{
    json_auto_t *copy = json_deep_copy(variable);
    put_variable(container, copy);
}

void pod_template_set_variable(json_t *container, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *value = text_format_list(format, arguments);
    va_end(arguments);
    json_auto_t *variable = json_object();
    tree_set_string(variable, name, "name");
    tree_set_string(variable, value, "value");
    put_variable(container, variable);
}
