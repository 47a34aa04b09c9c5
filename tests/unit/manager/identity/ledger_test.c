/* The ledger's rules, against a server whose every answer the test gives. */
#include "manager/identity/ledger.h"

#include "manager/auth/tokens.h"
#include "manager/identity/entries.h"
#include "manager/identity/page.h"
#include "manager/store/backup.h"
#include "manager/store/cluster_table.h"
#include "manager/store/keeper.h"
#include "manager/store/standing_table.h"
#include "tests/unit/scripted_server.h"

#define PATH "/api/v1/namespaces/ops/secrets"

struct rig {
    struct scripted_server server;
    struct kube_client *client;
    char *folder;
    struct store *store;
    struct term term;
    bool has_lapsed;
    int doubts;
    struct ledger *ledger;
    bool is_ready;
    json_t *secret; /* what the cluster has, or NULL */
    int version;
    struct error error;
};

struct outcome {
    bool is_done;
    bool was_undone;
    struct rig *rig;
    const char *issued;   /* the token that undoing removes, or NULL */
    struct error failure; /* its message is "" after a success */
};

static bool is_held(void *context)
{
    return !((struct rig *)context)->has_lapsed;
}

static void doubt(void *context)
{
    ((struct rig *)context)->doubts++;
}

static void note_ready(void *context)
{
    ((struct rig *)context)->is_ready = true;
}

static void use_empty_store(struct rig *rig)
{
    ledger_destroy(TAKE(rig->ledger));
    store_close(rig->store);
    if (rig->folder)
        test_folder_remove(rig->folder);
    rig->folder = test_folder_create();
    rig->store = store_open(rig->server.loop, rig->folder, &rig->error);
    assert_non_null(rig->store);
}

static int set_up(void **state)
{
    struct rig *rig = *state = memory_allocate(sizeof *rig);
    scripted_start(&rig->server);
    rig->client = scripted_client(&rig->server, (struct kubeconfig){0});
    rig->term = (struct term){.context = rig, .is_held = is_held, .doubt = doubt};
    use_empty_store(rig);
    return 0;
}

static int tear_down(void **state)
{
    SCOPED_FREE struct rig *rig = *state;
    ledger_destroy(rig->ledger);
    store_close(rig->store);
    kube_client_destroy(rig->client);
    scripted_stop(&rig->server);
    test_folder_remove(rig->folder);
    json_decref(rig->secret);
    return 0;
}

static void send_secret(const struct rig *rig, struct evhttp_request *request)
{
    SCOPED_FREE char *text = rig->secret ? tree_dump(rig->secret) : text_copy("{}");
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, rig->secret ? 200 : 404, NULL, NULL);
}

static void serve_read(struct rig *rig)
{
    send_secret(rig, scripted_expect(&rig->server, EVHTTP_REQ_GET, PATH "/" LEDGER_SECRET));
}

/* Takes over the reference. */
static void store_secret(struct rig *rig, json_t *secret)
{
    json_decref(rig->secret);
    rig->secret = secret;
    tree_set(secret, json_sprintf("%d", ++rig->version), "metadata", "resourceVersion");
}

/* The write must be conditional on the version that the cluster has. */
static struct evhttp_request *apply_write(struct rig *rig)
{
    struct evhttp_request *request =
        scripted_expect(&rig->server, rig->secret ? EVHTTP_REQ_PUT : EVHTTP_REQ_POST, PATH);
    json_t *secret = scripted_body(request);
    assert_string_equal(tree_string(secret, "metadata", "resourceVersion"),
                        tree_string(rig->secret, "metadata", "resourceVersion"));
    store_secret(rig, secret);
    return request;
}

static void serve_write(struct rig *rig)
{
    send_secret(rig, apply_write(rig));
}

static void refuse_write(struct rig *rig, int code)
{
    scripted_reply(scripted_expect(&rig->server, EVHTTP_REQ_PUT, PATH), code, "{}");
}

