/* What clients ask before anything else. Each document is made from the resource table when it is
 * asked for, so a row that is added later shows at once. */
#include <string.h>

#include "common/base/text.h"
#include "common/document/yaml_reader.h"
#include "manager/api/handlers.h"
#include "schema/files.h"

/* The Kubernetes release whose behaviour is matched. */
#define KUBERNETES_MINOR "34"

static const struct review {
    const char *group;
    const char *plural;
    const char *kind;
} reviews[] = {
    {REVIEW_SELF_GROUP, REVIEW_SELF_PLURAL, "SelfSubjectReview"},
    {REVIEW_ACCESS_GROUP, REVIEW_ACCESS_PLURAL, "SelfSubjectAccessReview"},
    {REVIEW_ACCESS_GROUP, REVIEW_RULES_PLURAL, "SelfSubjectRulesReview"},
};

static json_t *version_document(void)
{
    return json_pack("{ss ss ss ss ss ss ss ss ss}", "major", "1", "minor", KUBERNETES_MINOR,
                     "gitVersion", "v1." KUBERNETES_MINOR ".0+ferry-" FERRY_VERSION, "gitCommit",
                     "", "gitTreeState", "", "buildDate", "", "goVersion", "", "compiler", "cc",
                     "platform", "linux");
}

/* The stored kinds, and then the derived ones. NULL past the last. */
static const struct resource *served_at(size_t index)
{
    return index < resource_count() ? resource_at(index)
                                    : resource_derived_at(index - resource_count());
}

static void add_version(json_t *groups, const char *group, const char *version)
{
    if (!json_object_get(groups, group))
        json_object_set_new(groups, group, json_array());
    json_t *versions = json_object_get(groups, group);
    if (!tree_contains_string(versions, version))
        json_array_append_new(versions, json_string(version));
}

/* {"group": ["preferred version", "other"]} */
static json_t *served_versions(void)
{
    json_t *groups = json_object();
    for (size_t index = 0; served_at(index); index++) {
        const struct resource *resource = served_at(index);
        for (const char *const *version = resource->versions; *version; version++)
            add_version(groups, resource->group, *version);
    }
    for (size_t index = 0; index < COUNT_OF(reviews); index++)
        add_version(groups, reviews[index].group, "v1");
    return groups;
}

static json_t *group_document(const char *group, const json_t *versions)
{
    json_t *entries = json_array();
    TREE_EACH_ITEM (version, versions) {
        SCOPED_FREE char *full = call_api_version(group, tree_as_string(version));
        json_array_append_new(entries,
                              json_pack("{ss sO}", "groupVersion", full, "version", version));
    }
    return json_pack("{ss ss ss so sO}", "kind", "APIGroup", "apiVersion", "v1", "name", group,
                     "versions", entries, "preferredVersion", json_array_get(entries, 0));
}

static json_t *group_list(json_t *groups)
{
    json_t *entries = json_array();
    TREE_EACH_MEMBER (group, versions, groups)
        if (*group)
            json_array_append_new(entries, group_document(group, versions));
    return json_pack("{ss ss so}", "kind", "APIGroupList", "apiVersion", "v1", "groups", entries);
}

static void add_subresource(json_t *entries, const struct resource *resource, const char *suffix)
{
    json_array_append_new(entries,
                          json_pack("{ss+ ss sb ss s[s]}", "name", resource->plural, suffix,
                                    "singularName", "", "namespaced", resource->namespaced, "kind",
                                    resource->kind, "verbs", "get"));
}

static void add_resource(json_t *entries, const struct resource *resource)
{
    json_t *entry = json_pack("{ss ss sb ss s[ssssssss]}", "name", resource->plural, "singularName",
                              resource->singular, "namespaced", resource->namespaced, "kind",
                              resource->kind, "verbs", "create", "delete", "deletecollection",
                              "get", "list", "patch", "update", "watch");
    if (resource->derived)
        tree_set(entry, json_pack("[sss]", "get", "list", "watch"), "verbs");
    if (resource->short_names) {
        json_t *names = json_array();
        for (const char *const *name = resource->short_names; *name; name++)
            json_array_append_new(names, json_string(*name));
        tree_set(entry, names, "shortNames");
    }
    if (resource->adapter)
        tree_set(entry, json_pack("[s]", "all"), "categories");
    json_array_append_new(entries, entry);
    if (resource->has_status)
        add_subresource(entries, resource, "/status");
    if (text_equal(resource->key, POD_KEY))
        add_subresource(entries, resource, "/log");
}

static bool is_served(const struct resource *resource, const char *group, const char *version)
{
    return resource_find(group, version, resource->plural) == resource;
}

static json_t *resource_list(const char *group, const char *version)
{
    json_t *entries = json_array();
    for (size_t index = 0; served_at(index); index++)
        if (is_served(served_at(index), group, version))
            add_resource(entries, served_at(index));
    for (const struct review *review = reviews; review < reviews + COUNT_OF(reviews); review++)
        if (text_equal(review->group, group))
            json_array_append_new(entries, json_pack("{ss ss sb ss s[s]}", "name", review->plural,
                                                     "singularName", "", "namespaced", false,
                                                     "kind", review->kind, "verbs", "create"));
    SCOPED_FREE char *full = call_api_version(group, version);
    return json_pack("{ss ss ss so}", "kind", "APIResourceList", "apiVersion", "v1", "groupVersion",
                     full, "resources", entries);
}

