#include "manager/resources/quota.h"

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "manager/resources/columns.h"
#include "manager/resources/rules.h"

/* Kueue's limits. */
enum {
    GROUP_LIMIT = 16,
    LIMIT_PER_GROUP = 64,
    LIMIT_IN_ALL = 256
};

static int check_amounts(json_t *quota, const char *path, struct findings *findings,
                         struct error *error)
{
    static const char *const names[] = {"nominalQuota", "borrowingLimit", "lendingLimit"};
    (void)findings;
    int64_t amounts[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error cause;
        const json_t *value = tree_get(quota, names[i]);
        if (value && quantity_parse(tree_string(quota, "name"), value, &amounts[i], &cause) < 0)
            return error_field(error, path, "%s: %s", names[i], cause.message);
    }
    if (amounts[2] > amounts[0])
        return error_field(error, path, "lendingLimit must not be above nominalQuota");
    return 0;
}

static const struct field resource_fields[] = {
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_RESOURCE},
    {"nominalQuota", FIELD_QUANTITY, .flags = FIELD_REQUIRED},
    {"borrowingLimit", .type = FIELD_QUANTITY},
    {"lendingLimit", .type = FIELD_QUANTITY},
    {0},
};

static const struct field flavor_fields[] = {
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
    {"resources", FIELD_OBJECT, FIELD_REQUIRED | FIELD_LIST, resource_fields,
     .check = check_amounts},
    {0},
};

const struct field quota_group_fields[] = {
    {"coveredResources", FIELD_STRING, FIELD_REQUIRED | FIELD_LIST, .form = NAME_RESOURCE},
    {"flavors", FIELD_OBJECT, FIELD_REQUIRED | FIELD_LIST, .members = flavor_fields},
    {0},
};

const struct field quota_fair_sharing_fields[] = {
    {"weight", .type = FIELD_QUANTITY},
    {0},
};

static int check_flavor(const json_t *flavor, const json_t *covered, const char *path,
                        const char *missing_parent, struct error *error)
{
    const json_t *quotas = tree_get(flavor, "resources");
    TREE_EACH_ITEM (name, covered)
        if (!tree_find(quotas, "name", tree_as_string(name)))
            return error_field(error, path, "must list every covered resource, but lacks \"%s\"",
                               tree_as_string(name));
    TREE_EACH_ITEM (quota, quotas) {
        const char *name = tree_string(quota, "name");
        if (!tree_contains_string(covered, name))
            return error_field(error, path, "\"%s\" is not among the coveredResources", name);
        const char *limit = tree_get(quota, "borrowingLimit") ? "borrowingLimit" : "lendingLimit";
        if (missing_parent && tree_get(quota, limit))
            return error_field(error, path, "the %s of \"%s\" needs a cohort: set spec.%s", limit,
                               name, missing_parent);
    }
    return rules_unique(quotas, "name", path, error);
}

static int check_group(const json_t *group, size_t index, const char *missing_parent,
                       struct error *error)
{
    const json_t *covered = tree_get(group, "coveredResources");
    SCOPED_FREE char *covered_path =
        text_format("spec.resourceGroups[%zu].coveredResources", index);
    SCOPED_FREE char *flavors_path = text_format("spec.resourceGroups[%zu].flavors", index);
    if (rules_at_most(covered, LIMIT_PER_GROUP, covered_path, error) < 0 ||
        rules_at_most(tree_get(group, "flavors"), LIMIT_PER_GROUP, flavors_path, error) < 0)
        return -1;
    TREE_EACH_ITEM (flavor, tree_get(group, "flavors")) {
        SCOPED_FREE char *path = text_format("%s[%zu].resources", flavors_path, flavor_index);
        if (check_flavor(flavor, covered, path, missing_parent, error) < 0)
            return -1;
    }
    return 0;
}

int quota_check(const json_t *spec, const char *parent_field, struct error *error)
{
    const char *path = "spec.resourceGroups";
    const json_t *groups = tree_get(spec, "resourceGroups");
    if (rules_at_most(groups, GROUP_LIMIT, path, error) < 0)
        return -1;
    const char *missing_parent = *tree_string(spec, parent_field) ? NULL : parent_field;
    json_auto_t *resources = json_array();
    json_auto_t *flavors = json_array();
    TREE_EACH_ITEM (group, groups) {
        if (check_group(group, group_index, missing_parent, error) < 0)
            return -1;
        json_array_extend(resources, tree_get(group, "coveredResources"));
        json_array_extend(flavors, tree_get(group, "flavors"));
    }
    if (json_array_size(resources) > LIMIT_IN_ALL || json_array_size(flavors) > LIMIT_IN_ALL)
        return error_field(error, path, "must have at most %d resources and %d flavors in all",
                           LIMIT_IN_ALL, LIMIT_IN_ALL);
    if (rules_unique(resources, NULL, path, error) < 0)
        return -1;
    return rules_unique(flavors, "name", path, error);
}

/* Adds up one member of each resource of each flavor. */
static void add_flavors(json_t *total, const json_t *flavors, const char *member)
{
    TREE_EACH_ITEM (flavor, flavors)
        TREE_EACH_ITEM (resource, tree_get(flavor, "resources")) {
            const char *name = tree_string(resource, "name");
            int64_t sum = 0;
            if (__builtin_add_overflow(amounts_get(total, name),
                                       quantity_amount(name, tree_get(resource, member)), &sum))
                sum = INT64_MAX;
            amounts_set(total, name, sum);
        }
}

static json_t *total_nominal(const json_t *object)
{
    json_t *total = json_object();
    TREE_EACH_ITEM (group, tree_get(object, "spec", "resourceGroups"))
        add_flavors(total, tree_get(group, "flavors"), "nominalQuota");
    return total;
}

static json_t *total_usage(const json_t *object)
{
    json_t *total = json_object();
    add_flavors(total, tree_get(object, "status", "flavorsUsage"), "total");
    return total;
}

void quota_write_nominal(struct buffer *text, const json_t *object)
{
    json_auto_t *nominal = total_nominal(object);
    column_write_plain(text, nominal);
}

void quota_write_usage(struct buffer *text, const json_t *object)
{
    json_auto_t *usage = total_usage(object);
    column_write_plain(text, usage);
}

void quota_write_usage_of_nominal(struct buffer *text, const json_t *object)
{
    json_auto_t *nominal = total_nominal(object);
    json_auto_t *usage = total_usage(object);
    TREE_EACH_MEMBER (name, quota, nominal) {
        column_separate(text);
        buffer_format(text, "%s=%s/%s", name, quantity_format(name, amounts_get(usage, name)).text,
                      tree_as_string(quota));
    }
}
