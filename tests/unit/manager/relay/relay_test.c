/* Three replicas on real loopback sockets. It looks inside only to count, or to hasten a timer. */
#include "manager/relay/internal.h"

#include <event2/event.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/certificate.h"
#include "tests/unit/support.h"

#define SECRET "0123456789abcdef0123456789abcdef"
#define REVIEW "/webhook/secret"
#define ALICE "Authorization: Bearer alice"

/* A server's sweep wakes the loop each second, so the time is checked at least that often. */
#define RUN_UNTIL(condition)                                                                       \
    for (int64_t give_up = clock_monotonic() + CLOCK_MINUTE; !(condition);                         \
         event_base_loop(loop, EVLOOP_ONCE))                                                       \
    assert_true(clock_monotonic() < give_up)

struct replica {
    struct peers *peers;
    struct relay *relay;
    struct http_server *server;
    char url[64];
    struct http_request *request; /* the last to be served, until it is taken */
    int arrived, served, closed, drained, wound_down;
    bool has_stopped;
};

struct answer {
    struct http_call *call;
    int code;
    struct buffer body, headers;
    bool is_done, is_broken, pauses;
    enum error_kind failure;
};

static char *folder, *certificate_file;
static struct event_base *loop;
static struct replica replicas[3];
static struct replica *const standby = &replicas[0], *const leader = &replicas[1],
                             *const successor = &replicas[2];
static struct http_client *client; /* of the standby */
static struct answer answers[8];
static size_t answer_count;

static void serve(void *context, struct http_request *request)
{
    struct replica *replica = context;
    assert_null(replica->request);
    replica->request = request;
    replica->served++;
}

static bool is_review(void *context, const struct http_request *request)
{
    (void)context;
    return text_equal(http_path(request), REVIEW);
}

static void handle(void *context, struct http_request *request)
{
    struct replica *replica = context;
    struct error error;
    replica->arrived++;
    if (!peers_is_route(request))
        relay_handle(replica->relay, request);
    else if (peers_check(replica->peers, request, &error) < 0)
        http_reply_error(request, &error);
    else
        http_reply(request, 200, "text/plain", "peer", 4);
}

static void start(struct replica *replica, const char *secret)
{
    struct error error;
    *replica = (struct replica){.peers = peers_create(loop, secret)};
    replica->relay =
        relay_create(&(struct relay_options){loop, replica->peers, replica, serve, is_review});
    struct http_server_options options = {"127.0.0.1:0", certificate_file, certificate_file,
                                          handle,        replica,          true};
    replica->server = http_server_create(loop, &options, &error);
    assert_non_null(replica->server);
    assert_succeeds(peers_listen(replica->peers, replica->server, &error), &error);
    snprintf(replica->url, sizeof replica->url, "https://127.0.0.1:%d",
             http_server_port(replica->server));
}

static void stop(struct replica *replica)
{
    relay_destroy(TAKE(replica->relay));
    http_server_destroy(TAKE(replica->server));
    peers_destroy(TAKE(replica->peers));
}

static int set_up(void **state)
{
    (void)state;
    folder = test_folder_create();
    loop = event_base_new();
    SCOPED(certificate_release) struct certificate pair = {0};
    struct error error;
    assert_succeeds(certificate_create_authority("x", clock_now(), CLOCK_DAY, &pair, &error),
                    &error);
    SCOPED_FREE char *both = text_format("%s%s", pair.certificate, pair.key);
    certificate_file = text_format("%s/both.pem", folder);
    assert_succeeds(file_write(certificate_file, both, strlen(both), 0600, &error), &error);
    for (size_t index = 0; index < COUNT_OF(replicas); index++)
        start(&replicas[index], SECRET);
    relay_lead(leader->relay);
    relay_follow(standby->relay, leader->url, 1);
    client = http_client_create(
        loop, &(struct http_client_options){.server = standby->url, .insecure = true}, &error);
    return client ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    http_client_destroy(client);
    for (size_t index = 0; index < COUNT_OF(replicas); index++)
        stop(&replicas[index]);
    for (; answer_count > 0; answer_count--) {
        buffer_release(&answers[answer_count - 1].body);
        buffer_release(&answers[answer_count - 1].headers);
    }
    event_base_free(loop);
    free(certificate_file);
    test_folder_remove(folder);
    return 0;
}

