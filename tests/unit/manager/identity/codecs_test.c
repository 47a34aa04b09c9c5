/* The two Secrets' contents, and the keys in a data folder. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/certificate.h"
#include "manager/identity/keys.h"
#include "manager/identity/page.h"
#include "manager/identity/secret.h"

#define DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static struct error error;

static int set_up(void **state)
{
    *state = test_folder_create();
    return 0;
}

static int tear_down(void **state)
{
    test_folder_remove(*state);
    return 0;
}

static struct keys make_keys(void)
{
    struct keys keys = {0};
    assert_succeeds(keys_complete("", &keys, &error), &error);
    return keys;
}

static void add_database(const char *folder)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, folder);
    assert_succeeds(file_write(path, "x", 1, 0600, &error), &error);
}

static void assert_folder_has(const char *folder, const struct keys *keys)
{
    SCOPED(keys_release) struct keys found = {0};
    assert_succeeds(keys_load(folder, &found, &error), &error);
    assert_null(keys_difference(keys, &found));
}

static void keys_pass_through_a_secret_to_a_folder(void **state)
{
    SCOPED(keys_release) struct keys made = make_keys(), decoded = {0};
    json_auto_t *secret = json_object();
    keys_encode(&made, secret);
    SCOPED_FREE char *edited = text_format("%s\n", made.values[KEY_WEBHOOK]);
    secret_set(secret, "webhook.key", edited);
    assert_succeeds(keys_decode(secret, &decoded, &error), &error);
    assert_string_equal(decoded.values[KEY_ADMIN], made.values[KEY_ADMIN]);
    assert_succeeds(keys_adopt(*state, &decoded, &error), &error);
    assert_folder_has(*state, &made);
    assert_string_not_equal(made.values[KEY_WEBHOOK], made.values[KEY_REPLICA]);
}

static void a_damaged_key_is_named(void **state)
{
    (void)state;
    SCOPED(keys_release) struct keys keys = make_keys(), other = make_keys(), decoded = {0};
    SCOPED(certificate_release) struct certificate leaf = {0};
    json_auto_t *hosts = json_pack("[s]", "localhost");
    const struct certificate authority = {keys.values[KEY_AUTHORITY],
                                          keys.values[KEY_AUTHORITY_KEY]};
    assert_succeeds(certificate_issue(&authority, hosts, clock_now(), CLOCK_DAY, &leaf, &error),
                    &error);
    const char *const cases[][3] = {
        {"ca.key", "", "ca.key: is missing"},
        {"ca.key", other.values[KEY_AUTHORITY_KEY], "ca.crt: must be a CA's certificate"},
        {"ca.crt", "junk", "ca.crt: must be a CA's certificate"},
        {"secrets.key", "c2hvcnQ=", "secrets.key: must hold 32 bytes"},
        {"webhook.key", "../x", "webhook.key: must be 64"},
        {"replica.key", DIGEST "0", "replica.key: must be 64"},
        {"admin.token", DIGEST, "admin.token: must be a token"},
    };
    json_auto_t *secret = json_object();
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        keys_encode(&keys, secret);
        secret_set(secret, cases[index][0], cases[index][1]);
        assert_int_equal(keys_decode(secret, &decoded, &error), -1);
        assert_contains(error.message, cases[index][2]);
    }
    keys_encode(&keys, secret);
    secret_set(secret, "ca.crt", leaf.certificate);
    secret_set(secret, "ca.key", leaf.key);
    assert_int_equal(keys_decode(secret, &decoded, &error), -1);
    assert_contains(error.message, "ca.crt: must be a CA's certificate");
}

static void a_database_keeps_the_keys_that_it_needs(void **state)
{
    SCOPED(keys_release) struct keys own = make_keys(), other = make_keys();
    assert_succeeds(keys_adopt(*state, &own, &error), &error);
    add_database(*state);
    assert_int_equal(keys_adopt(*state, &other, &error), -1);
    assert_contains(error.message, "tls/ca.crt differs");
    text_replace(&other.values[KEY_REPLICA], own.values[KEY_REPLICA]);
    assert_int_equal(keys_adopt(*state, &other, &error), -1);
    assert_contains(error.message, "secrets.key differs");
    assert_folder_has(*state, &own);

    text_replace(&other.values[KEY_SEALING], own.values[KEY_SEALING]);
    assert_succeeds(keys_adopt(*state, &other, &error), &error);
    assert_folder_has(*state, &other);
    const char *old = own.values[KEY_AUTHORITY_KEY];
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(old, strlen(old), digest);
    SCOPED_FREE char *aside = text_format("%s/tls/ca.key.replaced-%.8s", (char *)*state, digest);
    SCOPED(buffer_release) struct buffer contents = {0};
    assert_succeeds(file_read(aside, 4096, &contents, &error), &error);
    assert_string_equal(buffer_text(&contents), old);
}

static void a_solo_folder_keeps_its_secrets(void **state)
{
    SCOPED(keys_release) struct keys first = {0}, second = {0};
    assert_succeeds(keys_prepare_solo(*state, &first, &error), &error);
    assert_succeeds(keys_prepare_solo(*state, &second, &error), &error);
    assert_int_equal(strlen(first.values[KEY_WEBHOOK]), 64);
    assert_null(keys_difference(&first, &second));
}

static void a_damaged_page_is_explained(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"format", "2", "a newer Ferry"},
        {"epoch", "'1'", "epoch: must be a whole number"},
        {"tokens", "[]", "tokens: must be an object"},
        {"tokens", "{'abc': {}}", "\"abc\" is not a SHA-256 digest"},
        {"tokens", "{'" DIGEST "': {'role': 'root'}}", "has no role"},
        {"tokens", "{'" DIGEST "': {'role': 'admin', 'name': ''}}", "unusable name"},
        {"tokens",
         "{'" DIGEST "': {'role': 'admin', 'name': 'a', 'createdAt': 1, 'expiresAt': ''}}",
         "has a date that is not"},
        {"pins", "{'': 'uid'}", "has no name"},
        {"excluded", "{'node': {'at': 1}}", "CLUSTER/NODE"},
        {"excluded", "{'east/node': {}}", "has no date"},
        {"forgetting", "{'west': false}", "must be true"},
        {"forgetting", "{'east': true}", "also has a pin"},
    };
    SCOPED(page_release) struct page page = {0};
    json_auto_t *secret = json_object();
    assert_int_equal(page_decode(secret, &page, &error), -1);
    assert_contains(error.message, "ledger.json: is missing");
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_auto_t *tree = test_json("{'format': 1, 'epoch': 4, 'entries': {'tokens': {}, 'pins': "
                                      "{'east': 'uid'}, 'excluded': {}, 'forgetting': {}}}");
        const char *name = cases[index][0];
        tree_set(tree_get(tree, name) ? tree : tree_get(tree, "entries"),
                 test_json("%s", cases[index][1]), name);
        SCOPED_FREE char *text = tree_dump(tree);
        secret_set(secret, "ledger.json", text);
        assert_int_equal(page_decode(secret, &page, &error), -1);
        assert_contains(error.message, cases[index][2]);
        assert_int_equal(page.epoch, text_equal(name, "epoch") ? 0 : 4);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(keys_pass_through_a_secret_to_a_folder),
        TEST(a_damaged_key_is_named),
        TEST(a_database_keeps_the_keys_that_it_needs),
        TEST(a_solo_folder_keeps_its_secrets),
        TEST(a_damaged_page_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
