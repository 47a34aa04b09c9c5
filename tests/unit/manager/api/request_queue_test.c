#include "manager/api/request_queue.h"

#include <event2/event.h>

#include "common/base/clock.h"
#include "tests/unit/support.h"

enum {
    FLOOD = 5000,
    MEBIBYTE = 1024 * 1024
};

struct client {
    struct request_lane lane;
    size_t served;
    size_t refused;
    const struct client *other;
    size_t other_served; /* when this one was last served */
};

static struct event_base *loop;
static struct chores *chores;
static struct request_queue *queue;

static int set_up(void **state)
{
    (void)state;
    loop = event_base_new();
    chores = chores_create(loop);
    queue = request_queue_create(loop, chores);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    if (queue)
        request_queue_destroy(queue);
    chores_destroy(chores);
    event_base_free(loop);
    return 0;
}

static void serve(void *context, const struct error *refusal)
{
    struct client *client = context;
    ++*(refusal ? &client->refused : &client->served);
    client->other_served = client->other ? client->other->served : 0;
}

static int arrive(struct client *client, size_t bytes)
{
    struct error error;
    if (!request_queue_begin(queue, client->lane))
        return request_queue_add(queue, client->lane, bytes, serve, client, &error);
    serve(client, NULL);
    request_queue_end(queue);
    return 0;
}

static void flood(struct client *client)
{
    for (size_t count = 0; count < FLOOD; count++)
        assert_int_equal(arrive(client, 100), 0);
    assert_in_range(client->served, 1, REQUEST_QUEUE_TURN_REQUESTS);
}

static void a_lone_request_is_always_served_at_once(void **state)
{
    (void)state;
    struct client ann = {.lane = {"ann", true}};
    for (size_t count = 1; count <= 200; count++) {
        arrive(&ann, 100);
        assert_int_equal(ann.served, count);
        event_base_dispatch(loop);
    }
}

static void a_flood_delays_only_its_own_lane(void **state)
{
    (void)state;
    struct client writer = {.lane = {"ann", true}};
    struct client reader = {.lane = {"ann", false}, .other = &writer};
    struct client bob = {.lane = {"bob", true}, .other = &writer};
    flood(&writer);
    arrive(&reader, 0);
    arrive(&bob, 100);
    event_base_dispatch(loop);
    assert_int_equal(writer.served, FLOOD);
    assert_int_equal(reader.served + bob.served, 2);
    assert_in_range(reader.other_served, 1, 2 * REQUEST_QUEUE_TURN_REQUESTS);
    assert_in_range(bob.other_served, 1, 2 * REQUEST_QUEUE_TURN_REQUESTS);
}

static void waiting_bodies_are_bounded_for_each_user_and_refused_at_the_end(void **state)
{
    (void)state;
    struct client ann = {.lane = {"ann", true}};
    struct client bob = {.lane = {"bob", true}};
    flood(&ann);
    size_t large = 0;
    while (arrive(&ann, MEBIBYTE) == 0)
        large++;
    assert_int_equal(large, 127);
    assert_int_equal(arrive(&bob, (size_t)3 * MEBIBYTE), 0);
    request_queue_destroy(TAKE(queue));
    assert_int_equal(ann.served + ann.refused, FLOOD + large);
    assert_int_equal(bob.refused, 1);
}

static void held_requests_wait_for_the_release_or_the_limit(void **state)
{
    (void)state;
    struct client writer = {.lane = {"ann", true}};
    struct client reader = {.lane = {"ann", false}};
    request_queue_hold(queue, false, CLOCK_HOUR);
    arrive(&writer, 100);
    arrive(&reader, 0);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    assert_int_equal(writer.served, 0);
    assert_int_equal(reader.served, 1);
    request_queue_release(queue);
    event_base_dispatch(loop);
    assert_int_equal(writer.served, 1);

    request_queue_hold(queue, true, 1);
    arrive(&reader, 0);
    assert_int_equal(reader.served, 1);
    event_base_dispatch(loop);
    assert_int_equal(reader.served, 2);
}

int main(void)
{
#define WITH_QUEUE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_QUEUE(a_lone_request_is_always_served_at_once),
        WITH_QUEUE(a_flood_delays_only_its_own_lane),
        WITH_QUEUE(held_requests_wait_for_the_release_or_the_limit),
        WITH_QUEUE(waiting_bodies_are_bounded_for_each_user_and_refused_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
