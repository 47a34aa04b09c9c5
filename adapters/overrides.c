#include "adapters/overrides.h"

#include <string.h>

#include "adapters/paths.h"
#include "adapters/pod_sets.h"
#include "adapters/pod_template.h"
#include "common/base/text.h"
#include "common/document/patch.h"

static int check_registry(json_t *value, const char *path, struct findings *findings,
                          struct error *error)
{
    (void)findings;
    const char *registry = tree_as_string(value);
    if (strpbrk(registry, " \t\r\n@") || strstr(registry, "//") || text_ends_with(registry, "/"))
        return error_field(error, path,
                           "must be a host and an optional path, such as "
                           "registry.example.com/mirror");
    return 0;
}

static int check_container_names(json_t *template, const char *path, struct findings *findings,
                                 struct error *error)
{
    (void)findings;
    EACH_CONTAINER (container, template) {
        const char *name = tree_string(container, "name");
        if (!text_equal(name, "*") && name_fault(NAME_DNS_LABEL, name))
            return error_field(error, path, "each container needs its name, or \"*\" for any");
    }
    return 0;
}

const struct field override_fields[] = {
    {"podSets", FIELD_STRING, .flags = FIELD_LIST, .form = NAME_LABEL_VALUE},
    {"template", FIELD_OBJECT, .members = pod_template_fields, .check = check_container_names},
    {"imageRegistry", FIELD_STRING, .check = check_registry},
    {0},
};

int overrides_check_free_of_charge(json_t *override, const char *path, struct findings *findings,
                                   struct error *error)
{
    (void)findings;
    const json_t *template = tree_get(override, "template");
    bool charges =
        tree_get(template, "spec", "resources") || tree_get(template, "spec", "overhead");
    EACH_CONTAINER (container, template)
        charges |= tree_get(container, "resources") != NULL;
    if (charges)
        return error_field(error, path,
                           "must not set resources: jobs would not be charged for them");
    return 0;
}

/* The key by which a list's entries are told apart, or NULL for a list that is one value. */
static const char *key_of_list(const char *list)
{
    if (text_equal(list, "volumeMounts"))
        return "mountPath";
    if (text_equal(list, "tolerations"))
        return "key";
    bool named = text_equal(list, "env") || text_equal(list, "volumes") ||
                 text_equal(list, "imagePullSecrets") || text_equal(list, "schedulingGates");
    return named ? "name" : NULL;
}

static void drop_present_entries(json_t *list, const json_t *present, const char *key)
{
    for (size_t index = json_array_size(list); index > 0; index--)
        if (tree_find(present, key, tree_string(json_array_get(list, index - 1), key)))
            json_array_remove(list, index - 1);
}

/* A request and a limit go together: a default for one could contradict the job's other. */
static void drop_present_resources(json_t *resources, const json_t *present)
{
    TREE_EACH_MEMBER (side, amounts, present) {
        TREE_EACH_MEMBER (resource, unused, amounts) {
            tree_remove(resources, "requests", resource);
            tree_remove(resources, "limits", resource);
        }
    }
}

/* Takes out of `patch` whatever `present` already has. A label may be called "env" or "resources"
 * too, so a member's type counts as well as its name. */
static void keep_gaps(json_t *patch, const json_t *present)
{
    TREE_EACH_MEMBER (key, old, present) {
        json_t *value = json_object_get(patch, key);
        if (!value || json_is_null(old))
            continue;
        if (text_equal(key, "resources"))
            drop_present_resources(value, old);
        if (json_is_object(value))
            keep_gaps(value, old);
        else if (json_is_array(value) && key_of_list(key))
            drop_present_entries(value, old, key_of_list(key));
        else
            json_object_del(patch, key);
    }
}

static bool contains(const json_t *list, const json_t *wanted)
{
    TREE_EACH_ITEM (item, list)
        if (json_equal(item, wanted))
            return true;
    return false;
}

/* Moves a list out of the patch and into the target, whole entries at a time, new ones last. A
 * merge would leave a variable with two values, or a volume with two sources. */
static void add_entries(json_t *target, json_t *patch, const char *list, const char *key)
{
    TREE_EACH_ITEM (entry, tree_get(patch, list)) {
        json_t *entries = path_ensure_array(target, list);
        bool found = !key && contains(entries, entry);
        TREE_EACH_ITEM (old, entries) {
            if (key && text_equal(tree_string(old, key), tree_string(entry, key))) {
                json_array_set_new(entries, old_index, json_deep_copy(entry));
                found = true;
            }
        }
        if (!found)
            json_array_append_new(entries, json_deep_copy(entry));
    }
    tree_remove(patch, list);
}

/* In place, because pod sets borrow their templates. */
static void replace_members(json_t *object, json_t *members)
{
    json_object_clear(object);
    json_object_update(object, members);
}

/* Merges by place and not by name, since some kinds let a container go without one. */
static int merge_container(json_t *container, const json_t *entry, enum override_mode mode,
                           struct error *error)
{
    json_auto_t *change = json_deep_copy(entry);
    tree_remove(change, "name");
    if (mode == OVERRIDE_FILL)
        keep_gaps(change, container);
    if (mode != OVERRIDE_MERGE) {
        add_entries(container, change, "env", "name");
        add_entries(container, change, "envFrom", NULL);
        add_entries(container, change, "volumeMounts", "mountPath");
    }
    /* A strategic merge knows a container's lists by the name of the field around them. */
    json_auto_t *holder = json_pack("{s:O}", "containers", container);
    json_auto_t *patch = json_pack("{s:O}", "containers", change);
    json_auto_t *merged = patch_strategic(holder, patch, error);
    if (!merged)
        return -1;
    replace_members(container, tree_get(merged, "containers"));
    return 0;
}

