#include "adapters/kinds/custom/custom_kind.h"

#include <ctype.h>
#include <string.h>

#include "adapters/paths.h"
#include "adapters/pod_template.h"
#include "adapters/status.h"
#include "common/base/text.h"
#include "common/model/members.h"

enum {
    LONGEST_PATH = 120
};

static int check_path(json_t *value, const char *path, struct findings *findings,
                      struct error *error)
{
    (void)findings;
    const char *text = tree_as_string(value);
    if (!*text || strlen(text) > LONGEST_PATH || *text == '.' || text_ends_with(text, ".") ||
        strstr(text, "..") || strpbrk(text, "[]{}$* "))
        return error_field(error, path, "must be field names joined by dots, as in spec.template");
    return 0;
}

static int check_spec_path(json_t *value, const char *path, struct findings *findings,
                           struct error *error)
{
    if (!text_starts_with(tree_as_string(value), "spec."))
        return error_field(error, path, "must start with \"spec.\"");
    return check_path(value, path, findings, error);
}

static int check_pod_set(json_t *rule, const char *path, struct findings *findings,
                         struct error *error)
{
    if (tree_get(rule, "forEach"))
        return tree_get(rule, "name")
                   ? error_field(error, path, "may have name or forEach, not both")
                   : 0;
    if (!*tree_string(rule, "name") || tree_get(rule, "nameFrom"))
        return error_field(error, path,
                           "needs either a name, or forEach with an optional nameFrom");
    if (tree_get(rule, "count") &&
        check_spec_path(tree_get(rule, "count"), path, findings, error) < 0)
        return -1;
    return check_spec_path(tree_get(rule, "template"), path, findings, error);
}

static int check_sign(json_t *sign, const char *path, struct findings *findings,
                      struct error *error)
{
    (void)findings;
    bool by_value = tree_get(sign, "path") || tree_get(sign, "values");
    bool is_whole = text_starts_with(tree_string(sign, "path"), "status.") &&
                    json_array_size(tree_get(sign, "values")) > 0;
    if (*tree_string(sign, "condition") ? by_value : !is_whole)
        return error_field(error, path,
                           "needs either a condition, or a path under status and its values");
    return 0;
}

static const struct field pod_set_fields[] = {
    {"name", FIELD_STRING, .form = NAME_DNS_LABEL},
    {"forEach", FIELD_STRING, .check = check_spec_path},
    {"nameFrom", FIELD_STRING, .check = check_path},
    {"template", FIELD_STRING, FIELD_REQUIRED, .check = check_path},
    {"count", FIELD_STRING, .check = check_path},
    {0},
};

static const struct field sign_fields[] = {
    {"condition", .type = FIELD_STRING},
    {"path", FIELD_STRING, .check = check_path},
    {"values", FIELD_STRING, .flags = FIELD_LIST},
    {0},
};

