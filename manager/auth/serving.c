#include "manager/auth/serving.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/address.h"
#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define AUTHORITY_LIFETIME (20 * 365 * CLOCK_DAY)
#define CERTIFICATE_LIFETIME (730 * CLOCK_DAY)    /* Apple's systems refuse more than 825 days */
#define EARLIEST_TRUE_DATE (56 * 365 * CLOCK_DAY) /* late in 2025 */
#define SHORTEST_LIFETIME (10 * CLOCK_SECOND)
#define LONGEST_CHECK_INTERVAL CLOCK_HOUR

enum {
    PEM_SIZE_LIMIT = 1024 * 1024
};

static int read_text(const char *path, char **text, struct error *error)
{
    SCOPED(buffer_release) struct buffer contents = {0};
    if (file_read(path, PEM_SIZE_LIMIT, &contents, error) < 0)
        return -1;
    text_replace(text, buffer_text(&contents));
    return 0;
}

static int read_pair(const char *certificate_file, const char *key_file, struct certificate *pair,
                     struct error *error)
{
    if (read_text(certificate_file, &pair->certificate, error) < 0 ||
        read_text(key_file, &pair->key, error) < 0)
        return -1;
    if (certificate_check_pair(pair, error) < 0)
        return error_wrap(error, "%s and %s", certificate_file, key_file);
    return 0;
}

/* The key goes first, so that a crash never leaves a CA's certificate without it. */
static int write_pair(const char *certificate_file, const char *key_file,
                      const struct certificate *pair, struct error *error)
{
    if (file_write(key_file, pair->key, strlen(pair->key), 0600, error) < 0)
        return -1;
    return file_write(certificate_file, pair->certificate, strlen(pair->certificate), 0644, error);
}

/* IPv6 addresses are put in the form in which they are read back from a certificate. */
static void add_host(json_t *hosts, const char *host)
{
    struct in6_addr address;
    char canonical[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET6, host, &address) == 1)
        host = inet_ntop(AF_INET6, &address, canonical, sizeof canonical);
    if (!tree_contains_string(hosts, host))
        json_array_append_new(hosts, tree_new_string(host));
}

static void add_machine(json_t *hosts)
{
    char name[256] = "";
    if (gethostname(name, sizeof name - 1) == 0 && *name && !strpbrk(name, "() "))
        add_host(hosts, name);
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return;
    for (const struct ifaddrs *next = interfaces; next; next = next->ifa_next) {
        int family = next->ifa_addr ? next->ifa_addr->sa_family : AF_UNSPEC;
        const struct sockaddr_in *four = (const void *)next->ifa_addr;
        const struct sockaddr_in6 *six = (const void *)next->ifa_addr;
        if (family == AF_INET)
            add_host(hosts, inet_ntop(family, &four->sin_addr, name, sizeof name));
        else if (family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr))
            add_host(hosts, inet_ntop(family, &six->sin6_addr, name, sizeof name));
    }
    freeifaddrs(interfaces);
}

static json_t *wanted_hosts(const struct serving_options *options, const struct address *listen)
{
    json_t *hosts = json_pack("[sss]", "localhost", "127.0.0.1", "::1");
    if (address_is_any(listen))
        add_machine(hosts);
    else
        add_host(hosts, listen->host);
    for (const char *const *name = options->extra_names; name && *name; name++)
        add_host(hosts, *name);
    return hosts;
}

int serving_create_authority(struct certificate *authority, struct error *error)
{
    char suffix[9];
    crypto_random_hex(suffix, sizeof suffix);
    SCOPED_FREE char *name = text_format("ferry-ca-%s", suffix);
    /* It is valid from 1970, and so will still serve if today's date proves to be wrong. */
    int64_t now = clock_now() > EARLIEST_TRUE_DATE ? clock_now() : EARLIEST_TRUE_DATE;
    return certificate_create_authority(name, CLOCK_DAY, now + AUTHORITY_LIFETIME, authority,
                                        error);
}

static int load_authority(const char *folder, struct certificate *authority, struct error *error)
{
    SCOPED_FREE char *certificate_file = text_format("%s/ca.crt", folder);
    SCOPED_FREE char *key_file = text_format("%s/ca.key", folder);
    /* A damaged CA is never replaced unasked: every agent's credential trusts it. */
    if (file_exists(certificate_file))
        return read_pair(certificate_file, key_file, authority, error);
    if (serving_create_authority(authority, error) < 0)
        return -1;
    return write_pair(certificate_file, key_file, authority, error);
}

