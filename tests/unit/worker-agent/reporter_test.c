/* What a session costs, counted in reads of a backend whose attempts are named by number. */
#include "schema/protocol.h"
#include "tests/unit/scripted_server.h"
#include "worker-agent/reporter.h"

enum {
    ATTEMPTS = 5000
};

static struct fixture {
    struct scripted_server server;
    struct kube_client *client;
    struct backend backend;
    struct reporter *reporter;
    int attempts;
    const char *stopped, *absent; /* the IDs of those that do not simply run */
    size_t reads, forgotten;
    struct evhttp_request *request;
    json_t *report;
} test;

static void announce(struct backend *backend)
{
    (void)backend;
    for (int index = 0; index < test.attempts; index++) {
        SCOPED_FREE char *id = text_format("%d", index);
        reporter_note_attempt(test.reporter, id);
    }
}

static struct cluster_report describe(struct backend *backend)
{
    (void)backend;
    return (struct cluster_report){0};
}

static bool read_attempt(struct backend *backend, const char *id, bool with_origin,
                         struct attempt_report *report)
{
    (void)backend;
    test.reads++;
    bool is_absent = text_equal(id, test.absent);
    if (is_absent && test.forgotten > 0)
        return false;
    *report = (struct attempt_report){.id = text_copy(id),
                                      .mirror = is_absent ? PRESENCE_ABSENT : PRESENCE_PRESENT,
                                      .state = JOB_RUNNING,
                                      .quiet = is_absent || text_equal(id, test.stopped),
                                      .has_origin = with_origin};
    return true;
}

static bool holds_run_order(struct backend *backend, const char *id)
{
    (void)backend, (void)id;
    return true;
}

static void forget(struct backend *backend, const char *id)
{
    (void)backend;
    assert_string_equal(id, test.absent);
    test.forgotten++;
}

static void ignore_sync(void *context)
{
    (void)context;
}

static int set_up(void **state)
{
    (void)state;
    static const struct backend_operations operations = {.announce = announce,
                                                         .describe = describe,
                                                         .attempt = read_attempt,
                                                         .holds_run_order = holds_run_order,
                                                         .forget = forget};
    test = (struct fixture){.backend.operations = &operations, .attempts = 3};
    scripted_start(&test.server);
    test.client = scripted_client(&test.server, (struct kubeconfig){0});
    test.reporter = reporter_create(test.server.loop, &test.backend,
                                    (struct reporter_callbacks){.synced = ignore_sync});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    reporter_destroy(test.reporter);
    kube_client_destroy(test.client);
    json_decref(test.report);
    scripted_stop(&test.server);
    return 0;
}

/* The next report, which is yet to be answered. */
static const json_t *receive(void)
{
    test.request = scripted_expect(&test.server, EVHTTP_REQ_POST, "/reports");
    json_decref(test.report);
    return test.report = scripted_body(test.request);
}

static void answer(const char *text)
{
    scripted_reply(test.request, 200, text);
}

static void reconnect(bool takes_briefs)
{
    reporter_close(test.reporter);
    reporter_open(test.reporter, test.client, "/session", takes_briefs);
}

static const json_t *item(const char *list, const char *id)
{
    return tree_find(tree_get(test.report, list), "id", id);
}

/* Wants nothing. Returns how many items the reports had in that list. */
static size_t sync_counting(const char *list, size_t most_reads_a_request)
{
    size_t count = 0;
    do {
        size_t before = test.reads;
        count += json_array_size(tree_get(receive(), list));
        assert_in_range(test.reads - before, 0, most_reads_a_request);
        assert_in_range(json_array_size(tree_get(test.report, "briefs")), 0, PROTOCOL_BRIEF_ITEMS);
        answer("{'wanted':[]}");
    } while (!tree_is_true(test.report, "synced"));
    return count;
}

static void a_reconnection_reads_only_what_has_changed(void **state)
{
    (void)state;
    test.attempts = ATTEMPTS;
    reconnect(true);
    assert_int_equal(test.reads, 0);
    assert_int_equal(sync_counting("briefs", PROTOCOL_BRIEF_ITEMS), ATTEMPTS);
    assert_int_equal(test.reads, ATTEMPTS);

    reporter_close(test.reporter);
    reporter_note_attempt(test.reporter, "7");
    reconnect(true);
    assert_int_equal(sync_counting("briefs", 1), ATTEMPTS);
    assert_int_equal(test.reads, ATTEMPTS + 1);

    reconnect(false);
    assert_int_equal(sync_counting("attempts", PROTOCOL_BATCH_ITEMS), ATTEMPTS);
}

static void a_change_with_no_session_open_gives_a_new_digest(void **state)
{
    (void)state;
    reconnect(false);
    json_auto_t *before = json_deep_copy(tree_get(receive(), "attempts"));
    answer("{}");
    reporter_close(test.reporter);
    test.stopped = "1";
    reporter_note_attempt(test.reporter, "1");
    reconnect(true);
    receive();
    TREE_EACH_ITEM (attempt, before) {
        const char *id = tree_string(attempt, "id");
        assert_non_null(item("briefs", id));
        assert_int_equal(
            tree_equal(tree_get(attempt, "digest"), tree_get(item("briefs", id), "digest")),
            !text_equal(id, "1"));
    }
    answer("{}");
}

static void the_origin_goes_only_with_what_the_manager_may_not_know(void **state)
{
    (void)state;
    reconnect(true);
    assert_null(tree_get(receive(), "synced"));
    reporter_note_attempt(test.reporter, "0");
    reporter_note_order(test.reporter, &(struct order){.type = ORDER_TYPE_STOP, .subject.id = "1"});
    answer("{'wanted':['1','no-such-attempt']}");
    assert_true(tree_is_true(receive(), "synced"));
    assert_int_equal(json_array_size(tree_get(test.report, "attempts")), 2);
    assert_null(tree_get(item("attempts", "0"), "origin"));
    assert_non_null(tree_get(item("attempts", "1"), "origin"));
    answer("{}");

    reconnect(true);
    reporter_note_attempt(test.reporter, "0");
    receive();
    assert_non_null(tree_get(item("attempts", "0"), "origin"));
    assert_null(item("briefs", "0"));
    answer("{}");
}

static void a_reply_that_names_nothing_wants_all(void **state)
{
    (void)state;
    reconnect(true);
    receive();
    answer("{}");
    assert_int_equal(sync_counting("attempts", 3), 3);
}

static void what_is_gone_is_sent_in_whole_until_that_is_stored(void **state)
{
    (void)state;
    test.absent = "2";
    for (int session = 0; session < 2; session++) {
        reconnect(true);
        receive();
        assert_null(item("briefs", "2"));
        answer("{'wanted':[]}");
        assert_true(tree_is_true(receive(), "synced"));
        assert_non_null(item("attempts", "2"));
        assert_int_equal(test.forgotten, 0);
        answer("{}"); /* the first is lost with its session */
    }
    RUN_UNTIL(&test.server, test.forgotten == 1);
    reconnect(false);
    assert_int_equal(sync_counting("attempts", 2), 2);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_reconnection_reads_only_what_has_changed),
        TEST(a_change_with_no_session_open_gives_a_new_digest),
        TEST(the_origin_goes_only_with_what_the_manager_may_not_know),
        TEST(a_reply_that_names_nothing_wants_all),
        TEST(what_is_gone_is_sent_in_whole_until_that_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