static void start(struct rig *rig, int64_t epoch)
{
    ledger_destroy(rig->ledger);
    rig->term.epoch = epoch;
    rig->is_ready = false;
    rig->ledger =
        ledger_start(&(struct ledger_options){rig->server.loop, epoch ? rig->client : NULL, "ops",
                                              rig->store, &rig->term, NULL, rig, note_ready});
}

/* Epoch 0 is solo. */
static void lead(struct rig *rig, int64_t epoch)
{
    start(rig, epoch);
    if (epoch) {
        serve_read(rig);
        serve_write(rig);
    }
    RUN_UNTIL(&rig->server, rig->is_ready);
}

static struct page read_page(struct rig *rig)
{
    struct page page = {0};
    assert_succeeds(page_decode(rig->secret, &page, &rig->error), &rig->error);
    return page;
}

static void write_page(struct rig *rig, const struct page *page)
{
    json_t *secret = json_deep_copy(rig->secret);
    page_encode(page, secret);
    store_secret(rig, secret);
}

static void add_token(struct rig *rig, const char *name)
{
    struct token_row row = {.role = ROLE_VIEWER, .expires_at = CLOCK_NEVER};
    text_store(row.subject, sizeof row.subject, name);
    tokens_describe(name, &row);
    row.created_at = 1;
    assert_succeeds(token_table_save(rig->store, &row, &rig->error), &rig->error);
}

static void revoke_token(struct rig *rig, const char *name)
{
    assert_succeeds(token_table_delete(rig->store, ROLE_VIEWER, name, &rig->error), &rig->error);
}

static bool accepts(struct rig *rig, const char *name)
{
    struct token_row row;
    return tokens_identify(rig->store, name, &row, &rig->error) == 0;
}

static size_t tokens_kept(struct rig *rig)
{
    SCOPED(page_release) struct page page = read_page(rig);
    return json_object_size(tree_get(page.entries, "tokens"));
}

static void pin(struct rig *rig, const char *name, int64_t last_heard)
{
    const struct cluster_row row = {"uid-1", last_heard};
    assert_succeeds(cluster_table_save(rig->store, name, &row, &rig->error), &rig->error);
}

static void save_standing(struct rig *rig, const char *node, int64_t excluded_at)
{
    const struct standing_row row = {.cluster = "east",
                                     .node = (char *)node,
                                     .suspect_since = CLOCK_NEVER,
                                     .excluded_at = excluded_at,
                                     .excluded_by = "admin",
                                     .excluded_for = "it \"smokes\""};
    assert_succeeds(standing_table_save(rig->store, &row, &rig->error), &rig->error);
}

static void note_done(void *context, const struct error *failure)
{
    struct outcome *outcome = context;
    assert_false(outcome->is_done);
    outcome->is_done = true;
    if (failure)
        outcome->failure = *failure;
}

static void note_undone(void *context)
{
    struct outcome *outcome = context;
    outcome->was_undone = true;
    if (outcome->issued)
        revoke_token(outcome->rig, outcome->issued);
}

static void await(struct rig *rig, struct outcome *outcome, const char *cluster)
{
    *outcome = (struct outcome){.rig = rig};
    keeper_await(rig->store, &(struct keeper_wait){outcome, note_done, note_undone, cluster});
}

static void expect_success(struct rig *rig, const struct outcome *outcome)
{
    RUN_UNTIL(&rig->server, outcome->is_done);
    assert_string_equal(outcome->failure.message, "");
    assert_false(outcome->was_undone);
}

