#include "adapters/pod_template.h"

#include "adapters/paths.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

json_t *pod_template_container(const json_t *template, size_t index)
{
    const json_t *first = tree_get(template, "spec", "initContainers");
    if (index < json_array_size(first))
        return json_array_get(first, index);
    return json_array_get(tree_get(template, "spec", "containers"), index - json_array_size(first));
}

void pod_template_put_variable(json_t *container, const json_t *variable)
{
    json_t *variables = path_ensure_array(container, "env");
    bool replaced = false;
    TREE_EACH_ITEM (present, variables) {
        if (text_equal(tree_string(present, "name"), tree_string(variable, "name"))) {
            json_array_set_new(variables, present_index, json_deep_copy(variable));
            replaced = true;
        }
    }
    if (!replaced)
        json_array_append_new(variables, json_deep_copy(variable));
}

void pod_template_set_variable(json_t *container, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *value = text_format_list(format, arguments);
    va_end(arguments);
    json_auto_t *variable =
        json_pack("{s:o, s:o}", "name", tree_new_string(name), "value", tree_new_string(value));
    pod_template_put_variable(container, variable);
}
