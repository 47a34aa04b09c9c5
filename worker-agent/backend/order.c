#include "worker-agent/backend/order.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"

void order_add_stamp(json_t *origin, const json_t *mirror)
{
    const json_t *labels = tree_get(mirror, "metadata", "labels");
    const json_t *annotations = tree_get(mirror, "metadata", "annotations");
    const struct {
        const char *member;
        json_t *value;
    } parts[] = {{"uid", tree_get(labels, LABEL_ORIGIN_UID)},
                 {"manager", tree_get(labels, LABEL_MANAGER)},
                 {"placement", tree_get(annotations, ANNOTATION_PLACEMENT)}};
    for (size_t index = 0; index < COUNT_OF(parts); index++)
        if (!tree_get(origin, parts[index].member))
            tree_set(origin, json_incref(parts[index].value), parts[index].member);
    int64_t number;
    if (!tree_get(origin, "number") &&
        text_to_integer(tree_string(annotations, ANNOTATION_ATTEMPT_NUMBER), &number))
        tree_set(origin, json_integer(number), "number");
}

json_t *order_origin(const json_t *order)
{
    json_t *origin = json_pack("{sO* sO* sO* sO*}", "apiVersion", tree_get(order, "apiVersion"),
                               "kind", tree_get(order, "kind"), "namespace",
                               tree_get(order, "namespace"), "name", tree_get(order, "name"));
    order_add_stamp(origin, tree_get(order, "mirror"));
    return origin;
}

json_t *order_report_gone(const char *id, const struct error *refusal)
{
    json_t *report =
        json_pack("{ss ss ss sb s[]}", "id", id, "mirror", refusal ? "refused" : "absent", "state",
                  "Placed", "quiet", 1, "pods");
    if (refusal) {
        tree_set_string(report, error_reason(refusal->kind), "reason");
        tree_set_string(report, refusal->message, "message");
        tree_set(report, json_boolean(refusal->kind == ERROR_INVALID), "permanent");
    }
    return report;
}

int64_t order_log_since(const json_t *order)
{
    int64_t seconds = tree_integer(order, 0, "sinceSeconds");
    int64_t instant = tree_integer(order, 0, "sinceTime");
    if (seconds > 0)
        return seconds < clock_now() / CLOCK_SECOND ? clock_now() - seconds * CLOCK_SECOND : 0;
    return instant > 0 ? instant : 0;
}