static void an_empty_database_gets_all_that_was_kept(void **state)
{
    struct rig *rig = *state;
    struct token_row row = {.role = ROLE_SUBMITTER, "alice", "a,b", .expires_at = 1LL << 50};
    free(tokens_issue(rig->store, &row, &rig->error));
    pin(rig, "east", 5);
    save_standing(rig, "bad", clock_steady());
    save_standing(rig, "fine", CLOCK_NEVER);
    assert_succeeds(cluster_table_set_forgetting(rig->store, "old", true, &rig->error),
                    &rig->error);
    json_auto_t *before = entries_read(rig->store, &rig->error);
    lead(rig, 7);
    use_empty_store(rig);
    lead(rig, 8);

    json_auto_t *after = entries_read(rig->store, &rig->error);
    assert_true(json_equal(before, after));
    assert_string_equal(tree_string(after, "tokens", row.digest, "namespaces"), "a,b");
    assert_int_equal(tree_integer(after, 0, "tokens", row.digest, "expiresAt"), 1LL << 50);
    assert_json(tree_get(after, "pins"), "{'east': 'uid-1'}");
    assert_json(tree_get(after, "forgetting"), "{'old': true}");
    assert_int_equal(json_object_size(tree_get(after, "excluded")), 1);
    assert_string_equal(tree_string(after, "excluded", "east/bad", "reason"), "it \"smokes\"");
    SCOPED(page_release) struct page page = read_page(rig);
    assert_int_equal(page.epoch, 8);
}

static void a_stale_database_loses_what_the_ledger_lacks(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    use_empty_store(rig);
    add_token(rig, "revoked");
    pin(rig, "forgotten", 0);
    save_standing(rig, "included", 1);
    lead(rig, 2);
    json_auto_t *entries = entries_read(rig->store, &rig->error);
    assert_json(entries, "{'tokens': {}, 'pins': {}, 'excluded': {}, 'forgetting': {}}");
}

static void the_last_leaders_last_write_is_not_lost(void **state)
{
    struct rig *rig = *state;
    add_token(rig, "late");
    lead(rig, 1);
    start(rig, 2);
    serve_read(rig);
    refuse_write(rig, 409);
    SCOPED(page_release) struct page page = read_page(rig);
    json_object_clear(tree_get(page.entries, "tokens"));
    write_page(rig, &page);
    serve_read(rig);
    assert_false(rig->is_ready);
    serve_write(rig);
    RUN_UNTIL(&rig->server, rig->is_ready);
    assert_false(accepts(rig, "late"));
}

static void replies_wait_and_share_writes(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    struct outcome first, later[3];
    add_token(rig, "first");
    await(rig, &first, NULL);
    struct evhttp_request *request = apply_write(rig);
    for (size_t index = 0; index < COUNT_OF(later); index++) {
        add_token(rig, (char[]){(char)('a' + index), 0});
        await(rig, &later[index], NULL);
        scripted_expect_nothing(&rig->server);
    }
    assert_false(first.is_done);
    send_secret(rig, request);
    expect_success(rig, &first);
    request = apply_write(rig);
    assert_false(later[0].is_done);
    send_secret(rig, request);
    expect_success(rig, &later[2]);
    assert_int_equal(tokens_kept(rig), 4);
    scripted_expect_nothing(&rig->server);
}

static void only_a_new_pin_waits_or_is_written(void **state)
{
    struct rig *rig = *state;
    pin(rig, "east", 1);
    lead(rig, 1);
    pin(rig, "east", 2);
    save_standing(rig, "accused", CLOCK_NEVER);
    scripted_expect_nothing(&rig->server);

    struct outcome east, west;
    pin(rig, "west", 1);
    await(rig, &west, "west");
    struct evhttp_request *request = apply_write(rig);
    await(rig, &east, "east");
    expect_success(rig, &east);
    assert_false(west.is_done);
    send_secret(rig, request);
    expect_success(rig, &west);
}

static void a_new_pin_ends_the_forgetting_of_its_name(void **state)
{
    struct rig *rig = *state;
    cluster_table_set_forgetting(rig->store, "east", true, &rig->error);
    assert_int_equal(cluster_table_is_forgetting(rig->store, "east", &rig->error), 1);
    pin(rig, "east", 1);
    assert_int_equal(cluster_table_is_forgetting(rig->store, "east", &rig->error), 0);
}

static void a_write_whose_reply_is_lost_is_recognised(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    struct outcome outcome;
    add_token(rig, "alice");
    await(rig, &outcome, NULL);
    scripted_reply(apply_write(rig), 504, "{}");
    serve_read(rig);
    expect_success(rig, &outcome);
    scripted_expect_nothing(&rig->server);
    assert_null(ledger_problem(rig->ledger));
}

