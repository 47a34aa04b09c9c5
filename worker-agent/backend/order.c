#include "worker-agent/backend/order.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"

static void fill_in(char **part, const json_t *marks, const char *key)
{
    if (!*part)
        *part = text_copy(json_string_value(tree_get(marks, key)));
}

void order_add_stamp(struct report_origin *origin, const json_t *mirror)
{
    const json_t *labels = tree_get(mirror, "metadata", "labels");
    const json_t *annotations = tree_get(mirror, "metadata", "annotations");
    fill_in(&origin->uid, labels, LABEL_ORIGIN_UID);
    fill_in(&origin->manager, labels, LABEL_MANAGER);
    fill_in(&origin->placement, annotations, ANNOTATION_PLACEMENT);
    int64_t number;
    if (!origin->number &&
        text_to_integer(tree_string(annotations, ANNOTATION_ATTEMPT_NUMBER), &number))
        origin->number = number;
}

struct report_origin order_origin(const struct order *order)
{
    struct report_origin origin = {.api_version = text_copy(order->subject.api_version),
                                   .kind = text_copy(order->subject.kind),
                                   .namespace = text_copy(order->subject.namespace),
                                   .name = text_copy(order->subject.name)};
    order_add_stamp(&origin, order->run.mirror);
    return origin;
}

struct attempt_report order_report_gone(const char *id, const struct error *refusal)
{
    struct attempt_report report = {.id = text_copy(id),
                                    .mirror = refusal ? PRESENCE_REFUSED : PRESENCE_ABSENT,
                                    .state = JOB_PLACED,
                                    .quiet = true,
                                    .lists_all_pods = true};
    if (refusal) {
        report.reason = text_copy(error_reason(refusal->kind));
        report.message = text_copy(refusal->message);
        report.permanent = refusal->kind == ERROR_INVALID;
    }
    return report;
}

int64_t order_log_since(const struct log_request *request)
{
    int64_t seconds = request->since_seconds;
    if (seconds > 0)
        return seconds < clock_now() / CLOCK_SECOND ? clock_now() - seconds * CLOCK_SECOND : 0;
    return request->since_time;
}
