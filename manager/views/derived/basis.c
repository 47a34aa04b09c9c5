#include "manager/views/derived/basis.h"

#include <stdlib.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"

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
                            .references = 1};
    json_object_del(basis->attempt, "pods");
    /* The templates will take about as much again as what they are made from. */
    basis->bytes =
        2 * (basis_weigh(basis->job) + basis_weigh(basis->related)) + basis_weigh(basis->attempt);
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
    free(basis);
}

const json_t *basis_templates(struct basis *basis)
{
    if (!basis->templates)
        basis->templates =
            served_pods_templates(adapter_of(basis->job), basis->job, basis->related);
    return basis->templates;
}