/* Otherwise it could still arrive, after the change that undid it had been acknowledged. */
static void a_write_that_may_be_late_is_overtaken(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    add_token(rig, "alice");
    struct evhttp_request *late = scripted_expect(&rig->server, EVHTTP_REQ_PUT, PATH);
    struct outcome outcome;
    revoke_token(rig, "alice");
    await(rig, &outcome, NULL);
    scripted_reply(late, 504, "{}");
    serve_read(rig);
    struct evhttp_request *request = apply_write(rig);
    assert_false(outcome.is_done);
    send_secret(rig, request);
    expect_success(rig, &outcome);
    assert_int_equal(tokens_kept(rig), 0);
}

static void nothing_is_written_while_the_lease_has_lapsed(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    rig->has_lapsed = true;
    struct outcome outcome;
    add_token(rig, "alice");
    await(rig, &outcome, NULL);
    RUN_UNTIL(&rig->server, ledger_problem(rig->ledger));
    scripted_expect_nothing(&rig->server);
    rig->has_lapsed = false;
    serve_write(rig);
    expect_success(rig, &outcome);
}

static void a_deposed_leader_writes_no_more(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    SCOPED(page_release) struct page page = read_page(rig);
    page.epoch = 2;
    write_page(rig, &page);
    struct outcome outcome;
    add_token(rig, "alice");
    await(rig, &outcome, NULL);
    refuse_write(rig, 409);
    serve_read(rig);
    RUN_UNTIL(&rig->server, outcome.is_done);
    assert_true(outcome.was_undone);
    assert_contains(outcome.failure.message, "a later leader (epoch 2)");
    assert_int_equal(rig->doubts, 1);
    assert_int_equal(ledger_highest_epoch(rig->ledger), 2);
    revoke_token(rig, "alice");
    scripted_expect_nothing(&rig->server);
}

static void the_end_of_a_term_undoes_what_waits(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    struct outcome outcome;
    add_token(rig, "alice");
    await(rig, &outcome, NULL);
    ledger_destroy(TAKE(rig->ledger));
    assert_true(outcome.was_undone);
    assert_contains(outcome.failure.message, "stopped leading");
}

static void a_change_that_the_store_lost_is_not_kept(void **state)
{
    struct rig *rig = *state;
    lead(rig, 1);
    struct outcome outcome;
    add_token(rig, "alice");
    await(rig, &outcome, NULL);
    store_abandon(rig->store, &(struct error){.message = "the disk is full"});
    RUN_UNTIL(&rig->server, outcome.is_done);
    assert_contains(outcome.failure.message, "the disk is full");
    assert_false(outcome.was_undone);
    scripted_expect_nothing(&rig->server);
}

static void a_deleted_ledger_is_put_back(void **state)
{
    struct rig *rig = *state;
    add_token(rig, "alice");
    lead(rig, 1);
    json_decref(TAKE(rig->secret));
    add_token(rig, "bob");
    refuse_write(rig, 404);
    serve_read(rig);
    serve_write(rig);
    assert_int_equal(tokens_kept(rig), 2);
}

static void a_damaged_ledger_starts_no_term(void **state)
{
    struct rig *rig = *state;
    add_token(rig, "alice");
    lead(rig, 1);
    SCOPED(page_release) struct page page = read_page(rig);
    tree_set(page.entries, json_integer(3), "pins", "east");
    write_page(rig, &page);
    start(rig, 2);
    serve_read(rig);
    serve_read(rig);
    assert_contains(ledger_problem(rig->ledger),
                    "ops/" LEDGER_SECRET " is damaged: pins: \"east\"");
    assert_false(rig->is_ready);
    assert_true(accepts(rig, "alice"));
}