static const struct field definition_fields[] = {
    {"group", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
    {"version", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_1035},
    {"kind", FIELD_STRING, FIELD_REQUIRED, .form = NAME_LABEL_VALUE},
    {"plural", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_1035},
    {"podSets", FIELD_OBJECT, FIELD_LIST | FIELD_REQUIRED, pod_set_fields, .check = check_pod_set},
    {"suspend", FIELD_STRING, .check = check_spec_path},
    {"managedBy", FIELD_STRING, .check = check_spec_path},
    {"ttlSecondsAfterFinished", FIELD_STRING, .check = check_spec_path},
    {"activeDeadlineSeconds", FIELD_STRING, .check = check_spec_path},
    {"running", FIELD_OBJECT, FIELD_REQUIRED, sign_fields, .check = check_sign},
    {"succeeded", FIELD_OBJECT, 0, sign_fields, .check = check_sign},
    {"failed", FIELD_OBJECT, 0, sign_fields, .check = check_sign},
    {0},
};

static int check_identity(const json_t *definition, const json_t *old, struct error *error)
{
    const json_t *spec = tree_get(definition, "spec");
    const char *group = tree_string(spec, "group");
    const char *kind = tree_string(spec, "kind");
    SCOPED_FREE char *name = text_format("%s.%s", tree_string(spec, "plural"), group);
    if (!text_equal(tree_string(definition, "metadata", "name"), name))
        return error_field(error, "metadata.name", "must be \"%s\", the plural and the group",
                           name);
    if (!isupper((unsigned char)*kind) || strpbrk(kind, "-_."))
        return error_field(error, "spec.kind", "must be one word with a capital, as in SparkJob");
    if (text_equal(group, "ferry.dev") || text_equal(group, "kueue.x-k8s.io"))
        return error_field(error, "spec.group", "%s has no job kinds", group);
    if (old && (!text_equal(kind, tree_string(old, "spec", "kind")) ||
                !tree_equal(tree_get(spec, "version"), tree_get(old, "spec", "version"))))
        return error_field(error, "spec", "kind and version cannot be changed");
    return 0;
}

int custom_kind_validate(json_t *definition, const json_t *old, struct findings *findings,
                         struct error *error)
{
    static const struct field spec = {"spec", FIELD_OBJECT, FIELD_REQUIRED,
                                      .members = definition_fields};
    if (fields_check_member(definition, "", &spec, findings, error) < 0)
        return -1;
    if (json_array_size(tree_get(definition, "spec", "podSets")) > POD_SET_LIMIT)
        return error_field(error, "spec.podSets", "may have at most %d entries", POD_SET_LIMIT);
    return check_identity(definition, old, error);
}

void custom_kind_define(struct adapter *adapter, const json_t *definition)
{
    const json_t *spec = tree_get(definition, "spec");
    adapter->operations = &custom_kind_operations;
    adapter->details = definition;
    adapter->suspend = json_string_value(tree_get(spec, "suspend"));
    adapter->managed_by = json_string_value(tree_get(spec, "managedBy"));
    adapter->ttl = json_string_value(tree_get(spec, "ttlSecondsAfterFinished"));
    adapter->deadline = json_string_value(tree_get(spec, "activeDeadlineSeconds"));
    adapter->endless = !tree_get(spec, "succeeded");
}

static const json_t *rule_of(const struct adapter *adapter, const char *key)
{
    return tree_get((const json_t *)adapter->details, "spec", key);
}

/* `base` is what the rule's paths start from, and `prefix` says where that is. */
static void add_pod_set(struct pod_sets *sets, const json_t *rule, const char *name, json_t *base,
                        const char *prefix)
{
    json_t *template = path_get(base, tree_string(rule, "template"));
    if (!template && !tree_get(rule, "forEach"))
        return;
    const char *count_path = json_string_value(tree_get(rule, "count"));
    struct pod_set *set =
        pod_sets_add(sets, name, template, member_as_count(path_get(base, count_path), 1), "%s%s",
                     prefix, tree_string(rule, "template"));
    set->holder = base;
    set->count_path = count_path;
}

static void list_pod_sets(const struct adapter *adapter, const json_t *job, struct pod_sets *sets)
{
    TREE_EACH_ITEM (rule, rule_of(adapter, "podSets")) {
        const char *each = json_string_value(tree_get(rule, "forEach"));
        const char *name_path = json_string_value(tree_get(rule, "nameFrom"));
        const json_t *entries = path_get(job, each);
        if (!each)
            add_pod_set(sets, rule, tree_string(rule, "name"), (json_t *)job, "");
        TREE_EACH_ITEM (entry, entries) {
            SCOPED_FREE char *prefix = text_format("%s[%zu].", each, entry_index);
            add_pod_set(sets, rule, tree_as_string(path_get(entry, name_path ? name_path : "name")),
                        entry, prefix);
        }
        TREE_EACH_MEMBER (key, entry, entries) {
            SCOPED_FREE char *prefix = text_format("%s.%s.", each, key);
            add_pod_set(sets, rule, key, entry, prefix);
        }
    }
}

static int check_count(const json_t *base, const char *path, struct error *error)
{
    const json_t *value = path_get(base, path);
    int64_t count = tree_as_integer(value, -1);
    if (value && !json_is_null(value) && (count < 0 || count > INT32_MAX))
        return error_field(error, path, "must be a whole number from 0 to %d", INT32_MAX);
    return 0;
}

/* The operator may supply images and names, so the templates need not be whole. */
static int validate(const struct adapter *adapter, json_t *job, const char *name,
                    struct findings *findings, struct error *error)
{
    if (name_check(NAME_DNS_SUBDOMAIN, name, "metadata.name", error) < 0 ||
        check_count(job, adapter->ttl, error) < 0 || check_count(job, adapter->deadline, error) < 0)
        return -1;
    struct pod_sets sets = {0};
    list_pod_sets(adapter, job, &sets);
    POD_SETS_EACH (set, &sets) {
        if (fields_check(set->template, set->path, pod_template_fields, findings, error) < 0 ||
            check_count(set->holder, set->count_path, error) < 0)
            return -1;
        if (!pod_set_main_container(set))
            return error_field(error, set->path, "needs a container");
    }
    return 0;
}

/* The nodes are the pods of the last set that has a count. */
static int scale(const struct adapter *adapter, json_t *job, int64_t nodes, struct error *error)
{
    struct pod_sets sets = {0};
    list_pod_sets(adapter, job, &sets);
    const struct pod_set *last = NULL;
    POD_SETS_EACH (set, &sets)
        if (set->count_path)
            last = set;
    if (nodes > 0 && !last)
        return error_set(error, ERROR_INVALID, "this %s has no count to set", adapter->kind.kind);
    if (nodes > 0)
        path_set(last->holder, last->count_path, json_integer(nodes));
    return 0;
}

/* The operator's default for a count may not be the 1 that was charged. */
static int finish_mirror(const struct adapter *adapter, const struct mirror_draft *draft,
                         struct error *error)
{
    (void)adapter;
    (void)error;
    POD_SETS_EACH (set, draft->sets)
        path_set(set->holder, set->count_path, json_integer(set->count));
    return 0;
}

static const struct {
    const char *key;
    enum job_state state;
} signs[] = {{"succeeded", JOB_SUCCEEDED}, {"failed", JOB_FAILED}, {"running", JOB_RUNNING}};

/* The sign's path, from the status; NULL if the sign is a condition or missing. */
static const char *status_path(const json_t *sign)
{
    return tree_get(sign, "path") ? tree_string(sign, "path") + strlen("status.") : NULL;
}

static bool has_value(const json_t *status, const json_t *sign)
{
    const char *value = json_string_value(path_get(status, status_path(sign)));
    return value && tree_contains_string(tree_get(sign, "values"), value);
}

static struct adapter_observation observe(const struct adapter *adapter, const json_t *status)
{
    for (size_t index = 0; index < COUNT_OF(signs); index++) {
        const json_t *sign = rule_of(adapter, signs[index].key);
        const char *type = json_string_value(tree_get(sign, "condition"));
        if (type && status_condition(status, type))
            return status_observation(signs[index].state, status_condition(status, type));
        if (has_value(status, sign))
            return status_observation(signs[index].state, status);
    }
    return status_observation(JOB_PLACED, NULL);
}

static bool is_sign(const struct adapter *adapter, const char *type)
{
    for (size_t index = 0; index < COUNT_OF(signs); index++)
        if (text_equal(tree_string(rule_of(adapter, signs[index].key), "condition"), type))
            return true;
    return false;
}

/* The mirror's status, but with only that sign showing which agrees with the view. */
static void translate(const struct adapter *adapter, const json_t *origin,
                      const struct adapter_view *view, json_t *status)
{
    (void)origin;
    /* There is no telling which other parts of a failed mirror's status mark an end. */
    struct adapter_view trusted = *view;
    if (status_is_overruled(adapter, view))
        trusted.remote = NULL;
    view = &trusted;
    const struct status_edit edit = {status, view, .update_times = false};
    const char *word = job_state_name(view->state);
    if (!view->remote && !job_state_is_finished(view->state))
        json_object_clear(status);
    status_copy_members(&edit);
    TREE_EACH_ITEM (condition, tree_get(view->remote, "conditions"))
        if (!is_sign(adapter, tree_string(condition, "type")))
            status_copy_condition(&edit, condition);
    const json_t *shown = NULL;
    for (size_t index = 0; index < COUNT_OF(signs); index++) {
        const json_t *sign = rule_of(adapter, signs[index].key);
        if (signs[index].state == view->state)
            shown = sign;
        else if (has_value(status, sign))
            path_set(status, status_path(sign), NULL);
        else if (tree_get(sign, "condition"))
            status_retract(&edit, tree_string(sign, "condition"), word, "");
    }
    if (tree_get(shown, "condition"))
        status_declare(&edit, tree_string(shown, "condition"), word, "");
    else if (shown && !has_value(status, shown))
        path_set(status, status_path(shown),
                 json_deep_copy(json_array_get(tree_get(shown, "values"), 0)));
}

const struct adapter_operations custom_kind_operations = {
    .validate = validate,
    .pod_sets = list_pod_sets,
    .scale = scale,
    .observe = observe,
    .translate = translate,
    .finish_mirror = finish_mirror,
};