static void list_header(void *text, const char *name, const char *value)
{
    buffer_format(text, "%s: %s\n", name, value);
}

static void on_opened(void *context, struct http_call *call)
{
    struct answer *answer = context;
    answer->code = http_call_code(call);
    http_call_each_header(call, list_header, &answer->headers);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct answer *answer = context;
    buffer_append(&answer->body, bytes, length);
    return !answer->pauses;
}

static void on_done(void *context, struct http_call *call, const struct error *failure)
{
    (void)call;
    struct answer *answer = context;
    answer->is_done = true;
    answer->is_broken = failure != NULL;
    answer->failure = failure ? failure->kind : ERROR_INTERNAL;
}

static struct http_call_options prepare(const char *method, const char *path)
{
    assert_true(answer_count < COUNT_OF(answers));
    answers[answer_count] = (struct answer){0};
    bool has_body = text_equal(method, "POST");
    return (struct http_call_options){.method = method,
                                      .path = path,
                                      .body = has_body ? "a\0b" : NULL,
                                      .body_length = 3,
                                      .is_sent_once = true,
                                      .context = &answers[answer_count++],
                                      .opened = on_opened,
                                      .data = on_data,
                                      .done = on_done};
}

#define ask(method, path, ...) ask_with(method, path, (const char *const[]){__VA_ARGS__, NULL})

static struct answer *ask_with(const char *method, const char *path, const char *const *headers)
{
    struct http_call_options options = prepare(method, path);
    options.headers = headers;
    struct answer *answer = options.context;
    answer->call = http_call_start(client, &options);
    return answer;
}

static struct http_request *take(struct replica *replica)
{
    RUN_UNTIL(replica->request);
    return TAKE(replica->request);
}

static void on_drained(void *replica)
{
    ((struct replica *)replica)->drained++;
}

static void on_closed(void *replica)
{
    ((struct replica *)replica)->closed++;
}

static struct http_request *take_stream(struct replica *replica)
{
    struct http_request *request = take(replica);
    http_stream_start(request, "text/plain",
                      (struct http_stream_listener){replica, on_drained, on_closed});
    return request;
}

static void expect(const struct answer *answer, int code, const char *part)
{
    RUN_UNTIL(answer->is_done);
    assert_false(answer->is_broken);
    assert_int_equal(answer->code, code);
    assert_contains(buffer_text(&answer->body), part);
}

static void expect_served(struct replica *replica, const struct answer *answer)
{
    http_reply(take(replica), 200, "text/plain", "served", 6);
    expect(answer, 200, "served");
}

static struct passage *parked(enum lane_name lane)
{
    RUN_UNTIL(!TAILQ_EMPTY(&standby->relay->lanes[lane].parked));
    return TAILQ_FIRST(&standby->relay->lanes[lane].parked);
}

static void hand_over(void)
{
    relay_lead(successor->relay);
    relay_follow(standby->relay, successor->url, 2);
}

static void a_request_and_its_answer_pass_unchanged(void **state)
{
    (void)state;
    struct answer *answer = ask("POST", "/apis/a%2Fb?x=%26&y=\xc3\xa9", ALICE,
                                "Content-Type:", "Empty;", "Bad Name: 1");
    struct http_request *request = take(leader);
    assert_string_equal(http_method(request), "POST");
    assert_string_equal(http_segment(request, 1), "a/b");
    assert_string_equal(http_query(request, "x"), "&");
    assert_string_equal(http_query(request, "y"), "\xc3\xa9");
    assert_string_equal(http_header(request, "Authorization"), "Bearer alice");
    assert_string_equal(http_header(request, "Empty"), "");
    assert_null(http_header(request, "Content-Type"));
    assert_null(http_header(request, "Bad Name"));
    size_t length = 0;
    assert_memory_equal(http_body(request, &length), "a\0b", 3);
    assert_int_equal(length, 3);
    http_add_warning(request, "one");
    http_add_warning(request, "two");
    http_reply(request, 409, "text/odd", "no", 2);
    expect(answer, 409, "no");
    assert_contains(answer->headers.bytes, "Warning: 299 - \"one\"\nWarning: 299 - \"two\"\n");
    assert_contains(answer->headers.bytes, "Content-Type: text/odd\n");

    answer = ask("HEAD", "/apis", ALICE);
    http_reply(take(leader), 200, "text/plain", "unsent", 6);
    expect(answer, 200, "");
}

