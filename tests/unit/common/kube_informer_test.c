#include "common/kube/kube_informer.h"
#include "tests/unit/scripted_server.h"

static struct fixture {
    struct scripted_server server;
    struct kube_client *client;
    struct kube_informer *informer;
    struct buffer trace;
    int items;
} test;

static void list_begun(void *context)
{
    buffer_append_text(context, "[");
}

static void list_ended(void *context)
{
    buffer_append_text(context, "]");
}

static void item_seen(void *context, json_t *object)
{
    const char *name = tree_string(object, "metadata", "name");
    buffer_format(context, "+%s:%s", tree_string(object, "kind"), name);
    test.items++;
    if (text_equal(name, "last"))
        kube_informer_destroy(TAKE(test.informer));
}

static void item_deleted(void *context, json_t *object)
{
    buffer_format(context, "-%s", tree_string(object, "metadata", "name"));
}

static int set_up(void **state)
{
    (void)state;
    test = (struct fixture){0};
    scripted_start(&test.server);
    test.client = scripted_client(&test.server, (struct kubeconfig){0});
    struct kube_informer_options options = {.path = "/jobs?labelSelector=a",
                                            .context = &test.trace,
                                            .list_begin = list_begun,
                                            .item = item_seen,
                                            .list_end = list_ended,
                                            .deleted = item_deleted};
    test.informer = kube_informer_create(test.client, &options);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    kube_informer_destroy(test.informer);
    kube_client_destroy(test.client);
    scripted_stop(&test.server);
    buffer_release(&test.trace);
    return 0;
}

static struct evhttp_request *expect(const char *part)
{
    return scripted_expect(&test.server, EVHTTP_REQ_GET, part);
}

static void serve_page(const char *part, const char *name, const char *next)
{
    SCOPED_FREE char *page = text_format(
        "{'apiVersion':'batch/v1','kind':'JobList','items':[{'metadata':{'name':'%s'}}],"
        "'metadata':{'resourceVersion':'5','continue':'%s'}}",
        name, next);
    scripted_reply(expect(part), 200, page);
}

static struct evhttp_request *serve_watch(const char *part)
{
    struct evhttp_request *watch = expect(part);
    evhttp_send_reply_start(watch, 200, NULL);
    RUN_UNTIL(&test.server, kube_informer_state(test.informer) == KUBE_INFORMER_CURRENT);
    return watch;
}

static void pages_then_watches_and_resumes_from_a_bookmark(void **state)
{
    (void)state;
    serve_page("/jobs?labelSelector=a&limit=", "a", "x=");
    serve_page("&continue=x%3D", "b", "");
    struct evhttp_request *watch = serve_watch("watch=true&resourceVersion=5&");
    scripted_send(watch,
                  "{'type':'DELETED','object':{'metadata':{'name':'a','resourceVersion':'6'}}}\n"
                  "{'type':'BOOKMARK','object':{'metadata':{'resourceVersion':'9'}}}\n{'type':");
    RUN_UNTIL(&test.server, text_ends_with(buffer_text(&test.trace), "-a"));
    scripted_hang_up(watch);
    expect("resourceVersion=9&");
    assert_int_equal(kube_informer_state(test.informer), KUBE_INFORMER_CURRENT);
    assert_string_equal(buffer_text(&test.trace), "[+Job:a+Job:b]-a");
}

enum {
    MANY = 10 * KUBE_RECORDS_PER_TURN
};

/* Turns the loop until so many more items have come, of which no turn may bring more than a share.
 */
static void await_many_items(void)
{
    int64_t limit = clock_monotonic() + CLOCK_MINUTE;
    for (int wanted = test.items + MANY; test.items < wanted;) {
        int before = test.items;
        event_base_loop(test.server.loop, EVLOOP_ONCE);
        assert_in_range(test.items - before, 0, KUBE_RECORDS_PER_TURN);
        assert_true(clock_monotonic() < limit);
    }
}

