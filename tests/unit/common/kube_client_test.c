#include "common/base/file.h"
#include "tests/unit/scripted_server.h"

static struct fixture {
    struct scripted_server server;
    struct kube_client *client;
    struct kube_call *call;
    char *folder;
    int done;
    bool failed, outcome_unknown, pause;
    struct error failure;
    json_t *object, *warnings, *records;
    struct buffer bytes;
} test;

static int set_up(void **state)
{
    (void)state;
    test = (struct fixture){.records = json_array(), .folder = test_folder_create()};
    scripted_start(&test.server);
    test.client = scripted_client(&test.server, (struct kubeconfig){.token = "secret"});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    kube_client_destroy(test.client);
    scripted_stop(&test.server);
    test_folder_remove(test.folder);
    json_decref(test.object);
    json_decref(test.warnings);
    json_decref(test.records);
    buffer_release(&test.bytes);
    return 0;
}

static void use_config(struct kubeconfig config)
{
    kube_client_destroy(test.client);
    test.client = scripted_client(&test.server, config);
}

static void keep_outcome(void *context, const struct kube_reply *reply, const struct error *failure)
{
    (void)context;
    test.done++;
    test.failed = failure != NULL;
    test.failure = failure ? *failure : (struct error){0};
    test.outcome_unknown = reply->outcome_unknown;
    json_decref(test.object);
    json_decref(test.warnings);
    test.object = json_incref(reply->object);
    test.warnings = json_incref(reply->warnings);
}

static void start(struct kube_request request)
{
    request.path = "/thing";
    request.done = keep_outcome;
    test.done = 0;
    test.call = kube_call_start(test.client, &request);
}

static struct evhttp_request *post(void)
{
    start((struct kube_request){.method = "POST", .raw_body = "{}", .raw_length = 2});
    return scripted_expect(&test.server, EVHTTP_REQ_POST, "/thing");
}

static struct evhttp_request *open_stream(struct kube_request options)
{
    start(options);
    struct evhttp_request *request = scripted_expect(&test.server, EVHTTP_REQ_GET, "/thing");
    evhttp_send_reply_start(request, 200, NULL);
    return request;
}

static void answer(struct evhttp_request *request, int code, const char *text)
{
    scripted_reply(request, code, text);
    RUN_UNTIL(&test.server, test.done);
}

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

static void write_file(const char *path, const char *text)
{
    struct error error;
    assert_succeeds(file_write(path, text, strlen(text), 0600, &error), &error);
}

static void sends_json_under_the_prefix_and_keeps_warnings(void **state)
{
    (void)state;
    SCOPED_FREE char *url = text_format("%s/k8s/one/", test.server.url);
    use_config((struct kubeconfig){.server = url, .token = "secret\r\nInjected: yes"});
    json_auto_t *body = test_json("{'a':1}");
    start((struct kube_request){.method = "PUT", .body = body});
    struct evhttp_request *request =
        scripted_expect(&test.server, EVHTTP_REQ_PUT, "/k8s/one/thing");
    json_auto_t *received = scripted_body(request);
    assert_json(received, "{'a':1}");
    assert_string_equal(scripted_header(request, "Authorization"), "Bearer secret");
    assert_null(scripted_header(request, "Injected"));
    add_header(request, "Warning", "299 - \"unknown field \\\"x\\\"\"");
    add_header(request, "warning", "299 - \"second\"");
    answer(request, 200, "{'b':2}");
    assert_false(test.failed);
    assert_json(test.object, "{'b':2}");
    assert_string_equal(tree_as_string(json_array_get(test.warnings, 0)), "unknown field \"x\"");
    assert_int_equal(json_array_size(test.warnings), 2);
}

static void tells_a_refusal_from_an_unknown_outcome(void **state)
{
    (void)state;
    scripted_hang_up(post());
    RUN_UNTIL(&test.server, test.done);
    assert_true(test.failed && test.outcome_unknown);

    answer(post(), 409, "{'code':409,'reason':'AlreadyExists','message':'it is there'}");
    assert_int_equal(test.failure.kind, ERROR_ALREADY_EXISTS);
    assert_string_equal(test.failure.message, "it is there");
    assert_false(test.outcome_unknown);

    answer(post(), 502, "<html>bad gateway\n</html>");
    assert_string_equal(test.failure.message, "the server answered 502: <html>bad gateway");
    assert_true(test.outcome_unknown);
}

static void a_request_that_libcurl_repeats_has_an_unknown_outcome(void **state)
{
    (void)state;
    answer(post(), 200, "{}");
    scripted_hang_up(post());
    answer(scripted_expect(&test.server, EVHTTP_REQ_POST, "/thing"), 403, "{'message':'no'}");
    assert_true(test.failed && test.outcome_unknown);
}