static void only_replicas_pass_for_replicas(void **state)
{
    (void)state;
    expect(ask("GET", PEERS_PREFIX "x", ALICE, "Ferry-Replica: " SECRET), 401, "replicas");

    struct answer *answer = ask("GET", "/%72eplica/v1/x", "Ferry-Replica: 1", "Ferry-Relay: 1");
    struct http_request *request = take(leader);
    struct error error;
    assert_null(http_header(request, "Ferry-Replica"));
    assert_int_equal(peers_check(leader->peers, request, &error), -1);
    http_reply_error(request, &error);
    expect(answer, 401, "");

    struct peer *peer = peer_create(standby->peers, leader->url, &error);
    struct http_call_options options = prepare("GET", PEERS_PREFIX "x");
    peer_call(peer, &options);
    expect(options.context, 200, "peer");
    peer_destroy(peer);
}

static void a_server_without_the_secret_is_told_nothing(void **state)
{
    (void)state;
    stop(successor);
    start(successor, "another secret");
    struct error error;
    struct peer *peer = peer_create(standby->peers, successor->url, &error);
    struct http_call_options options = prepare("GET", PEERS_PREFIX "x");
    peer_call(peer, &options);
    const struct answer *answer = options.context;
    RUN_UNTIL(answer->is_done);
    assert_int_equal(answer->failure, ERROR_UNAUTHORIZED);
    assert_int_equal(successor->arrived, 0);
    peer_destroy(peer);
    assert_null(peer_create(standby->peers, "http://127.0.0.1:1", &error));
}

static void a_renewed_certificate_leaves_the_replicas_own(void **state)
{
    (void)state;
    struct error error;
    assert_succeeds(http_server_reload(leader->server, certificate_file, certificate_file, &error),
                    &error);
    expect_served(leader, ask("GET", "/apis", ALICE));
}

static void a_stream_ends_as_either_side_ends_it(void **state)
{
    (void)state;
    struct answer *ended = ask("GET", "/apis", ALICE);
    struct http_request *stream = take_stream(leader);
    RUN_UNTIL(ended->code);
    http_stream_write(stream, "line\n", 5);
    RUN_UNTIL(ended->body.length == 5);
    http_stream_end(stream);
    expect(ended, 200, "line\n");

    struct answer *aborted = ask("GET", "/apis", ALICE);
    stream = take_stream(leader);
    RUN_UNTIL(aborted->code);
    http_stream_abort(stream);
    RUN_UNTIL(aborted->is_done);
    assert_true(aborted->is_broken);

    struct answer *left = ask("GET", "/apis", ALICE);
    take_stream(leader);
    RUN_UNTIL(left->code);
    http_call_cancel(left->call);
    RUN_UNTIL(leader->closed);
    assert_int_equal(leader->served, 3);
}

