/* The packed form is: the number of pod sets; the fragments of the names and of the needs; three
 * fragments for each pod set's documents; and then each pod set's counts and amounts. A missing
 * fragment is NULL. Numbers take seven bits to a byte. */
#include "manager/scheduler/shapes/packed_shape.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/separation.h"

enum {
    SHAPE_FRAGMENTS = 2,
    POD_SET_FRAGMENTS = 3,
    POD_SET_WORK = 100,
    NEED_WORK = 20,
    BYTE_WORK = 4, /* to parse one */
};

static void write_number(struct buffer *out, uint64_t number)
{
    unsigned char bytes[10];
    size_t length = 0;
    for (; number > 127; number >>= 7)
        bytes[length++] = (unsigned char)(number | 128);
    bytes[length++] = (unsigned char)number;
    buffer_append(out, bytes, length);
}

static uint64_t read_number(const char **in)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*in)++;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return number;
    }
}

static void write_text(struct buffer *out, const char *text)
{
    write_number(out, text ? strlen(text) + 1 : 0);
    if (text)
        buffer_append_text(out, text);
}

static char *read_text(const char **in)
{
    size_t size = read_number(in);
    if (size == 0)
        return NULL;
    char *text = text_copy_part(*in, size - 1);
    *in += size - 1;
    return text;
}

/* Empties `bytes`. */
static void write_fragment(struct buffer *out, struct fragments *fragments, struct buffer *bytes)
{
    void *fragment = bytes->length ? fragments_use(fragments, bytes) : NULL;
    buffer_append(out, &fragment, sizeof(fragment));
    buffer_truncate(bytes, 0);
}

static struct fragment *read_fragment(const char **in)
{
    void *fragment;
    memcpy(&fragment, *in, sizeof(fragment));
    *in += sizeof(fragment);
    return fragment;
}

static void *read_items(const char **in, size_t *count, size_t size)
{
    *count = read_number(in);
    return *count ? memory_allocate_array(*count, size) : NULL;
}

static void write_topology(struct buffer *out, const struct topology_request *topology)
{
    write_text(out, topology->level);
    write_number(out, topology->required);
}

static void read_topology(const char **in, struct topology_request *topology)
{
    topology->level = read_text(in);
    topology->required = read_number(in);
}

static void write_separation(struct buffer *out, const struct separation *separation)
{
    json_auto_t *encoded = separation_encode(separation);
    SCOPED_FREE char *text = encoded ? tree_dump(encoded) : NULL;
    write_text(out, text);
}

static struct separation *read_separation(const char **in, int64_t *work)
{
    SCOPED_FREE char *text = read_text(in);
    if (!text)
        return NULL;
    json_auto_t *encoded = tree_parse_stored(text, strlen(text));
    *work += BYTE_WORK * (int64_t)strlen(text);
    return separation_decode(encoded);
}

static void write_names(struct buffer *out, const struct shape *shape)
{
    write_text(out, shape->kind);
    write_text(out, shape->namespace);
    write_text(out, shape->queue);
    write_text(out, shape->workload_priority_class);
    write_text(out, shape->cluster_selector);
    write_text(out, shape->demand.priority_class);
    write_topology(out, &shape->demand.topology);
    write_number(out, shape->demand.elastic);
    for (size_t i = 0; i < shape->demand.pod_set_count; i++) {
        const struct pod_set_demand *set = &shape->demand.pod_sets[i];
        write_text(out, set->name);
        write_text(out, set->runtime_class);
        write_text(out, set->pod_priority_class);
        write_topology(out, &set->topology);
        write_separation(out, set->separation);
        write_number(out, set->never_preempts);
        write_number(out, set->evicts_nobody);
        write_number(out, set->starts_later);
        write_number(out, set->scales_itself);
        write_number(out, (uint64_t)set->stages.first);
        write_number(out, (uint64_t)set->stages.last);
        write_number(out, set->requests.count);
        for (size_t r = 0; r < set->requests.count; r++)
            write_text(out, set->requests.items[r].resource);
    }
}

static void read_names(const char *in, struct shape *shape, int64_t *work)
{
    shape->kind = read_text(&in);
    shape->namespace = read_text(&in);
    shape->queue = read_text(&in);
    shape->workload_priority_class = read_text(&in);
    shape->cluster_selector = read_text(&in);
    shape->demand.priority_class = read_text(&in);
    read_topology(&in, &shape->demand.topology);
    shape->demand.elastic = read_number(&in);
    for (size_t i = 0; i < shape->demand.pod_set_count; i++) {
        struct pod_set_demand *set = &shape->demand.pod_sets[i];
        set->name = read_text(&in);
        set->runtime_class = read_text(&in);
        set->pod_priority_class = read_text(&in);
        read_topology(&in, &set->topology);
        set->separation = read_separation(&in, work);
        set->never_preempts = read_number(&in);
        set->evicts_nobody = read_number(&in);
        set->starts_later = read_number(&in);
        set->scales_itself = read_number(&in);
        set->stages.first = (int32_t)read_number(&in);
        set->stages.last = (int32_t)read_number(&in);
        set->requests.items = read_items(&in, &set->requests.count, sizeof(struct resource_amount));
        for (size_t r = 0; r < set->requests.count; r++)
            set->requests.items[r].resource = read_text(&in);
    }
}