static char *path_of(const char *group, const char *version)
{
    return *group ? text_format("apis/%s/%s", group, version) : text_format("api/%s", version);
}

/* The schema in the kind's CRD, if Ferry ships one. New reference. */
static json_t *schema_of(const struct resource *resource, const char *version)
{
    for (const struct schema_file *file = schema_files; file->path; file++) {
        if (!text_starts_with(file->path, "crds/") || !strstr(file->text, resource->key))
            continue;
        struct error ignored;
        json_auto_t *crd = yaml_read_one(file->text, strlen(file->text), file->path, &ignored);
        json_t *served = tree_find(tree_get(crd, "spec", "versions"), "name", version);
        json_t *schema = tree_get(served, "schema", "openAPIV3Schema");
        if (schema && text_equal(tree_string(crd, "metadata", "name"), resource->key))
            return json_incref(schema);
    }
    return json_pack(
        "{ss ss}", "type", "object", "description",
        "Ferry does not list this kind's fields. They are as in its own documentation.");
}

/* Enough for `kubectl explain`, and for kubectl to leave validation to the server. It advertises no
 * patch types, because kubectl would then expect the schemas to be complete. */
static void describe_kind(json_t *document, const struct resource *resource, const char *version)
{
    json_auto_t *type = json_pack("{ss ss ss}", "group", resource->group, "version", version,
                                  "kind", resource->kind);
    SCOPED_FREE char *prefix = path_of(resource->group, version);
    SCOPED_FREE char *path =
        text_format("/%s/%s%s/{name}", prefix,
                    resource->namespaced ? "namespaces/{namespace}/" : "", resource->plural);
    tree_set(document,
             json_pack("{sO s[{ss ss} {ss ss}]}", "x-kubernetes-group-version-kind", type,
                       "parameters", "name", "fieldValidation", "in", "query", "name", "dryRun",
                       "in", "query"),
             "paths", path, "patch");
    json_t *schema = schema_of(resource, version);
    tree_set(schema, json_pack("[O]", type), "x-kubernetes-group-version-kind");
    tree_set(document, schema, "components", "schemas", resource->kind);
}

static json_t *openapi_document(const char *group, const char *version)
{
    json_t *document = json_pack("{ss s{ss ss} s{}}", "openapi", "3.0.0", "info", "title", "Ferry",
                                 "version", FERRY_VERSION, "paths");
    for (size_t index = 0; served_at(index); index++)
        if (is_served(served_at(index), group, version))
            describe_kind(document, served_at(index), version);
    return document;
}

static json_t *openapi_index(json_t *groups)
{
    json_t *index = json_object();
    TREE_EACH_MEMBER (group, versions, groups) {
        TREE_EACH_ITEM (version, versions) {
            SCOPED_FREE char *path = path_of(group, tree_as_string(version));
            SCOPED_FREE char *url = text_format("/openapi/v3/%s", path);
            tree_set_string(index, url, "paths", path, "serverRelativeURL");
        }
    }
    return index;
}

static json_t *find_openapi(const struct http_request *request, json_t *groups)
{
    const char *root = http_segment(request, 2);
    if (!root)
        return openapi_index(groups);
    size_t next = 3;
    const char *group = text_equal(root, "apis")  ? http_segment(request, next++)
                        : text_equal(root, "api") ? ""
                                                  : NULL;
    const char *version = http_segment(request, next++);
    if (!group || !version || http_segment(request, next) ||
        !tree_contains_string(json_object_get(groups, group), version))
        return NULL;
    return openapi_document(group, version);
}

static json_t *find_document(const struct call *call)
{
    json_auto_t *groups = served_versions();
    const char *first = http_segment(call->request, 0);
    const char *second = http_segment(call->request, 1);
    if (text_equal(first, "openapi") && text_equal(second, "v3"))
        return find_openapi(call->request, groups);
    if (text_equal(first, "apis") && !second)
        return group_list(groups);
    json_t *versions = call->group ? json_object_get(groups, call->group) : NULL;
    if (!versions)
        return NULL;
    if (call->version)
        return tree_contains_string(versions, call->version)
                   ? resource_list(call->group, call->version)
                   : NULL;
    if (*call->group)
        return group_document(call->group, versions);
    return json_pack("{ss sO s[]}", "kind", "APIVersions", "versions", versions,
                     "serverAddressByClientCIDRs");
}

int discovery_serve(const struct call *call, struct error *error)
{
    /* No bytes are a valid protobuf document, which kubectl needs in order to accept a List. */
    if (text_equal(http_path(call->request), "/openapi/v2")) {
        http_reply(call->request, 200, "application/octet-stream", "", 0);
        return 0;
    }
    /* It tells nothing that is stored, so it waits for no commit. */
    if (text_equal(http_segment(call->request, 0), "version") && !http_segment(call->request, 1)) {
        json_auto_t *version = version_document();
        http_reply_json(call->request, 200, version);
        return 0;
    }
    json_auto_t *document = find_document(call);
    if (!document)
        return error_set(error, ERROR_NOT_FOUND,
                         "the server could not find the requested resource");
    call_reply(call, 200, document);
    return 0;
}
