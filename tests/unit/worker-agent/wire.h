/* Lets tests write orders, and read reports, in the form of the agent protocol. */
#pragma once

#include "tests/unit/support.h"
#include "worker-agent/backend/backend.h"

struct wire_order {
    struct order order;
    struct placement placement;
};

static inline void wire_order_release(struct wire_order *read)
{
    placement_release(&read->placement);
}

/* Gives the message this type. The order borrows from it. */
static inline void wire_read_order(const char *type, json_t *message, struct wire_order *read)
{
    tree_set_string(message, type, "type");
    assert_true(order_decode(message, &read->order, &read->placement));
}

/* The type is "run", "resize", "stop" or "remove". */
static inline void wire_order(struct backend *backend, const char *type, json_t *message)
{
    SCOPED(wire_order_release) struct wire_order read = {0};
    wire_read_order(type, message, &read);
    const struct backend_operations *operations = backend->operations;
    (read.order.type == ORDER_TYPE_RUN       ? operations->run
     : read.order.type == ORDER_TYPE_STOP    ? operations->stop
     : read.order.type == ORDER_TYPE_RESIZE  ? operations->resize
     : read.order.type == ORDER_TYPE_ABANDON ? operations->abandon
                                             : operations->remove)(backend, &read.order);
}

/* These give a new reference, or NULL for what the backend does not know. */
static inline json_t *wire_attempt(struct backend *backend, const char *id, bool with_origin)
{
    SCOPED(attempt_report_release) struct attempt_report report = {0};
    return backend->operations->attempt(backend, id, with_origin, &report)
               ? attempt_report_encode(&report)
               : NULL;
}

static inline json_t *wire_node(struct backend *backend, const char *name)
{
    SCOPED(node_report_release) struct node_report report = {0};
    return backend->operations->node(backend, name, &report) ? node_report_encode(&report) : NULL;
}