static bool is_aimed_at(const struct pod_set *set, const json_t *container, const json_t *entry,
                        enum override_mode mode)
{
    if (!text_equal(tree_string(entry, "name"), "*"))
        return text_equal(tree_string(entry, "name"), tree_string(container, "name"));
    /* A default image or request is meant for the job's own program, not for its sidecars. */
    return mode != OVERRIDE_FILL ||
           (set->part != POD_SET_HELPER && container == pod_set_main_container(set));
}

/* Merges one container at a time, so that the list keeps its order. */
static int merge_containers(const struct pod_set *set, json_t *patch, const char *list,
                            enum override_mode mode, struct error *error)
{
    json_t *spec = tree_ensure(set->template, "spec");
    TREE_EACH_ITEM (entry, tree_get(patch, "spec", list)) {
        bool found = text_equal(tree_string(entry, "name"), "*");
        TREE_EACH_ITEM (container, tree_get(spec, list)) {
            if (!json_is_object(container) || !is_aimed_at(set, container, entry, mode))
                continue;
            found = true;
            if (merge_container(container, entry, mode, error) < 0)
                return -1;
        }
        if (!found && tree_get(entry, "image"))
            json_array_append_new(path_ensure_array(spec, list), json_deep_copy(entry));
    }
    tree_remove(patch, "spec", list);
    return 0;
}

static int merge_template(const struct pod_set *set, const json_t *partial, enum override_mode mode,
                          struct error *error)
{
    json_auto_t *patch = json_deep_copy(partial);
    if (merge_containers(set, patch, "initContainers", mode, error) < 0 ||
        merge_containers(set, patch, "containers", mode, error) < 0)
        return -1;
    if (mode == OVERRIDE_FILL)
        keep_gaps(patch, set->template);
    if (mode != OVERRIDE_MERGE) {
        add_entries(tree_get(set->template, "spec"), tree_get(patch, "spec"), "volumes", "name");
        add_entries(tree_get(set->template, "spec"), tree_get(patch, "spec"), "tolerations", NULL);
    }
    json_auto_t *merged = patch_strategic(set->template, patch, error);
    if (!merged)
        return -1;
    replace_members(set->template, merged);
    return 0;
}

static void move_image(json_t *container, const char *registry)
{
    const char *image = tree_string(container, "image");
    if (!*image || (text_starts_with(image, registry) && image[strlen(registry)] == '/'))
        return;
    /* As in Docker, the first part of a name is a host only if it looks like one. */
    size_t first = strcspn(image, "/");
    if (image[first] && (strcspn(image, ".:") < first || text_starts_with(image, "localhost/")))
        image += first + 1;
    tree_set(container, json_sprintf("%s/%s", registry, image), "image");
}

int overrides_apply(const struct pod_set *set, const json_t *overrides, enum override_mode mode,
                    struct error *error)
{
    TREE_EACH_ITEM (override, overrides) {
        const json_t *targets = tree_get(override, "podSets");
        if (!json_is_object(set->template) ||
            (json_array_size(targets) > 0 && !tree_contains_string(targets, set->name)))
            continue;
        const json_t *partial = tree_get(override, "template");
        if (partial && merge_template(set, partial, mode, error) < 0)
            return error_wrap(error, "overriding %s", set->path);
        if (*tree_string(override, "imageRegistry"))
            EACH_CONTAINER (container, set->template)
                move_image(container, tree_string(override, "imageRegistry"));
    }
    return 0;
}

/* A list is merged only into a template that has one too, and each override has all of its own. */
int overrides_check_mergeable(const json_t *object, const json_t *old, struct error *error)
{
    const json_t *overrides = tree_get(object, "spec", "overrides");
    if (tree_equal(overrides, tree_get(old, "spec", "overrides")))
        return 0;
    TREE_EACH_ITEM (override, overrides) {
        const json_t *partial = tree_get(override, "template");
        json_auto_t *template = json_deep_copy(partial);
        const struct pod_set set = {.template = template};
        SCOPED_FREE char *path = text_format("spec.overrides[%zu].template", override_index);
        struct error cause;
        if (partial && merge_template(&set, partial, OVERRIDE_ADD, &cause) < 0)
            return error_field(error, path, "%s", cause.message);
    }
    return 0;
}

int overrides_apply_defaults(const struct pod_sets *sets, const json_t *objects,
                             struct error *error)
{
    TREE_EACH_ITEM (defaults, objects) {
        if (!text_equal(tree_string(defaults, "kind"), "JobDefaults"))
            continue;
        POD_SETS_EACH (set, sets)
            if (overrides_apply(set, tree_get(defaults, "spec", "overrides"), OVERRIDE_FILL,
                                error) < 0)
                return error_wrap(error, "with JobDefaults %s",
                                  tree_string(defaults, "metadata", "name"));
    }
    return 0;
}