static void a_long_page_and_a_flood_of_changes_come_in_order_over_many_turns(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer page = {0};
    SCOPED(buffer_release) struct buffer changes = {0};
    SCOPED(buffer_release) struct buffer trace = {0};
    buffer_append_text(
        &page, "{'apiVersion':'v1','kind':'JobList','metadata':{'resourceVersion':'5'},'items':[");
    for (int number = 0; number < MANY; number++) {
        buffer_format(&page, "{'metadata':{'name':'%d'}}%s", number,
                      number + 1 < MANY ? "," : "]}");
        buffer_format(&changes,
                      "{'type':'ADDED','object':{'kind':'Job','metadata':{'name':'%d','"
                      "resourceVersion':'%d'}}}\n",
                      number, 1000 + number);
        buffer_format(&trace, "+Job:%d", number);
    }
    scripted_reply(expect("limit="), 200, page.bytes);
    await_many_items();
    struct evhttp_request *watch = serve_watch("watch=true");
    scripted_send(watch, changes.bytes);
    evhttp_send_reply_end(watch);
    await_many_items();
    SCOPED_FREE char *resumed = text_format("resourceVersion=%d&", 1000 + MANY - 1);
    expect(resumed);
    SCOPED_FREE char *expected = text_format("[%s]%s", trace.bytes, trace.bytes);
    assert_string_equal(buffer_text(&test.trace), expected);
}

static void lists_again_when_asked(void **state)
{
    (void)state;
    serve_page("limit=", "a", "");
    struct evhttp_request *watch = serve_watch("watch=true");
    kube_informer_relist(test.informer, 0);
    evhttp_send_reply_end(watch);
    assert_int_equal(kube_informer_state(test.informer), KUBE_INFORMER_LISTING);
    serve_page("limit=", "b", "");
    expect("watch=true");
    assert_string_equal(buffer_text(&test.trace), "[+Job:a][+Job:b]");
}

static void lists_again_after_an_error_in_the_stream(void **state)
{
    (void)state;
    const char *const errors[] = {"{'type':'ERROR','object':{'code':410}}\n",
                                  "{'type':'ERROR','object':{'code':500,'message':'etcd'}}\n"};
    for (size_t index = 0; index < COUNT_OF(errors); index++) {
        serve_page("limit=", "a", "");
        struct evhttp_request *watch = serve_watch("watch=true");
        scripted_send(watch, errors[index]);
        evhttp_send_reply_end(watch);
    }
    expect("limit=");
    assert_string_equal(kube_informer_failure(test.informer)->message, "etcd");
    assert_string_equal(buffer_text(&test.trace), "[+Job:a][+Job:a]");
}

static void a_list_that_expires_part_way_does_not_end(void **state)
{
    (void)state;
    serve_page("limit=", "a", "x");
    scripted_reply(expect("continue=x"), 410, "{'code':410,'message':'too old'}");
    serve_page("limit=", "b", "");
    serve_watch("watch=true");
    assert_string_equal(buffer_text(&test.trace), "[+Job:a[+Job:b]");
}

static void waits_for_an_absent_group_and_through_faults(void **state)
{
    (void)state;
    scripted_reply(expect("limit="), 404, "404 page not found");
    RUN_UNTIL(&test.server, kube_informer_state(test.informer) == KUBE_INFORMER_ABSENT);
    scripted_reply(expect("limit="), 200, "<html>a login page</html>");
    RUN_UNTIL(&test.server, kube_informer_failure(test.informer));
    assert_int_equal(test.trace.length, 0);
    serve_page("limit=", "a", "");
    serve_watch("watch=true");
    assert_null(kube_informer_failure(test.informer));
}

static void a_page_that_does_not_end_is_asked_for_again_in_smaller_parts(void **state)
{
    (void)state;
    serve_page("limit=50", "a", "x");
    struct evhttp_request *page = expect("limit=50&continue=x");
    evhttp_send_reply_start(page, 200, NULL);
    scripted_send(page, "{'items':[");
    scripted_expect_nothing(&test.server);
    scripted_hang_up(page);
    serve_page("limit=13&continue=x", "b", "y");
    serve_page("limit=26&continue=y", "c", "");
    serve_watch("watch=true");
    assert_string_equal(buffer_text(&test.trace), "[+Job:a+Job:b+Job:c]");
}

static void a_callback_may_destroy_the_informer(void **state)
{
    (void)state;
    serve_page("limit=", "last", "");
    RUN_UNTIL(&test.server, !test.informer);
    scripted_expect_nothing(&test.server);
    assert_string_equal(buffer_text(&test.trace), "[+Job:last");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pages_then_watches_and_resumes_from_a_bookmark),
        TEST(lists_again_after_an_error_in_the_stream),
        TEST(lists_again_when_asked),
        TEST(a_long_page_and_a_flood_of_changes_come_in_order_over_many_turns),
        TEST(a_list_that_expires_part_way_does_not_end),
        TEST(waits_for_an_absent_group_and_through_faults),
        TEST(a_page_that_does_not_end_is_asked_for_again_in_smaller_parts),
        TEST(a_callback_may_destroy_the_informer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
