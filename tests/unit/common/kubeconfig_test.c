#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/kubeconfig.h"
#include "tests/unit/support.h"

#define PEM "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"

static char *folder;

static char *write_file(const char *name, const char *text)
{
    struct error error;
    char *path = text_format("%s/%s", folder, name);
    assert_succeeds(file_write(path, text, strlen(text), 0600, &error), &error);
    return path;
}

static struct kubeconfig *load(const char *cluster, const char *user, bool allow_insecure,
                               struct error *error)
{
    SCOPED_FREE char *text = text_format(
        "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u, namespace: ml}}]\n"
        "clusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]\n",
        cluster, user);
    SCOPED_FREE char *path = write_file("config", text);
    return kubeconfig_load(&(struct kubeconfig_options){path, NULL, allow_insecure}, error);
}

static void a_rendered_file_reads_back(void **state)
{
    (void)state;
    SCOPED_FREE char *text = kubeconfig_render("yes", "https://a:1", PEM, "1e3", "0123");
    SCOPED_FREE char *path = write_file("config", text);
    struct error error;
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = kubeconfig_load(&(struct kubeconfig_options){.path = path}, &error);
    assert_succeeds(config ? 0 : -1, &error);
    assert_string_equal(config->server, "https://a:1");
    assert_string_equal(config->ca, PEM);
    assert_string_equal(config->token, "0123");
    assert_string_equal(config->namespace, "default");
}

static void paths_are_relative_to_the_file(void **state)
{
    (void)state;
    free(write_file("ca.pem", PEM));
    struct error error;
    SCOPED(kubeconfig_release)
    struct kubeconfig *config =
        load("server: a, certificate-authority: ca.pem, tls-server-name: b, proxy-url: p",
             "tokenFile: token, exec: {apiVersion: v1, command: bin/login}", false, &error);
    assert_succeeds(config ? 0 : -1, &error);
    assert_string_equal(config->server, "https://a");
    assert_string_equal(config->ca, PEM);
    assert_string_equal(config->server_name, "b");
    assert_string_equal(config->proxy, "p");
    assert_string_equal(config->namespace, "ml");
    assert_true(text_starts_with(config->token_file, folder));
    assert_true(text_starts_with(tree_string(config->exec, "command"), folder));
}

static void the_first_listed_file_wins(void **state)
{
    (void)state;
    SCOPED_FREE char *first = write_file("first", "users: [{name: u, user: {token: first}}]");
    SCOPED_FREE char *text = kubeconfig_render("x", "https://a", NULL, "u", "second");
    SCOPED_FREE char *second = write_file("second", text);
    SCOPED_FREE char *list = text_format("%s/missing:%s::%s", folder, first, second);
    setenv("KUBECONFIG", list, 1);
    struct error error;
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = kubeconfig_load(&(struct kubeconfig_options){0}, &error);
    assert_succeeds(config ? 0 : -1, &error);
    assert_string_equal(config->token, "first");
    assert_null(kubeconfig_load(&(struct kubeconfig_options){.context = "other"}, &error));
    assert_contains(error.message, "there is no context \"other\"");
}

static void faults_name_the_file_and_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "", "config: cluster \"c\": server: is missing"},
        {"server: a, insecure-skip-tls-verify: true", "", "insecure-skip-tls-verify: "},
        {"server: 'http://a'", "", "server: must start with https://"},
        {"server: a, certificate-authority-data: '!'", "", "certificate-authority-data: is not"},
        {"server: a, certificate-authority-data: AAAA", "", "holds no PEM data"},
        {"server: a", "client-key: gone.pem", "gone.pem"},
        {"server: a", "auth-provider: {name: gcp}", "user \"u\": auth-provider: is not supported"},
        {"server: a", "exec: {apiVersion: v1}", "exec.command: is missing"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct error error;
        assert_null(load(cases[index][0], cases[index][1], false, &error));
        assert_contains(error.message, cases[index][2]);
    }
}

static void skipping_verification_can_be_allowed(void **state)
{
    (void)state;
    struct error error;
    SCOPED(kubeconfig_release)
    struct kubeconfig *config = load("server: a, insecure-skip-tls-verify: true", "", true, &error);
    assert_true(config && config->insecure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rendered_file_reads_back),
        cmocka_unit_test(paths_are_relative_to_the_file),
        cmocka_unit_test(the_first_listed_file_wins),
        cmocka_unit_test(faults_name_the_file_and_field),
        cmocka_unit_test(skipping_verification_can_be_allowed),
    };
    folder = test_folder_create();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_folder_remove(folder);
    return failures;
}
