/* The steps that an object of any kind goes through on its way in and out. */
#include "common/base/text.h"
#include "manager/resources/behavior.h"
#include "manager/resources/job_admission.h"

static void set_version(const struct resource *resource, json_t *object, const char *version)
{
    const char *group = resource->group;
    tree_set(object, json_sprintf("%s%s%s", group, *group ? "/" : "", version), "apiVersion");
}

static int convert_to_stored(const struct resource *resource, json_t *object, const json_t *old,
                             struct findings *findings, struct error *error)
{
    if (!tree_get(object, "apiVersion"))
        set_version(resource, object, resource->versions[0]);
    if (!tree_get(object, "kind"))
        tree_set_string(object, resource->kind, "kind");
    json_auto_t *given = json_incref(tree_get(object, "apiVersion"));
    if (resource_by_kind(tree_as_string(given), tree_string(object, "kind")) != resource)
        return error_set(error, ERROR_BAD_REQUEST,
                         "apiVersion \"%.100s\" and kind \"%.100s\" do not belong to %s",
                         tree_as_string(given), tree_string(object, "kind"), resource->key);
    if (!resource->versions[1])
        return 0;
    set_version(resource, object, resource->versions[0]);
    if (!resource->behavior->upgrade || tree_equal(given, tree_get(object, "apiVersion")))
        return 0;
    return resource->behavior->upgrade(object, old, findings, error);
}

static int check_metadata(const struct resource *resource, json_t *object,
                          struct findings *findings, struct error *error)
{
    enum name_form form = resource == &namespace_resource ? NAME_DNS_LABEL : NAME_DNS_SUBDOMAIN;
    if (fields_check_metadata(object, form, findings, error) < 0)
        return -1;
    if (json_array_size(tree_get(object, "metadata", "finalizers")) > 0)
        findings_warn(findings, "metadata.finalizers is accepted, but Ferry does not honour it: "
                                "a deletion does not wait for finalizers");
    if (json_array_size(tree_get(object, "metadata", "ownerReferences")) > 0)
        findings_warn(findings, "metadata.ownerReferences is accepted, but Ferry does not honour "
                                "it: the object is not deleted with its owner");
    return 0;
}

/* Checks all but the members that every object has. */
static int check_content(const struct resource *resource, json_t *object, struct findings *findings,
                         struct error *error)
{
    static const char *const common[] = {"apiVersion", "kind", "metadata", "status"};
    json_auto_t *content = json_copy(object);
    json_auto_t *envelope = json_object();
    for (size_t i = 0; i < COUNT_OF(common); i++) {
        tree_set(envelope, json_incref(tree_get(content, common[i])), common[i]);
        tree_remove(content, common[i]);
    }
    if (fields_check(content, "", resource->behavior->fields, findings, error) < 0)
        return -1;
    json_auto_t *status = json_incref(tree_get(envelope, "status"));
    tree_remove(envelope, "status");
    json_object_clear(object);
    json_object_update(object, envelope);
    json_object_update(object, content);
    if (resource->has_status && json_is_object(status))
        json_object_set(object, "status", status);
    return 0;
}

int resource_admit(const struct resource *resource, json_t *object, const json_t *old,
                   struct findings *findings, struct error *error)
{
    if (!json_is_object(object))
        return error_set(error, ERROR_BAD_REQUEST, "a %s must be an object", resource->kind);
    if (convert_to_stored(resource, object, old, findings, error) < 0 ||
        check_metadata(resource, object, findings, error) < 0 ||
        check_content(resource, object, findings, error) < 0)
        return -1;
    if (resource->adapter)
        return job_admit(resource, object, old, findings, error);
    return resource->behavior->admit ? resource->behavior->admit(object, old, findings, error) : 0;
}

void resource_admit_history(const struct resource *resource, json_t *object, const json_t *upstream)
{
    if (resource->behavior->admit_history)
        resource->behavior->admit_history(resource, object, upstream);
}

void resource_convert(const struct resource *resource, json_t *object, const char *version)
{
    if (text_equal(version, resource->versions[0]))
        return;
    set_version(resource, object, version);
    if (resource->behavior->downgrade)
        resource->behavior->downgrade(object);
}