/* After a burst, the server's time for idle connections runs out on all of them at once. */
static void a_request_outlasts_any_number_of_dead_connections(void **state)
{
    (void)state;
    struct evhttp_request *burst[12];
    struct evhttp_connection *kept[COUNT_OF(burst)];
    for (size_t index = 0; index < COUNT_OF(burst); index++) {
        burst[index] = post();
        kept[index] = evhttp_request_get_connection(burst[index]);
    }
    for (size_t index = 0; index < COUNT_OF(burst); index++)
        scripted_reply(burst[index], 200, "{}");
    RUN_UNTIL(&test.server, test.done == COUNT_OF(burst));

    struct evhttp_request *first = post();
    struct evhttp_connection *dead = evhttp_request_get_connection(first);
    scripted_hang_up(first);
    struct evhttp_request *second = scripted_expect(&test.server, EVHTTP_REQ_POST, "/thing");
    for (size_t index = 0; index < COUNT_OF(kept); index++)
        assert_true(kept[index] == dead || kept[index] != evhttp_request_get_connection(second));
    answer(second, 200, "{}");
    assert_false(test.failed);
}

static void a_closed_port_means_not_applied(void **state)
{
    (void)state;
    evhttp_free(TAKE(test.server.http));
    struct error error;
    SCOPED(kube_reply_release) struct kube_reply reply = {0};
    struct kube_request request = {.method = "POST", .path = "/thing"};
    assert_int_equal(kube_client_wait(test.client, &request, &reply, &error), -1);
    assert_int_equal(error.kind, ERROR_UNAVAILABLE);
    assert_contains(error.message, test.server.url);
    assert_false(reply.outcome_unknown);
}

static void silence_times_out(void **state)
{
    (void)state;
    start((struct kube_request){.idle_timeout = 300});
    RUN_UNTIL(&test.server, test.done);
    assert_contains(test.failure.message, "nothing heard");
    start((struct kube_request){.timeout = 300});
    RUN_UNTIL(&test.server, test.done);
    assert_true(test.failed);
}

static void retries_a_429_only_when_told_when(void **state)
{
    (void)state;
    struct evhttp_request *request = post();
    add_header(request, "Retry-After", "0");
    scripted_reply(request, 429, "slow down");
    answer(scripted_expect(&test.server, EVHTTP_REQ_POST, "/thing"), 429, "slow down");
    assert_int_equal(test.failure.kind, ERROR_THROTTLED);
    assert_false(test.outcome_unknown);
}

static void keep_record(void *context, json_t *record)
{
    (void)context;
    json_array_append(test.records, record);
    if (tree_is_true(record, "cancel"))
        kube_call_cancel(test.call);
    if (tree_is_true(record, "destroy"))
        kube_client_destroy(TAKE(test.client));
}

static void joins_and_splits_lines(void **state)
{
    (void)state;
    struct evhttp_request *stream = open_stream((struct kube_request){.record = keep_record});
    scripted_send(stream, "{'a':1}\r\n\n{'a'");
    RUN_UNTIL(&test.server, json_array_size(test.records) == 1);
    scripted_send(stream, ":2}\nnonsense\n");
    evhttp_send_reply_end(stream);
    RUN_UNTIL(&test.server, test.done);
    assert_json(test.records, "[{'a':1},{'a':2}]");
    assert_contains(test.failure.message, "cannot be read");
}

static void a_callback_may_cancel_its_call_or_destroy_the_client(void **state)
{
    (void)state;
    const char *const texts[] = {"{'cancel':true}\n{}\n", "{'destroy':true}\n{}\n"};
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        struct evhttp_request *stream = open_stream((struct kube_request){.record = keep_record});
        scripted_send(stream, texts[index]);
        evhttp_send_reply_end(stream);
        RUN_UNTIL(&test.server, json_array_size(test.records) > index);
        scripted_expect_nothing(&test.server);
        assert_int_equal(json_array_size(test.records), index + 1);
        assert_int_equal(test.done, 0);
    }
}

static bool keep_bytes(void *context, const char *bytes, size_t length)
{
    (void)context;
    buffer_append(&test.bytes, bytes, length);
    return !test.pause;
}

static void a_pause_holds_back_the_rest_and_the_end(void **state)
{
    (void)state;
    test.pause = true;
    struct evhttp_request *stream = open_stream((struct kube_request){.bytes = keep_bytes});
    scripted_send(stream, "one ");
    RUN_UNTIL(&test.server, test.bytes.length);
    scripted_send(stream, "two");
    evhttp_send_reply_end(stream);
    scripted_expect_nothing(&test.server);
    assert_string_equal(buffer_text(&test.bytes), "one ");
    assert_int_equal(test.done, 0);
    test.pause = false;
    kube_call_resume(test.call);
    RUN_UNTIL(&test.server, test.done);
    assert_string_equal(buffer_text(&test.bytes), "one two");
    assert_false(test.failed);
}

