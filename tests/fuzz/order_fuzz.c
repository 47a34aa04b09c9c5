/* Input: an array of orders, as in schema/agent-protocol.md, for a simulated cluster. */
#include <event2/event.h>

#include "tests/fuzz/support.h"
#include "worker-agent/simulated/simulated.h"

static void ignore_name(void *context, const char *name)
{
    (void)context, (void)name;
}

static bool ignore_bytes(void *context, const char *bytes, size_t length)
{
    (void)context, (void)bytes, (void)length;
    return true;
}

static void ignore_end(void *context, const struct error *failure)
{
    (void)context, (void)failure;
}

static void read_log(struct event_base *loop, struct backend *backend, const struct order *order)
{
    struct error error;
    struct backend_log_reader reader = {.write = ignore_bytes, .end = ignore_end};
    struct backend_log *log = backend->operations->open_log(backend, order, reader, &error);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    if (log)
        backend->operations->close_log(log);
}

static void obey(struct backend *backend, const struct order *order)
{
    const char *id = order->subject.id;
    if (order->type == ORDER_TYPE_RUN)
        backend->operations->run(backend, order);
    else if (order->type == ORDER_TYPE_STOP)
        backend->operations->stop(backend, order);
    else if (order->type == ORDER_TYPE_REMOVE)
        backend->operations->remove(backend, order);
    else if (order->type == ORDER_TYPE_RESIZE && backend->operations->holds_run_order(backend, id))
        backend->operations->resize(backend, order);
    else if (order->type == ORDER_TYPE_ABANDON && backend->operations->holds_run_order(backend, id))
        backend->operations->abandon(backend, order);
    else
        return;
    SCOPED(attempt_report_release) struct attempt_report report = {0};
    REQUIRE(backend->operations->attempt(backend, id, true, &report) && text_equal(report.id, id),
            "every order is answered");
    json_auto_t *sent = attempt_report_encode(&report);
    REQUIRE((order->type != ORDER_TYPE_STOP && order->type != ORDER_TYPE_REMOVE) || report.quiet ||
                report.no_more_pods,
            tree_dump(sent));
    SCOPED(attempt_report_release) struct attempt_report received = attempt_report_decode(sent);
    REQUIRE(received.pods.count == report.pods.count, "the manager reads every pod");
    if (order->type == ORDER_TYPE_REMOVE)
        backend->operations->forget(backend, id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct event_base *loop;
    if (!loop)
        loop = memory_require(event_base_new());
    json_auto_t *orders = fuzz_tree(data, size);
    struct error error;
    struct backend *backend =
        simulated_backend_create(loop, &(struct simulated_options){.nodes = 2}, &error);
    REQUIRE(backend, error.message);
    backend->listener =
        (struct backend_listener){.node_changed = ignore_name, .attempt_changed = ignore_name};
    TREE_EACH_ITEM (message, orders) {
        struct order order;
        SCOPED(placement_release) struct placement placement = {0};
        if (!order_decode(message, &order, &placement))
            continue;
        if (order.type == ORDER_TYPE_LOG)
            read_log(loop, backend, &order);
        else
            obey(backend, &order);
    }
    backend->operations->announce(backend);
    backend->operations->destroy(backend);
    return 0;
}
