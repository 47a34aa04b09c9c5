#include "manager/resources/override_rules.h"

#include <string.h>

#include "common/selector.h"
#include "common/text.h"

#define NO_RESOURCES "an override may not change resources, which quota is charged by"

const struct field override_rules_variable_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"value", .type = FIELD_STRING},
    {"valueFrom", .type = FIELD_OBJECT},
    {0},
};

static const struct field named_fields[] = {{"name", FIELD_STRING, .flags = FIELD_REQUIRED}, {0}};

static const struct field mount_fields[] = {
    {"mountPath", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"name", .type = FIELD_STRING},
    {"readOnly", .type = FIELD_BOOLEAN},
    {0},
};

static const struct field container_fields[] = {
    {"name", FIELD_STRING, .flags = FIELD_REQUIRED},
    {"image", .type = FIELD_STRING},
    {"command", FIELD_STRING, .flags = FIELD_LIST},
    {"args", FIELD_STRING, .flags = FIELD_LIST},
    {"env", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = override_rules_variable_fields},
    {"envFrom", FIELD_OBJECT, .flags = FIELD_LIST},
    {"volumeMounts", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = mount_fields},
    {0},
};

static const struct field pod_fields[] = {
    {"containers", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = container_fields},
    {"initContainers", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = container_fields},
    {"volumes", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = named_fields},
    {"imagePullSecrets", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = named_fields},
    {"schedulingGates", FIELD_OBJECT, FIELD_LIST | FIELD_OPEN, .members = named_fields},
    {"serviceAccountName", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"nodeSelector", .type = FIELD_LABELS},
    {"affinity", .type = FIELD_OBJECT},
    {"tolerations", FIELD_OBJECT, FIELD_LIST, .members = fields_of_toleration},
    {0},
};

static const struct field template_fields[] = {
    {"metadata", FIELD_OBJECT, .members = fields_of_metadata},
    {"spec", FIELD_OBJECT, FIELD_OPEN, .members = pod_fields},
    {0},
};

/* Setting resources is one way to change them. Dropping the containers that have them is another.
 */
static int check_keeps_resources(const json_t *object, const char *path, struct error *error)
{
    TREE_EACH_MEMBER (key, value, object) {
        bool lists_containers = text_equal(key, "containers") || text_equal(key, "initContainers");
        SCOPED_FREE char *inner = text_format("%s.%s", path, key);
        if (text_equal(key, "resources") || text_equal(key, "overhead") ||
            text_equal(key, "$patch") || text_equal(key, "$retainKeys") ||
            (json_is_null(value) && (lists_containers || text_equal(key, "spec"))))
            return error_field(error, inner, NO_RESOURCES);
        if (text_equal(key, "spec") && check_keeps_resources(value, inner, error) < 0)
            return -1;
        TREE_EACH_ITEM (container, lists_containers ? value : NULL) {
            SCOPED_FREE char *item = text_format("%s[%zu]", inner, container_index);
            if (check_keeps_resources(container, item, error) < 0)
                return -1;
        }
    }
    return 0;
}

static int check_template(json_t *template, const char *path, struct findings *findings,
                          struct error *error)
{
    /* On a copy, since checking drops nulls, and here a null removes a field from the pods. */
    json_auto_t *copy = json_deep_copy(template);
    if (check_keeps_resources(template, path, error) < 0 ||
        fields_check(copy, path, template_fields, findings, error) < 0)
        return -1;
    SCOPED_FREE char *tolerations = text_format("%s.spec.tolerations", path);
    return selector_validate_tolerations(tree_get(copy, "spec", "tolerations"), tolerations, error);
}

static int check_registry(json_t *value, const char *path, struct findings *findings,
                          struct error *error)
{
    (void)findings;
    const char *registry = tree_as_string(value);
    if (strstr(registry, "://") || strpbrk(registry, " \t\r\n@") || registry[0] == '/')
        return error_field(error, path,
                           "must be a host with an optional path, such as registry.example/mirror");
    return 0;
}

const struct field override_rules_fields[] = {
    {"podSets", FIELD_STRING, .flags = FIELD_LIST},
    {"template", FIELD_OBJECT, .check = check_template},
    {"imageRegistry", FIELD_STRING, .check = check_registry},
    {0},
};
