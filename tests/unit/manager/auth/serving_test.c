#include "manager/auth/serving.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/certificate.h"
#include "tests/unit/support.h"

static int make_folder(void **state)
{
    *state = test_folder_create();
    return 0;
}

static int remove_folder(void **state)
{
    test_folder_remove(*state);
    return 0;
}

static char *read_tls_file(const char *folder, const char *name)
{
    SCOPED_FREE char *path = text_format("%s/tls/%s", folder, name);
    struct buffer contents = {0};
    struct error error;
    assert_succeeds(file_read(path, 1 << 20, &contents, &error), &error);
    return buffer_take(&contents);
}

static void write_tls_file(const char *folder, const char *name, const char *text)
{
    SCOPED_FREE char *path = text_format("%s/tls/%s", folder, name);
    struct error error;
    assert_succeeds(file_write(path, text, strlen(text), 0600, &error), &error);
}

/* Returns the certificate that would be served. */
static char *prepare(const char *folder, const char *listen, const char *extra, const char *url)
{
    const char *names[] = {extra, NULL};
    struct serving_options options = {
        .data_folder = folder, .listen = listen, .extra_names = names};
    SCOPED(serving_release) struct serving serving = {0};
    struct error error;
    assert_succeeds(serving_prepare(&options, &serving, &error), &error);
    SCOPED_FREE char *given = serving_url(&serving, 5);
    assert_string_equal(given, url);
    return read_tls_file(folder, "server.crt");
}

static void issues_again_only_when_the_names_change(void **state)
{
    SCOPED_FREE char *first = prepare(*state, "127.0.0.1:0", NULL, "https://127.0.0.1:5");
    SCOPED_FREE char *authority = read_tls_file(*state, "ca.crt");
    SCOPED_FREE char *same = prepare(*state, "[::1]:1", NULL, "https://[::1]:5");
    assert_string_equal(first, same);

    SCOPED_FREE char *wider = prepare(*state, "a.test:1", "b.test", "https://a.test:5");
    json_auto_t *hosts = certificate_hosts(wider);
    assert_json(hosts, "['localhost','127.0.0.1','::1','a.test','b.test']");
    SCOPED_FREE char *everywhere = prepare(*state, ":1", NULL, "https://127.0.0.1:5");
    assert_false(certificate_covers(everywhere, "b.test"));
    struct error error;
    assert_succeeds(certificate_verify(everywhere, authority, clock_now(), &error), &error);

    for (const char *const *name = TREE_PATH("ca.key", "server.key"); *name; name++) {
        SCOPED_FREE char *path = text_format("%s/tls/%s", (char *)*state, *name);
        struct stat status;
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static void renews_a_certificate_that_nears_expiry(void **state)
{
    SCOPED_FREE char *first = prepare(*state, "127.0.0.1:0", NULL, "https://127.0.0.1:5");
    SCOPED(certificate_release)
    struct certificate authority = {read_tls_file(*state, "ca.crt"),
                                    read_tls_file(*state, "ca.key")};
    SCOPED(certificate_release) struct certificate brief = {0};
    json_auto_t *hosts = certificate_hosts(first);
    struct error error;
    int64_t now = clock_now();
    assert_succeeds(certificate_issue(&authority, hosts, now, 30 * CLOCK_DAY, &brief, &error),
                    &error);
    write_tls_file(*state, "server.crt", brief.certificate);
    write_tls_file(*state, "server.key", brief.key);

    SCOPED_FREE char *renewed = prepare(*state, "127.0.0.1:0", NULL, "https://127.0.0.1:5");
    assert_succeeds(
        certificate_verify(renewed, authority.certificate, now + 700 * CLOCK_DAY, &error), &error);
}

static void expect_refusal(struct serving_options options, const char *message)
{
    SCOPED(serving_release) struct serving serving = {0};
    struct error error;
    assert_int_equal(serving_prepare(&options, &serving, &error), -1);
    assert_contains(error.message, message);
}

static void never_replaces_a_damaged_authority(void **state)
{
    free(prepare(*state, "127.0.0.1:0", NULL, "https://127.0.0.1:5"));
    write_tls_file(*state, "ca.crt", "damaged");
    expect_refusal((struct serving_options){.data_folder = *state, .listen = ":0"}, "ca.crt");
    SCOPED_FREE char *kept = read_tls_file(*state, "ca.crt");
    assert_string_equal(kept, "damaged");
}

static void refuses_a_bad_address(void **state)
{
    for (const char *const *listen = TREE_PATH("7443", "a:", "a:70000", "a:-1", "::1:80", "[::1]");
         *listen; listen++)
        expect_refusal((struct serving_options){.data_folder = *state, .listen = *listen},
                       "expected HOST:PORT");
}

int main(void)
{
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(issues_again_only_when_the_names_change),
        IN_FOLDER(renews_a_certificate_that_nears_expiry),
        IN_FOLDER(never_replaces_a_damaged_authority),
        IN_FOLDER(refuses_a_bad_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
