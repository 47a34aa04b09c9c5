#include "common/model/order.h"

#include "common/base/text.h"
#include "common/model/members.h"

static const char *const type_names[] = {[ORDER_TYPE_RUN] = "run",
                                         [ORDER_TYPE_STOP] = "stop",
                                         [ORDER_TYPE_REMOVE] = "remove",
                                         [ORDER_TYPE_LOG] = "log",
                                         [ORDER_TYPE_CANCEL_LOG] = "cancelLog",
                                         [ORDER_TYPE_RESIZE] = "resize",
                                         [ORDER_TYPE_ABANDON] = "abandon"};

const char *order_type_name(enum order_type type)
{
    return type_names[type];
}

static void add_payload(json_t *encoded, const json_t *mirror, const struct placement *placement)
{
    member_put(encoded, "mirror", json_incref((json_t *)mirror));
    member_put(encoded, "placement", placement ? placement_encode(placement) : NULL);
}

char *run_payload_encode(const json_t *mirror, const struct placement *placement)
{
    json_auto_t *payload = json_object();
    add_payload(payload, mirror, placement);
    return tree_dump(payload);
}

json_t *run_payload_mirror(const char *payload, size_t length)
{
    json_auto_t *parsed = tree_parse_stored(payload, length);
    return member_document(parsed, "mirror", JSON_OBJECT);
}

static void encode_subject(const struct order_subject *subject, json_t *encoded)
{
    member_put_name(encoded, "id", subject->id);
    member_put_name(encoded, "apiVersion", subject->api_version);
    member_put_name(encoded, "kind", subject->kind);
    member_put_name(encoded, "namespace", subject->namespace);
    member_put_name(encoded, "name", subject->name);
}

static void encode_log_request(const struct log_request *log, json_t *encoded)
{
    member_put_name(encoded, "pod", log->pod);
    member_put_filled_text(encoded, "container", log->container);
    member_put(encoded, "follow", json_boolean(log->follow));
    member_put(encoded, "timestamps", json_boolean(log->timestamps));
    member_put_flag(encoded, "previous", log->previous);
    member_put(encoded, "tailLines", log->has_tail_lines ? json_integer(log->tail_lines) : NULL);
    member_put_nonzero(encoded, "sinceSeconds", log->since_seconds);
    member_put_nonzero(encoded, "sinceTime", log->since_time);
}

void order_encode(const struct order *order, struct buffer *line)
{
    json_auto_t *encoded = json_object();
    member_put_name(encoded, "type", order_type_name(order->type));
    if (order->type != ORDER_TYPE_CANCEL_LOG)
        encode_subject(&order->subject, encoded);
    if (order->ending.has_grace_limit)
        member_put(encoded, "maxGraceSeconds", json_integer(order->ending.grace_seconds));
    switch (order->type) {
    case ORDER_TYPE_ABANDON:
        member_put(encoded, "pods", json_incref((json_t *)order->abandoned));
        break;
    case ORDER_TYPE_RESIZE:
        add_payload(encoded, NULL, order->resized);
        break;
    case ORDER_TYPE_RUN:
        member_put(encoded, "created", json_boolean(order->run.created));
        member_put_flag(encoded, "repeated", order->run.repeated);
        member_put_nonzero(encoded, "startedAt", order->run.started_at);
        member_put(encoded, "copies", json_incref((json_t *)order->run.copies));
        if (!order->run.payload)
            add_payload(encoded, order->run.mirror, order->run.placement);
        break;
    case ORDER_TYPE_STOP:
        member_put_flag(encoded, "tailsKept", order->stop.tails_kept);
        member_put_flag(encoded, "unlessSucceeded", order->stop.unless_succeeded);
        break;
    case ORDER_TYPE_REMOVE:
        if (order->claims_owner)
            tree_set_string(encoded, order->claims_owner, "claims", "uid");
        break;
    case ORDER_TYPE_LOG:
        encode_log_request(&order->log, encoded);
        member_put_name(encoded, "log", order->log.id);
        break;
    case ORDER_TYPE_CANCEL_LOG:
        member_put_name(encoded, "log", order->log.id);
        break;
    }
    tree_append(line, encoded);
    const char *payload = order->type == ORDER_TYPE_RUN ? order->run.payload : NULL;
    if (text_starts_with(payload, "{\"")) {
        /* The two objects are joined as text, so that the mirror need not be parsed again. */
        line->bytes[line->length - 1] = ',';
        buffer_append_text(line, payload + 1);
    }
    buffer_append_text(line, "\n");
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static struct log_request decode_log_request(const json_t *encoded)
{
    int64_t lines = tree_integer(encoded, -1, "tailLines");
    int64_t seconds = tree_integer(encoded, 0, "sinceSeconds");
    int64_t time = tree_integer(encoded, 0, "sinceTime");
    return (struct log_request){.id = tree_string(encoded, "log"),
                                .pod = tree_string(encoded, "pod"),
                                .container = text_or_null(tree_string(encoded, "container")),
                                .follow = tree_is_true(encoded, "follow"),
                                .timestamps = tree_is_true(encoded, "timestamps"),
                                .previous = tree_is_true(encoded, "previous"),
                                .has_tail_lines = lines >= 0,
                                .tail_lines = lines >= 0 ? lines : 0,
                                .since_seconds = seconds > 0 ? seconds : 0,
                                .since_time = time > 0 ? time : 0};
}

bool order_decode(const json_t *encoded, struct order *order, struct placement *placement)
{
    *order = (struct order){0};
    *placement = (struct placement){0};
    size_t type = 0;
    while (!text_equal(tree_string(encoded, "type"), type_names[type]))
        if (++type == COUNT_OF(type_names))
            return false;
    order->type = (enum order_type)type;
    order->subject = (struct order_subject){.id = tree_string(encoded, "id"),
                                            .api_version = tree_string(encoded, "apiVersion"),
                                            .kind = tree_string(encoded, "kind"),
                                            .namespace = tree_string(encoded, "namespace"),
                                            .name = tree_string(encoded, "name")};
    order->ending.has_grace_limit = tree_integer(encoded, -1, "maxGraceSeconds") >= 0;
    order->ending.grace_seconds = member_as_count(tree_get(encoded, "maxGraceSeconds"), 0);
    switch (order->type) {
    case ORDER_TYPE_ABANDON:
        order->abandoned = tree_get(encoded, "pods");
        break;
    case ORDER_TYPE_RESIZE:
        *placement = placement_decode(tree_get(encoded, "placement"));
        order->resized = placement;
        break;
    case ORDER_TYPE_RUN:
        *placement = placement_decode(tree_get(encoded, "placement"));
        order->run.placement = placement;
        order->run.mirror = tree_get(encoded, "mirror");
        order->run.created = tree_is_true(encoded, "created");
        order->run.repeated = tree_is_true(encoded, "repeated");
        order->run.started_at = tree_integer(encoded, 0, "startedAt");
        order->run.copies = tree_get(encoded, "copies");
        break;
    case ORDER_TYPE_STOP:
        order->stop.tails_kept = tree_is_true(encoded, "tailsKept");
        order->stop.unless_succeeded = tree_is_true(encoded, "unlessSucceeded");
        break;
    case ORDER_TYPE_REMOVE:
        order->claims_owner = text_or_null(tree_string(encoded, "claims", "uid"));
        break;
    case ORDER_TYPE_LOG:
    case ORDER_TYPE_CANCEL_LOG:
        order->log = decode_log_request(encoded);
        break;
    }
    return true;
}
