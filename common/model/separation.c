#include "common/model/separation.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/selector.h"
#include "common/model/members.h"

void separation_release(struct separation *separation)
{
    host_ports_release(&separation->ports);
    json_decref(separation->terms);
    json_decref(separation->labels);
    free(separation->namespace);
    *separation = (struct separation){0};
}

void separation_destroy(struct separation *separation)
{
    if (separation)
        separation_release(separation);
    free(separation);
}

struct separation *separation_copy(const struct separation *separation)
{
    if (!separation)
        return NULL;
    struct separation *copy = memory_allocate(sizeof *copy);
    *copy = (struct separation){.pod_sets = separation->pod_sets,
                                .terms = json_incref(separation->terms),
                                .labels = json_incref(separation->labels),
                                .namespace = text_copy(separation->namespace)};
    host_ports_add(&copy->ports, &separation->ports);
    return copy;
}

static json_t *encode_for_others(const struct separation *separation)
{
    json_t *encoded = json_object();
    member_put(encoded, "hostPorts", host_ports_encode(&separation->ports));
    member_put(encoded, "terms", json_incref(separation->terms));
    member_put(encoded, "labels", json_incref(separation->labels));
    member_put_text(encoded, "namespace", separation->namespace);
    return encoded;
}

json_t *separation_encode(const struct separation *separation)
{
    if (!separation)
        return NULL;
    json_t *encoded = encode_for_others(separation);
    json_t *sets = separation->pod_sets ? json_array() : NULL;
    for (size_t index = 0; index < SEPARATION_SET_LIMIT; index++)
        if (separation->pod_sets & separation_bit(index))
            json_array_append_new(sets, json_integer((json_int_t)index));
    member_put(encoded, "podSets", sets);
    return encoded;
}

struct separation *separation_decode(const json_t *encoded)
{
    if (!json_is_object(encoded))
        return NULL;
    struct separation *separation = memory_allocate(sizeof *separation);
    *separation = (struct separation){.ports = host_ports_decode(tree_get(encoded, "hostPorts")),
                                      .terms = member_document(encoded, "terms", JSON_ARRAY),
                                      .labels = member_document(encoded, "labels", JSON_OBJECT),
                                      .namespace = member_text(encoded, "namespace")};
    TREE_EACH_ITEM (set, tree_get(encoded, "podSets"))
        separation->pod_sets |= separation_bit((size_t)member_as_count(set, SEPARATION_SET_LIMIT));
    return separation;
}

char *separation_key(const struct separation *separation)
{
    if (!separation || (separation->ports.count == 0 && !separation->namespace))
        return NULL;
    json_auto_t *encoded = encode_for_others(separation);
    return tree_dump_canonical(encoded);
}

static bool reaches_namespace(const json_t *term, const char *own, const char *namespace)
{
    const json_t *listed = tree_get(term, "namespaces");
    const json_t *selector = tree_get(term, "namespaceSelector");
    if (!selector)
        return listed ? tree_contains_string(listed, namespace) : text_equal(own, namespace);
    json_auto_t *labels = json_pack("{ss}", LABEL_NAMESPACE_NAME, namespace);
    return tree_contains_string(listed, namespace) || selector_matches(selector, labels);
}

bool separation_repels(const struct separation *separation, const char *namespace,
                       const json_t *labels)
{
    TREE_EACH_ITEM (term, namespace ? separation->terms : NULL)
        if (reaches_namespace(term, separation->namespace, namespace) &&
            selector_matches(tree_get(term, "labelSelector"), labels))
            return true;
    return false;
}