/* A wrong clock is no reason to refuse a certificate. */
static int verify(const char *certificate, const char *authority, struct error *error)
{
    struct clock_range dates = clock_possible_dates();
    if (certificate_verify(certificate, authority, dates.earliest, error) == 0 ||
        certificate_verify(certificate, authority, dates.latest, error) == 0)
        return 0;
    return certificate_verify(certificate, authority, clock_now(), error);
}

/* Clients go by their own clocks, so its own certificate covers every date that it could be. It is
 * no longer than that takes, since some clients refuse a long one. */
static bool has_right_dates(const struct serving *serving)
{
    struct clock_range dates = clock_possible_dates();
    int64_t needed = dates.latest - dates.earliest + serving->lifetime;
    return serving->starts_at <= dates.earliest &&
           serving->expires_at > dates.latest + serving->lifetime / 2 &&
           serving->expires_at - serving->starts_at <= needed + 2 * CERTIFICATE_BACKDATING;
}

static void note_dates(struct serving *serving, const char *certificate)
{
    serving->starts_at = certificate_start(certificate);
    serving->expires_at = certificate_expiry(certificate);
}

static bool is_current(struct serving *serving)
{
    SCOPED(certificate_release) struct certificate pair = {0};
    struct error ignored;
    if (read_pair(serving->certificate_file, serving->key_file, &pair, &ignored) < 0)
        return false;
    note_dates(serving, pair.certificate);
    json_auto_t *named = certificate_hosts(pair.certificate);
    return json_equal(named, serving->hosts) && has_right_dates(serving) &&
           verify(pair.certificate, serving->authority, &ignored) == 0;
}

static int issue_own(struct serving *serving, const struct certificate *authority,
                     struct error *error)
{
    SCOPED(certificate_release) struct certificate issued = {0};
    struct clock_range dates = clock_possible_dates();
    if (certificate_issue(authority, serving->hosts, dates.earliest,
                          dates.latest - dates.earliest + serving->lifetime, &issued, error) < 0)
        return error_wrap(error, "%s", serving->certificate_file);
    if (write_pair(serving->certificate_file, serving->key_file, &issued, error) < 0)
        return -1;
    note_dates(serving, issued.certificate);
    return 0;
}

static int prepare_own(const struct serving_options *options, const struct address *listen,
                       struct serving *serving, struct error *error)
{
    serving->lifetime = options->lifetime ? options->lifetime : CERTIFICATE_LIFETIME;
    if (serving->lifetime < SHORTEST_LIFETIME || serving->lifetime > CERTIFICATE_LIFETIME)
        return error_set(error, ERROR_BAD_REQUEST, "--tls-lifetime must be from 10s to 730d");
    serving->folder = text_format("%s/tls", options->data_folder);
    const char *folder = serving->folder;
    SCOPED(certificate_release) struct certificate authority = {0};
    if (file_make_folder(folder, error) < 0 || load_authority(folder, &authority, error) < 0)
        return -1;
    serving->authority = text_copy(authority.certificate);
    serving->certificate_file = text_format("%s/server.crt", folder);
    serving->key_file = text_format("%s/server.key", folder);

    serving->hosts = wanted_hosts(options, listen);
    return is_current(serving) ? 0 : issue_own(serving, &authority, error);
}

/* Unlike a start, this never makes a CA: no client would trust it. */
static int renew_own(struct serving *serving, struct error *error)
{
    int64_t now = clock_monotonic();
    if (now < serving->check_at && has_right_dates(serving))
        return 0;
    if (!is_current(serving)) {
        SCOPED_FREE char *certificate_file = text_format("%s/ca.crt", serving->folder);
        SCOPED_FREE char *key_file = text_format("%s/ca.key", serving->folder);
        SCOPED(certificate_release) struct certificate authority = {0};
        if (read_pair(certificate_file, key_file, &authority, error) < 0)
            return -1;
        if (!text_equal(authority.certificate, serving->authority))
            return error_set(error, ERROR_CONFLICT, "%s has changed; restart to use it",
                             certificate_file);
        if (issue_own(serving, &authority, error) < 0)
            return -1;
    }
    int64_t interval = serving->lifetime / 16;
    serving->check_at =
        now + (interval < LONGEST_CHECK_INTERVAL ? interval : LONGEST_CHECK_INTERVAL);
    return 0;
}

