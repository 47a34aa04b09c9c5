#include "common/base/timer.h"
#include "tests/unit/scripted_server.h"
#include "worker-agent/order_stream.h"

enum {
    ORDERS = 20000,
    MOST_IN_A_TURN = 200
};

struct reader {
    struct timer *next_turn;
    int64_t received, in_this_turn;
    char *end;
};

static void ignore_opening(void *context)
{
    (void)context;
}

static void on_next_turn(void *context)
{
    ((struct reader *)context)->in_this_turn = 0;
}

static void on_order(void *context, const json_t *message)
{
    struct reader *reader = context;
    assert_int_equal(tree_integer(message, -1, "number"), reader->received++);
    assert_in_range(++reader->in_this_turn, 1, MOST_IN_A_TURN);
    timer_start_within(reader->next_turn, 0);
}

static void on_end(void *context, const char *why)
{
    text_replace(&((struct reader *)context)->end, why);
}

static void a_flood_is_read_in_order_and_a_little_at_a_time(void **state)
{
    (void)state;
    struct scripted_server server;
    scripted_start(&server);
    struct kube_client *client = scripted_client(&server, (struct kubeconfig){0});
    struct reader reader = {0};
    reader.next_turn = timer_new(server.loop, on_next_turn, &reader);
    struct order_stream *stream = order_stream_open(
        client, "/session", 0,
        (struct order_stream_callbacks){&reader, ignore_opening, on_order, on_end});
    struct evhttp_request *request = scripted_expect(&server, EVHTTP_REQ_GET, "/session/orders");
    evhttp_send_reply_start(request, 200, NULL);
    SCOPED(buffer_release) struct buffer flood = {0};
    for (int number = 0; number < ORDERS; number++)
        buffer_format(&flood, "{'number':%d}\n%s", number, number % 100 ? "" : " \r\n");
    scripted_send(request, flood.bytes);
    scripted_send(request, "{'num");
    RUN_UNTIL(&server, reader.received == ORDERS);
    SCOPED_FREE char *rest = text_format("ber':%d}\nnonsense\n", ORDERS);
    scripted_send(request, rest);
    RUN_UNTIL(&server, reader.end);
    assert_int_equal(reader.received, ORDERS + 1);
    assert_contains(reader.end, "cannot be read");

    evhttp_send_reply_end(request);
    order_stream_destroy(stream);
    timer_destroy(reader.next_turn);
    free(reader.end);
    kube_client_destroy(client);
    scripted_stop(&server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_is_read_in_order_and_a_little_at_a_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