static void write_needs(struct buffer *out, const struct needs *needs)
{
    write_number(out, needs->count);
    for (size_t i = 0; i < needs->count; i++) {
        const struct need *need = &needs->items[i];
        write_text(out, need->kind);
        write_text(out, need->name);
        write_number(out, need->optional);
        write_number(out, need->copied);
        write_number(out, need->exempt_cluster_count);
        for (size_t c = 0; c < need->exempt_cluster_count; c++)
            write_text(out, need->exempt_clusters[c]);
    }
}

static void read_needs(const char *in, struct needs *needs)
{
    needs->items = read_items(&in, &needs->count, sizeof(struct need));
    for (size_t i = 0; i < needs->count; i++) {
        struct need *need = &needs->items[i];
        need->kind = read_text(&in);
        need->name = read_text(&in);
        need->optional = read_number(&in);
        need->copied = read_number(&in);
        need->exempt_clusters = read_items(&in, &need->exempt_cluster_count, sizeof(char *));
        for (size_t c = 0; c < need->exempt_cluster_count; c++)
            need->exempt_clusters[c] = read_text(&in);
    }
}

void packed_shape_write(struct buffer *packed, struct fragments *fragments,
                        const struct shape *shape)
{
    const struct demand *demand = &shape->demand;
    SCOPED(buffer_release) struct buffer bytes = {0};
    write_number(packed, demand->pod_set_count);
    write_names(&bytes, shape);
    write_fragment(packed, fragments, &bytes);
    write_needs(&bytes, &shape->needs);
    write_fragment(packed, fragments, &bytes);
    for (size_t i = 0; i < demand->pod_set_count; i++) {
        const struct pod_set_demand *set = &demand->pod_sets[i];
        const json_t *documents[POD_SET_FRAGMENTS] = {set->node_selector, set->tolerations,
                                                      set->node_selector_terms};
        for (size_t d = 0; d < POD_SET_FRAGMENTS; d++) {
            if (documents[d])
                tree_append(&bytes, documents[d]);
            write_fragment(packed, fragments, &bytes);
        }
    }
    for (size_t i = 0; i < demand->pod_set_count; i++) {
        const struct pod_set_demand *set = &demand->pod_sets[i];
        write_number(packed, (uint64_t)set->count);
        write_number(packed, (uint64_t)set->minimum_count);
        write_number(packed, (uint64_t)set->shrink_limit);
        write_number(packed, (uint64_t)set->growth_limit);
        for (size_t r = 0; r < set->requests.count; r++)
            write_number(packed, (uint64_t)set->requests.items[r].amount);
    }
}

static json_t *read_document(const char **in, int64_t *work)
{
    struct fragment *fragment = read_fragment(in);
    return fragment ? fragment_parse(fragment, work) : NULL;
}

struct shape packed_shape_read(const char *packed, int64_t *work)
{
    struct shape shape = {0};
    struct demand *demand = &shape.demand;
    demand->pod_sets = read_items(&packed, &demand->pod_set_count, sizeof(*demand->pod_sets));
    read_names(fragment_bytes(read_fragment(&packed)), &shape, work);
    read_needs(fragment_bytes(read_fragment(&packed)), &shape.needs);
    for (size_t i = 0; i < demand->pod_set_count; i++) {
        struct pod_set_demand *set = &demand->pod_sets[i];
        set->node_selector = read_document(&packed, work);
        set->tolerations = read_document(&packed, work);
        set->node_selector_terms = read_document(&packed, work);
    }
    for (size_t i = 0; i < demand->pod_set_count; i++) {
        struct pod_set_demand *set = &demand->pod_sets[i];
        set->count = (int64_t)read_number(&packed);
        set->minimum_count = (int64_t)read_number(&packed);
        set->shrink_limit = (int64_t)read_number(&packed);
        set->growth_limit = (int64_t)read_number(&packed);
        for (size_t r = 0; r < set->requests.count; r++)
            set->requests.items[r].amount = (int64_t)read_number(&packed);
    }
    *work += (int64_t)(POD_SET_WORK * demand->pod_set_count + NEED_WORK * shape.needs.count);
    return shape;
}

void packed_shape_release(const char *packed, struct fragments *fragments)
{
    size_t count = SHAPE_FRAGMENTS + POD_SET_FRAGMENTS * read_number(&packed);
    while (count-- > 0) {
        struct fragment *fragment = read_fragment(&packed);
        if (fragment)
            fragments_release(fragments, fragment);
    }
}