static int digest_files(struct serving *serving, struct error *error)
{
    const char *const paths[] = {serving->certificate_file, serving->key_file,
                                 serving->authority_file};
    SCOPED(buffer_release) struct buffer contents = {0};
    for (size_t index = 0; index < COUNT_OF(paths) && paths[index]; index++)
        if (file_read(paths[index], PEM_SIZE_LIMIT, &contents, error) < 0)
            return -1;
    crypto_sha256_hex(buffer_text(&contents), contents.length, serving->latest);
    return 0;
}

/* Reads the files into `pair`, and takes the given CA if it vouches for them. */
static int check_files(struct serving *serving, struct certificate *pair, struct error *error)
{
    if (read_pair(serving->certificate_file, serving->key_file, pair, error) < 0)
        return -1;
    SCOPED_FREE char *authority = text_copy(serving->authority);
    if (serving->authority_file && read_text(serving->authority_file, &authority, error) < 0)
        return -1;
    if (authority && verify(pair->certificate, authority, error) < 0)
        return error_wrap(error, "clients that trust %s would refuse %s",
                          serving->authority_file ? serving->authority_file : "the manager's CA",
                          serving->certificate_file);
    text_replace(&serving->authority, authority);
    note_dates(serving, pair->certificate);
    return 0;
}

int serving_refresh(struct serving *serving, struct error *error)
{
    if ((serving->folder && renew_own(serving, error) < 0) || digest_files(serving, error) < 0)
        return -1;
    if (text_equal(serving->latest, serving->loaded))
        return 0;
    SCOPED(certificate_release) struct certificate pair = {0};
    return check_files(serving, &pair, error) < 0 ? -1 : 1;
}

void serving_mark_loaded(struct serving *serving)
{
    text_store(serving->loaded, sizeof serving->loaded, serving->latest);
}

/* Clients must dial a host that the certificate names, which the listening address may not be. */
static void choose_named_host(const struct serving_options *options, const char *certificate,
                              struct serving *serving)
{
    json_auto_t *candidates = json_pack("[o]", tree_new_string(serving->host));
    for (const char *const *name = options->extra_names; name && *name; name++)
        add_host(candidates, *name);
    if (text_equal(serving->host, "127.0.0.1") || text_equal(serving->host, "::1"))
        add_host(candidates, "localhost");
    json_auto_t *named = certificate_hosts(certificate);
    json_array_extend(candidates, named);
    TREE_EACH_ITEM (candidate, candidates) {
        const char *host = tree_as_string(candidate);
        if (*host != '*' && certificate_covers(certificate, host)) {
            text_replace(&serving->host, host);
            return;
        }
    }
    log_warning("%s does not name %s, so clients that dial that host will refuse it",
                options->certificate_file, serving->host);
}

static int prepare_given(const struct serving_options *options, struct serving *serving,
                         struct error *error)
{
    if (!options->certificate_file || !options->key_file)
        return error_set(error, ERROR_BAD_REQUEST,
                         "to serve a given certificate, name both the certificate and its key");
    if (options->lifetime)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--tls-lifetime does not apply to a given certificate");
    serving->certificate_file = text_copy(options->certificate_file);
    serving->key_file = text_copy(options->key_file);
    serving->authority_file = text_copy(options->authority_file);
    SCOPED(certificate_release) struct certificate pair = {0};
    if (check_files(serving, &pair, error) < 0)
        return -1;
    choose_named_host(options, pair.certificate, serving);
    return 0;
}

int serving_prepare(const struct serving_options *options, struct serving *serving,
                    struct error *error)
{
    struct address listen;
    if (address_parse(options->listen, &listen, error) < 0)
        return -1;
    serving->host = text_copy(address_is_any(&listen) ? "127.0.0.1" : listen.host);
    bool given = options->certificate_file || options->key_file || options->authority_file;
    int result = given ? prepare_given(options, serving, error)
                       : prepare_own(options, &listen, serving, error);
    if (result < 0 || digest_files(serving, error) < 0)
        return -1;
    serving_mark_loaded(serving);
    return 0;
}

void serving_release(struct serving *serving)
{
    free(serving->certificate_file);
    free(serving->key_file);
    free(serving->authority);
    free(serving->host);
    free(serving->folder);
    free(serving->authority_file);
    json_decref(serving->hosts);
    *serving = (struct serving){0};
}

char *serving_url(const struct serving *serving, int port)
{
    return strchr(serving->host, ':') ? text_format("https://[%s]:%d", serving->host, port)
                                      : text_format("https://%s:%d", serving->host, port);
}