static void a_slow_reader_holds_the_leader_back(void **state)
{
    (void)state;
    static char piece[64 * 1024];
    const size_t whole = 1024 * sizeof piece;
    struct answer *answer = ask("GET", "/apis", ALICE);
    answer->pauses = true;
    struct http_request *stream = take_stream(leader);
    RUN_UNTIL(answer->code);
    size_t written = 0;
    for (int idle_turns = 0; idle_turns < 1000 && written < whole; idle_turns++) {
        if (http_stream_backlog(stream) == 0) {
            http_stream_write(stream, piece, sizeof piece);
            written += sizeof piece;
            idle_turns = 0;
        }
        event_base_loop(loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
    assert_true(written < whole);
    assert_true(http_stream_backlog(TAILQ_FIRST(&standby->relay->sent)->request) < 4 * 1024 * 1024);
    http_stream_end(stream);
    answer->pauses = false;
    http_call_resume(answer->call);
    expect(answer, 200, "");
    assert_int_equal(answer->body.length, written);
}

static void a_parked_request_goes_to_whoever_comes_to_lead(void **state)
{
    (void)state;
    relay_follow(standby->relay, NULL, 0);
    struct answer *answer = ask("POST", "/apis", ALICE);
    parked(LANE_STRANGERS);
    hand_over();
    expect_served(successor, answer);

    stop(successor);
    answer = ask("POST", "/apis", ALICE);
    RUN_UNTIL(standby->relay->is_blocked);
    relay_lead(standby->relay);
    expect_served(standby, answer);
}

static void a_replica_that_does_not_lead_turns_a_request_back(void **state)
{
    (void)state;
    relay_follow(leader->relay, standby->url, 1);
    struct answer *answer = ask("POST", "/apis", ALICE);
    RUN_UNTIL(leader->arrived >= 2);
    assert_int_equal(standby->arrived, 1);
    relay_lead(leader->relay);
    expect_served(leader, answer);
    assert_int_equal(leader->served, 1);
}

static void a_request_is_parked_for_a_limited_time(void **state)
{
    (void)state;
    relay_follow(standby->relay, NULL, 0);
    struct answer *answer = ask("POST", REVIEW, NULL);
    timer_start(parked(LANE_REVIEWS)->timer, 0);
    expect(answer, 503, "no leader");
    assert_contains(answer->headers.bytes, "Retry-After: 1\n");

    answer = ask("GET", "/apis", ALICE);
    parked(LANE_STRANGERS);
    relay_destroy(TAKE(standby->relay));
    expect(answer, 503, "stopping");
}

static void a_write_whose_client_gave_up_is_not_made_late(void **state)
{
    (void)state;
    relay_follow(standby->relay, NULL, 0);
    struct answer *answer = ask("POST", "/apis", ALICE);
    const struct passage *passage = parked(LANE_STRANGERS);
    http_call_cancel(answer->call);
    RUN_UNTIL(http_is_abandoned(passage->request));
    relay_lead(standby->relay);
    RUN_UNTIL(standby->relay->lanes[LANE_STRANGERS].held == 0);
    assert_int_equal(standby->served, 0);
}

static void a_new_leader_gets_only_what_is_safe_to_repeat(void **state)
{
    (void)state;
    static const struct {
        const char *method, *path;
        bool is_repeated;
    } cases[] = {{"GET", "/apis", true},
                 {"POST", REVIEW, true},
                 {"POST", "/agent/v1/sessions", true},
                 {"POST", "/apis", false},
                 {"DELETE", "/apis", false},
                 {"POST", "/agent/v1/sessions/1/logs/2", false}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        relay_follow(standby->relay, leader->url, 1);
        struct answer *answer = ask(cases[index].method, cases[index].path, ALICE);
        struct http_request *unanswered = take(leader);
        hand_over();
        if (cases[index].is_repeated)
            expect_served(successor, answer);
        else
            expect(answer, 504, "may or may not");
        http_reply(unanswered, 200, "text/plain", "late", 4);
    }
    assert_int_equal(successor->served, 3);
}

static void a_change_of_leader_cuts_streams_but_lets_a_last_answer_through(void **state)
{
    (void)state;
    struct answer *watch = ask("GET", "/apis", ALICE);
    take_stream(leader);
    RUN_UNTIL(watch->code);
    struct answer *write = ask("POST", "/apis", ALICE);
    RUN_UNTIL(leader->request);
    hand_over();
    timer_stop(standby->relay->farewell);
    expect_served(leader, write);
    RUN_UNTIL(watch->is_broken && leader->closed);
}

static void a_write_is_not_sent_again_when_a_kept_connection_dies(void **state)
{
    (void)state;
    expect_served(leader, ask("GET", "/apis", ALICE));
    struct answer *answer = ask("POST", "/apis", ALICE);
    http_stream_abort(take(leader));
    expect(answer, 504, "may or may not");
    assert_int_equal(leader->served, 2);
}

static void strangers_crowd_out_only_strangers(void **state)
{
    (void)state;
    expect_served(leader, ask("GET", "/apis", ALICE));
    relay_follow(standby->relay, NULL, 0);
    struct answer *oldest = ask("GET", "/agent/v1/sessions/1/orders", ALICE);
    parked(LANE_STRANGERS);
    standby->relay->lanes[LANE_STRANGERS].held += 1023;
    struct answer *newcomer = ask("GET", "/apis", "Authorization: Bearer bob");
    expect(oldest, 503, "too many");
    standby->relay->lanes[LANE_STRANGERS].held -= 1023;
    relay_lead(standby->relay);
    expect_served(standby, newcomer);

    relay_follow(standby->relay, leader->url, 1);
    standby->relay->lanes[LANE_STRANGERS].held = 1024;
    expect(ask("GET", "/apis", NULL), 503, "too many");
    expect_served(leader, ask("POST", REVIEW, NULL));
    struct answer *revoked = ask("GET", "/apis", ALICE);
    http_reply(take(leader), 401, "text/plain", "revoked", 7);
    expect(revoked, 401, "revoked");
    expect(ask("GET", "/apis", ALICE), 503, "too many");
}

static void on_wound_down(void *replica)
{
    ((struct replica *)replica)->wound_down++;
}

static void winding_down_finishes_writes_and_keeps_new_ones_for_the_successor(void **state)
{
    (void)state;
    struct answer *first = ask("POST", "/apis", ALICE);
    struct http_request *under_way = take(leader);
    relay_wind_down(leader->relay, on_wound_down);
    assert_true(timer_is_running(leader->relay->wind_down));
    timer_stop(leader->relay->wind_down);
    struct answer *second = ask("POST", "/apis", ALICE);
    RUN_UNTIL(standby->relay->is_blocked);
    expect_served(leader, ask("POST", REVIEW, NULL));
    assert_int_equal(leader->wound_down, 0);
    http_reply(under_way, 201, "text/plain", "made", 4);
    expect(first, 201, "made");
    RUN_UNTIL(leader->wound_down);
    hand_over();
    expect_served(successor, second);
}

static void on_stopped(void *replica)
{
    ((struct replica *)replica)->has_stopped = true;
}

static void a_draining_server_finishes_requests_but_not_watches(void **state)
{
    (void)state;
    struct answer *watch = ask("GET", "/apis?watch=true", ALICE);
    take_stream(leader);
    struct answer *list = ask("GET", "/apis", ALICE);
    struct http_request *pages = take_stream(leader);
    struct answer *write = ask("POST", "/apis", ALICE);
    RUN_UNTIL(leader->request && watch->code && list->code);

    http_server_drain(standby->server, 0, on_stopped, standby);
    expect_served(leader, write);
    assert_contains(write->headers.bytes, "Connection: close\n");
    struct answer *late = ask("GET", "/apis", ALICE);
    RUN_UNTIL(late->is_done);
    assert_int_equal(late->failure, ERROR_UNAVAILABLE);
    assert_false(standby->has_stopped);

    http_stream_write(pages, "last", 4);
    http_stream_end(pages);
    RUN_UNTIL(standby->has_stopped);
    stop(standby);
    expect(list, 200, "last");
    RUN_UNTIL(watch->is_broken && leader->closed);
}

int main(void)
{
#define WITH_REPLICAS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_REPLICAS(a_request_and_its_answer_pass_unchanged),
        WITH_REPLICAS(only_replicas_pass_for_replicas),
        WITH_REPLICAS(a_server_without_the_secret_is_told_nothing),
        WITH_REPLICAS(a_renewed_certificate_leaves_the_replicas_own),
        WITH_REPLICAS(a_stream_ends_as_either_side_ends_it),
        WITH_REPLICAS(a_slow_reader_holds_the_leader_back),
        WITH_REPLICAS(a_parked_request_goes_to_whoever_comes_to_lead),
        WITH_REPLICAS(a_replica_that_does_not_lead_turns_a_request_back),
        WITH_REPLICAS(a_request_is_parked_for_a_limited_time),
        WITH_REPLICAS(a_write_whose_client_gave_up_is_not_made_late),
        WITH_REPLICAS(a_new_leader_gets_only_what_is_safe_to_repeat),
        WITH_REPLICAS(a_change_of_leader_cuts_streams_but_lets_a_last_answer_through),
        WITH_REPLICAS(a_write_is_not_sent_again_when_a_kept_connection_dies),
        WITH_REPLICAS(strangers_crowd_out_only_strangers),
        WITH_REPLICAS(winding_down_finishes_writes_and_keeps_new_ones_for_the_successor),
        WITH_REPLICAS(a_draining_server_finishes_requests_but_not_watches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
