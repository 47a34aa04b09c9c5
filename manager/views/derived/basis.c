#include "manager/views/derived/basis.h"

#include <stdlib.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"

enum {
    /* A packed job with this many pods keeps its templates, so as not to parse them for each. */
    MANY_PODS = 8,
    POD_SET_BYTES = 512 /* in a placement, roughly */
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

static size_t weigh(const json_t *tree)
{
    if (!json_is_object(tree) && !json_is_array(tree))
        return tree ? SCALAR_BYTES + json_string_length(tree) : 0;
    size_t bytes = CONTAINER_BYTES;
    TREE_EACH_ITEM (item, tree)
        bytes += weigh(item);
    TREE_EACH_MEMBER (key, value, tree)
        bytes += MEMBER_BYTES + weigh(value);
    return bytes;
}

static void drop_unshown(struct attempt_row *attempt)
{
    worker_warnings_release(&attempt->warnings);
    for (size_t index = 0; index < attempt->placement.pod_set_count; index++) {
        struct pod_set_placement *set = &attempt->placement.pod_sets[index];
        while (set->node_count > 0)
            free(set->nodes[--set->node_count].node);
        free(TAKE(set->nodes));
    }
}

struct basis *basis_create(const struct resource *resource, struct job_reading *reading,
                           struct pod_list *pods)
{
    *pods = reading->attempt.pods;
    struct basis *basis = memory_allocate(sizeof *basis);
    *basis = (struct basis){.resource = resource,
                            .job = reading->job,
                            .related = reading->related,
                            .has_attempt = reading->has_attempt,
                            .attempt = reading->attempt,
                            .pod_count = pods->count,
                            .references = 1};
    *reading = (struct job_reading){0};
    basis->attempt.pods = (struct pod_list){0};
    drop_unshown(&basis->attempt);
    return basis;
}

struct clock_text basis_format_time(int64_t instant)
{
    return instant == CLOCK_NEVER ? (struct clock_text){""} : clock_format(clock_date_of(instant));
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
    attempt_row_release(&basis->attempt);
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
    return left->has_attempt && text_equal(left->attempt.id, right->attempt.id) &&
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
    basis->bytes = POD_SET_BYTES * basis->attempt.placement.pod_set_count + weigh(basis->packed) +
                   weigh(basis->job) + sizeof *basis + weigh(basis->templates);
}