static void a_401_picks_up_a_rotated_token_file(void **state)
{
    (void)state;
    SCOPED_FREE char *path = text_format("%s/token", test.folder);
    write_file(path, "old\n");
    use_config((struct kubeconfig){.token_file = path});
    struct evhttp_request *request = post();
    assert_string_equal(scripted_header(request, "Authorization"), "Bearer old");
    write_file(path, "new\r\n");
    scripted_reply(request, 401, "");
    request = scripted_expect(&test.server, EVHTTP_REQ_POST, "/thing");
    assert_string_equal(scripted_header(request, "Authorization"), "Bearer new");
    answer(request, 401, "");
    assert_int_equal(test.failure.kind, ERROR_UNAUTHORIZED);
}

/* The plugin's token counts its runs. */
static void use_plugin(const char *status_members)
{
    SCOPED_FREE char *script =
        text_format("cd \"$FOLDER\"; printf x >>runs; echo \"{\\\"status\\\":{%s"
                    "\\\"token\\\":\\\"$(cat runs)\\\"}}\"",
                    status_members);
    json_auto_t *exec =
        json_pack("{ss ss s[ss] s[{ss ss}]}", "apiVersion", "v1", "command", "sh", "args", "-c",
                  script, "env", "name", "FOLDER", "value", test.folder);
    use_config((struct kubeconfig){.exec = exec});
}

static void a_plugin_runs_once_and_again_after_a_401(void **state)
{
    (void)state;
    use_plugin("");
    answer(post(), 200, "{}");
    struct evhttp_request *request = post();
    assert_string_equal(scripted_header(request, "Authorization"), "Bearer x");
    scripted_reply(request, 401, "");
    request = scripted_expect(&test.server, EVHTTP_REQ_POST, "/thing");
    assert_string_equal(scripted_header(request, "Authorization"), "Bearer xx");
    answer(request, 200, "{}");
}

static void a_plugin_runs_again_when_its_token_has_expired(void **state)
{
    (void)state;
    use_plugin("\\\"expirationTimestamp\\\":\\\"2001-01-01T00:00:00Z\\\",");
    answer(post(), 200, "{}");
    scripted_run_for(&test.server, 1100);
    assert_string_equal(scripted_header(post(), "Authorization"), "Bearer xx");
}

static void a_failing_plugin_is_named(void **state)
{
    (void)state;
    const char *const cases[][2] = {{"false", "false: failed with exit code 1"},
                                    {"true", "printed no ExecCredential"},
                                    {"/nowhere/plugin", "No such file or directory. Install it"}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *exec =
            test_json("{'command':'%s','installHint':'Install it'}", cases[index][0]);
        use_config((struct kubeconfig){.exec = exec});
        start((struct kube_request){0});
        RUN_UNTIL(&test.server, test.done);
        assert_contains(test.failure.message, cases[index][1]);
    }
    assert_int_equal(test.server.arrived, 0);
}

static void only_an_explicit_proxy_covers_loopback(void **state)
{
    (void)state;
    setenv("http_proxy", test.server.url, 1);
    struct evhttp_request *request = post();
    unsetenv("http_proxy");
    assert_string_equal(evhttp_request_get_uri(request), "/thing");
    answer(request, 200, "{}");
    use_config((struct kubeconfig){.proxy = test.server.url});
    assert_true(text_starts_with(evhttp_request_get_uri(post()), test.server.url));
}

static void paths_are_escaped(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, "batch/v1", "jobs", "..", "a/b?c");
    kube_path_query(&path, "empty", "");
    kube_path_query(&path, "labelSelector", "a.b/c in (d)&");
    kube_path_query(&path, "limit", "1");
    assert_string_equal(path.bytes, "/apis/batch/v1/namespaces/%2E%2E/jobs/a%2Fb%3Fc"
                                    "?labelSelector=a.b%2Fc%20in%20%28d%29%26&limit=1");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sends_json_under_the_prefix_and_keeps_warnings),
        TEST(tells_a_refusal_from_an_unknown_outcome),
        TEST(a_request_that_libcurl_repeats_has_an_unknown_outcome),
        TEST(a_request_outlasts_any_number_of_dead_connections),
        TEST(a_closed_port_means_not_applied),
        TEST(silence_times_out),
        TEST(retries_a_429_only_when_told_when),
        TEST(joins_and_splits_lines),
        TEST(a_callback_may_cancel_its_call_or_destroy_the_client),
        TEST(a_pause_holds_back_the_rest_and_the_end),
        TEST(a_401_picks_up_a_rotated_token_file),
        TEST(a_plugin_runs_once_and_again_after_a_401),
        TEST(a_plugin_runs_again_when_its_token_has_expired),
        TEST(a_failing_plugin_is_named),
        TEST(only_an_explicit_proxy_covers_loopback),
        TEST(paths_are_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
