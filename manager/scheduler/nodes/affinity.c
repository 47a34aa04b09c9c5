#include "manager/scheduler/nodes/affinity.h"

#include <stdlib.h>

#include "common/base/text.h"

enum relation {
    RELATION_IN,
    RELATION_NOT_IN,
    RELATION_EXISTS,
    RELATION_DOES_NOT_EXIST,
    RELATION_ABOVE,
    RELATION_BELOW,
    RELATION_INVALID
};

struct requirement {
    const char *key; /* NULL for the node's name */
    enum relation relation;
    const json_t *values;
    int64_t bound;
    bool ends_term;
};

struct affinity {
    ARRAY(struct requirement) requirements;
};

static struct requirement read_requirement(const json_t *source, const char *key)
{
    static const char *const names[] = {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
    const char *name = tree_string(source, "operator");
    struct requirement requirement = {.key = key, .values = tree_get(source, "values")};
    while (requirement.relation < RELATION_INVALID &&
           !text_equal(names[requirement.relation], name))
        requirement.relation++;
    if (requirement.relation >= RELATION_ABOVE &&
        !text_to_integer(tree_as_string(json_array_get(requirement.values, 0)), &requirement.bound))
        requirement.relation = RELATION_INVALID;
    return requirement;
}

struct affinity *affinity_create(const json_t *terms, int64_t *work)
{
    struct affinity *affinity = memory_allocate(sizeof(*affinity));
    TREE_EACH_ITEM (term, terms) {
        const json_t *fields = tree_get(term, "matchFields");
        const json_t *expressions = tree_get(term, "matchExpressions");
        TREE_EACH_ITEM (field, fields)
            ARRAY_ADD(affinity->requirements, read_requirement(field, NULL));
        TREE_EACH_ITEM (expression, expressions)
            ARRAY_ADD(affinity->requirements,
                      read_requirement(expression, tree_string(expression, "key")));
        /* An empty term matches nothing, so it leaves no trace. */
        if (affinity->requirements.count)
            affinity->requirements.items[affinity->requirements.count - 1].ends_term = true;
    }
    *work += 40 * (int64_t)affinity->requirements.count;
    return affinity;
}

void affinity_destroy(struct affinity *affinity)
{
    if (affinity)
        free(affinity->requirements.items);
    free(affinity);
}

/* For a negative relation, the nodes that fail it. */
static void mark_concerned(const struct requirement *requirement, struct slot_index *index,
                           struct slot_mask mask)
{
    switch (requirement->relation) {
    case RELATION_IN:
    case RELATION_NOT_IN:
        TREE_EACH_ITEM (value, requirement->values)
            if (json_is_string(value))
                slot_index_mark(index, json_string_value(value), mask);
        break;
    case RELATION_EXISTS:
    case RELATION_DOES_NOT_EXIST:
        slot_index_mark_all(index, mask);
        break;
    case RELATION_ABOVE:
    case RELATION_BELOW:
        slot_index_mark_beyond(index, requirement->bound, requirement->relation == RELATION_ABOVE,
                               mask);
        break;
    case RELATION_INVALID:
        break;
    }
}

void affinity_keep_matching(const struct affinity *affinity, const struct capacity *cluster,
                            struct slot_mask mask, int64_t *work)
{
    struct slot_mask matched = slot_mask_create(cluster->slots.count, false);
    struct slot_mask term = slot_mask_create(cluster->slots.count, true);
    struct slot_mask concerned = slot_mask_create(cluster->slots.count, false);
    const char *key = NULL;
    struct slot_index *index = cluster->names;
    ARRAY_EACH (requirement, affinity->requirements) {
        if (!text_equal(key, requirement->key)) {
            key = requirement->key;
            index = key ? map_get(cluster->labels, key) : cluster->names;
        }
        slot_mask_fill(concerned, false);
        mark_concerned(requirement, index, concerned);
        slot_mask_keep(term, concerned,
                       requirement->relation != RELATION_NOT_IN &&
                           requirement->relation != RELATION_DOES_NOT_EXIST);
        if (requirement->ends_term) {
            slot_mask_unite(matched, term);
            slot_mask_fill(term, true);
        }
        *work += (int64_t)(10 + mask.count / 2 + 10 * json_array_size(requirement->values));
    }
    slot_mask_keep(mask, matched, true);
    free(matched.words);
    free(term.words);
    free(concerned.words);
}
