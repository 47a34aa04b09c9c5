#include "manager/views/derived/basis.h"

#include <stdlib.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"

enum {
    /* A packed job with this many pods keeps its templates, so as not to parse them for each. */
    MANY_PODS = 8
};

/* What jansson allocates, roughly. */
enum {
    CONTAINER_BYTES = 200,
    MEMBER_BYTES = 80,
    SCALAR_BYTES = 48
};

char *job_address_text(struct job_address address)
{
    return text_format("%s/%s/%s", address.resource->key, address.namespace, address.name);
}

size_t basis_weigh(const json_t *tree)
{
    if (!json_is_object(tree) && !json_is_array(tree))
        return tree ? SCALAR_BYTES + json_string_length(tree) : 0;
    size_t bytes = CONTAINER_BYTES;
    TREE_EACH_ITEM (item, tree)
        bytes += basis_weigh(item);
    TREE_EACH_MEMBER (key, value, tree)
        bytes += MEMBER_BYTES + basis_weigh(value);
    return bytes;
}

struct basis *basis_create(const struct resource *resource, const json_t *form)
{
    struct basis *basis = memory_allocate(sizeof *basis);
    *basis = (struct basis){.resource = resource,
                            .job = json_incref(tree_get(form, "job")),
                            .related = json_incref(tree_get(form, "related")),
                            .attempt = json_copy(tree_get(form, "attempt")),
                            .pod_count = json_array_size(tree_get(form, "attempt", "pods")),
                            .references = 1};
    json_object_del(basis->attempt, "pods");
    return basis;
}

struct basis *basis_hold(struct basis *basis)
{
    if (basis)
        basis->references++;
    return basis;
}

void basis_drop(struct basis *basis)
{
    if (!basis || --basis->references > 0)
        return;
    json_decref(basis->job);
    json_decref(basis->related);
    json_decref(basis->attempt);
    json_decref(basis->templates);
    json_decref(basis->template_labels);
    json_decref(basis->packed);
    free(basis);
}

static json_t *make_templates(const json_t *job, const json_t *related)
{
    return served_pods_templates(adapter_of(job), job, related);
}

json_t *basis_templates(struct basis *basis)
{
    if (!basis->templates && !basis->packed)
        basis->templates = make_templates(basis->job, basis->related);
    if (basis->templates)
        return json_incref(basis->templates);
    json_auto_t *whole =
        tree_parse_stored(json_string_value(basis->packed), json_string_length(basis->packed));
    return whole ? make_templates(tree_get(whole, "job"), tree_get(whole, "related"))
                 : json_array();
}

static void find_template_labels(struct basis *basis)
{
    if (basis->template_labels)
        return;
    basis->template_labels = json_object();
    json_auto_t *templates = basis_templates(basis);
    TREE_EACH_ITEM (set, templates)
        tree_set(basis->template_labels,
                 json_incref(tree_get(set, "template", "metadata", "labels")),
                 tree_string(set, "name"));
}

json_t *basis_template_labels(struct basis *basis, const char *pod_set)
{
    find_template_labels(basis);
    return tree_get(basis->template_labels, pod_set);
}

/* New reference. */
static json_t *without_bulk(json_t *job)
{
    json_t *spec = json_object();
    TREE_EACH_MEMBER (key, value, tree_get(job, "spec"))
        if (!json_is_object(value) && !json_is_array(value))
            json_object_set(spec, key, value);
    json_t *copy = json_copy(job);
    tree_set(copy, spec, "spec");
    return copy;
}

/* Templates do not change within one attempt at one generation of the job. */
static bool has_same_templates(const struct basis *left, const struct basis *right)
{
    return left->attempt &&
           tree_equal(tree_get(left->attempt, "id"), tree_get(right->attempt, "id")) &&
           tree_equal(tree_get(left->job, "metadata", "generation"),
                      tree_get(right->job, "metadata", "generation"));
}

void basis_pack(struct basis *basis, const struct basis *earlier)
{
    if (basis->packed)
        return;
    json_auto_t *whole = json_pack("{sO sO*}", "job", basis->job, "related", basis->related);
    bool is_shared = earlier && !basis->templates && has_same_templates(basis, earlier);
    if (is_shared) {
        basis->templates = json_incref(earlier->templates);
        basis->template_labels = json_incref(earlier->template_labels);
    }
    if (basis->pod_count > 0)
        find_template_labels(basis);
    if (basis->pod_count < MANY_PODS)
        json_decref(TAKE(basis->templates));
    else
        json_decref(basis_templates(basis));
    SCOPED_FREE char *text = is_shared ? NULL : tree_dump(whole);
    basis->packed = is_shared ? json_incref(earlier->packed) : json_string_nocheck(text);
    json_decref(TAKE(basis->related));
    json_decref(basis->job);
    basis->job = without_bulk(tree_get(whole, "job"));
    basis->bytes = basis_weigh(basis->packed) + basis_weigh(basis->job) +
                   basis_weigh(basis->attempt) + basis_weigh(basis->templates);
}
