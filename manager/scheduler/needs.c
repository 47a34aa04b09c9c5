#include "manager/scheduler/needs.h"

#include "common/base/text.h"
#include "common/model/marks.h"

enum {
    NEEDS_IN_REASON = 4
};

/* What a cluster has not reported on is left for its pods to find out. */
static bool is_met(const struct capacity *cluster, const json_t *shape, const json_t *need)
{
    const json_t *namespaces = tree_get(cluster->description, "objects", tree_string(need, "kind"));
    const json_t *names = tree_get(namespaces, tree_string(shape, "namespace"));
    if ((!names && !tree_get(namespaces, "*")) || tree_get(need, "except", cluster->name))
        return true;
    bool has_its_own = tree_get(names, tree_string(need, "name")) != NULL;
    if (tree_is_true(need, "copied"))
        return !has_its_own;
    return has_its_own || tree_is_true(need, "optional");
}

bool capacity_meets_needs(const struct capacity *cluster, const json_t *shape)
{
    TREE_EACH_ITEM (need, tree_get(shape, "needs"))
        if (!is_met(cluster, shape, need))
            return false;
    return true;
}

static void describe_need(const json_t *shape, const json_t *need, struct buffer *reason)
{
    const char *kind = tree_string(need, "kind");
    bool copied = tree_is_true(need, "copied");
    buffer_format(reason, "has %s %s %s/%s", copied ? "its own" : "no", kind,
                  tree_string(shape, "namespace"), tree_string(need, "name"));
    if (copied)
        buffer_append_text(reason, ", which Ferry's copy may not replace");
    else if (text_equal(kind, "ConfigMap") || text_equal(kind, "Secret"))
        buffer_append_text(reason, " (one labelled " LABEL_COPY "=true would go with the job)");
}

void capacity_describe_unmet_needs(const struct capacity *cluster, const json_t *shape,
                                   struct buffer *reason)
{
    size_t unmet = 0;
    TREE_EACH_ITEM (need, tree_get(shape, "needs")) {
        if (is_met(cluster, shape, need) || ++unmet > NEEDS_IN_REASON)
            continue;
        buffer_append_text(reason, unmet > 1 ? "; " : "");
        describe_need(shape, need, reason);
    }
    if (unmet > NEEDS_IN_REASON)
        buffer_format(reason, "; and %zu more", unmet - NEEDS_IN_REASON);
}