static void a_full_ledger_takes_only_pins_and_revocations(void **state)
{
    struct rig *rig = *state;
    for (int index = 0; index < 3000; index++) {
        SCOPED_FREE char *name = text_format("%0200d", index);
        add_token(rig, name);
    }
    add_token(rig, "alice");
    lead(rig, 1);
    struct outcome outcome;
    add_token(rig, "bob");
    await(rig, &outcome, NULL);
    outcome.issued = "bob";
    RUN_UNTIL(&rig->server, outcome.is_done);
    assert_true(outcome.was_undone);
    assert_contains(outcome.failure.message, "is full");
    revoke_token(rig, "alice");
    await(rig, &outcome, NULL);
    serve_write(rig);
    expect_success(rig, &outcome);
    assert_int_equal(tokens_kept(rig), 3000);

    pin(rig, "east", 1);
    outcome = (struct outcome){0};
    keeper_await(rig->store, &(struct keeper_wait){&outcome, note_done, .pin = "east"});
    serve_write(rig);
    expect_success(rig, &outcome);
}

/* The ledger has "kept" and "revoked solo". Solo, the second is revoked and "issued solo" made. */
static void run_solo(struct rig *rig)
{
    lead(rig, 0);
    revoke_token(rig, "revoked solo");
    lead(rig, 0);
    add_token(rig, "issued solo");
}

static void share_tokens(struct rig *rig)
{
    add_token(rig, "kept");
    add_token(rig, "revoked solo");
    lead(rig, 1);
}

static void what_changed_solo_is_added_to_what_others_changed(void **state)
{
    struct rig *rig = *state;
    share_tokens(rig);
    ledger_destroy(TAKE(rig->ledger));
    add_token(rig, "revoked by another");
    run_solo(rig);
    scripted_expect_nothing(&rig->server);
    lead(rig, 2);
    assert_true(accepts(rig, "kept"));
    assert_true(accepts(rig, "issued solo"));
    assert_false(accepts(rig, "revoked solo"));
    assert_false(accepts(rig, "revoked by another"));
    assert_int_equal(tokens_kept(rig), 2);
}

static void a_copy_of_a_solo_database_revives_nothing(void **state)
{
    struct rig *rig = *state;
    share_tokens(rig);
    run_solo(rig);
    SCOPED_FREE char *spell = NULL;
    store_get_setting(rig->store, "solo spell", &spell, &rig->error);
    lead(rig, 2);
    revoke_token(rig, "issued solo");
    serve_write(rig);

    use_empty_store(rig);
    store_set_setting(rig->store, "solo spell", spell, &rig->error);
    add_token(rig, "kept");
    add_token(rig, "issued solo");
    lead(rig, 3);
    assert_true(accepts(rig, "kept"));
    assert_false(accepts(rig, "issued solo"));
}

static void a_backup_of_a_solo_database_adds_only_revocations(void **state)
{
    struct rig *rig = *state;
    share_tokens(rig);
    run_solo(rig);
    store_set_setting(rig->store, BACKUP_SETTING, BACKUP_SETTING_FRESH, &rig->error);
    lead(rig, 2);
    assert_true(accepts(rig, "kept"));
    assert_int_equal(tokens_kept(rig), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_empty_database_gets_all_that_was_kept),
        TEST(a_stale_database_loses_what_the_ledger_lacks),
        TEST(the_last_leaders_last_write_is_not_lost),
        TEST(replies_wait_and_share_writes),
        TEST(only_a_new_pin_waits_or_is_written),
        TEST(a_new_pin_ends_the_forgetting_of_its_name),
        TEST(a_write_whose_reply_is_lost_is_recognised),
        TEST(a_write_that_may_be_late_is_overtaken),
        TEST(nothing_is_written_while_the_lease_has_lapsed),
        TEST(a_deposed_leader_writes_no_more),
        TEST(the_end_of_a_term_undoes_what_waits),
        TEST(a_change_that_the_store_lost_is_not_kept),
        TEST(a_deleted_ledger_is_put_back),
        TEST(a_damaged_ledger_starts_no_term),
        TEST(a_full_ledger_takes_only_pins_and_revocations),
        TEST(what_changed_solo_is_added_to_what_others_changed),
        TEST(a_copy_of_a_solo_database_revives_nothing),
        TEST(a_backup_of_a_solo_database_adds_only_revocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
