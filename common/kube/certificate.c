#include "common/kube/certificate.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    SERIAL_BITS = 127,
    LONGEST_HOST = 253
};

struct extension {
    int identifier;
    const char *value;
};

/* Strict verifiers, Python's among them, insist on the key identifiers and the critical flags. */
static const struct extension authority_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const struct extension server_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

static void free_x509(X509 **x509)
{
    X509_free(*x509);
}

static void free_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static void free_bio(BIO **bio)
{
    BIO_free(*bio);
}

static void free_names(GENERAL_NAMES **names)
{
    GENERAL_NAMES_free(*names);
}

static int library_error(struct error *error, const char *doing)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return error_set(error, ERROR_INTERNAL, "%s: %s", doing, reason ? reason : "OpenSSL failed");
}

/* Every certificate in the text. */
static STACK_OF(X509) * read_chain(const char *text)
{
    SCOPED(free_bio) BIO *bio = memory_require(BIO_new_mem_buf(text, -1));
    STACK_OF(X509) *chain = memory_require(sk_X509_new_null());
    for (X509 *next; (next = PEM_read_bio_X509(bio, NULL, NULL, ""));)
        sk_X509_push(chain, next);
    ERR_clear_error();
    return chain;
}

static X509 *read_first(const char *text)
{
    STACK_OF(X509) *chain = read_chain(text);
    X509 *first = sk_X509_shift(chain);
    sk_X509_pop_free(chain, X509_free);
    return first;
}

static EVP_PKEY *read_key(const char *text)
{
    SCOPED(free_bio) BIO *bio = memory_require(BIO_new_mem_buf(text, -1));
    /* The empty passphrase keeps OpenSSL from asking at the terminal. */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, NULL, "");
    ERR_clear_error();
    return key;
}

static char *take_text(BIO *bio)
{
    char *bytes = NULL;
    long length = BIO_get_mem_data(bio, &bytes);
    char *text = text_copy_part(bytes, (size_t)length);
    (void)BIO_reset(bio);
    return text;
}

void certificate_release(struct certificate *pair)
{
    free(pair->certificate);
    free(pair->key);
    *pair = (struct certificate){0};
}

static bool describe(X509 *x509, EVP_PKEY *key, const char *common_name, int64_t now,
                     int64_t lifetime)
{
    BIGNUM *serial = memory_require(BN_new());
    bool numbered = BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                    BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(x509));
    BN_free(serial);
    return numbered && key && X509_set_version(x509, X509_VERSION_3) &&
           X509_set_pubkey(x509, key) &&
           ASN1_TIME_set(X509_getm_notBefore(x509),
                         (now - CERTIFICATE_BACKDATING) / CLOCK_SECOND) &&
           ASN1_TIME_set(X509_getm_notAfter(x509), (now + lifetime) / CLOCK_SECOND) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_UTF8,
                                      (const unsigned char *)common_name, -1, -1, 0);
}

static bool sign(X509 *x509, const struct extension *extensions, X509 *issuer, EVP_PKEY *issuer_key)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, x509, NULL, NULL, 0);
    for (const struct extension *next = extensions; next->value; next++) {
        X509_EXTENSION *made = X509V3_EXT_conf_nid(NULL, &context, next->identifier, next->value);
        bool added = made && X509_add_ext(x509, made, -1);
        X509_EXTENSION_free(made);
        if (!added)
            return false;
    }
    return X509_set_issuer_name(x509, X509_get_subject_name(issuer)) &&
           X509_sign(x509, issuer_key, EVP_sha256()) > 0;
}

static bool write_pair(X509 *x509, EVP_PKEY *key, struct certificate *pair)
{
    SCOPED(free_bio) BIO *bio = memory_require(BIO_new(BIO_s_mem()));
    certificate_release(pair);
    if (!PEM_write_bio_X509(bio, x509))
        return false;
    pair->certificate = take_text(bio);
    if (!PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL))
        return false;
    pair->key = take_text(bio);
    return true;
}

int certificate_create_authority(const char *common_name, int64_t now, int64_t lifetime,
                                 struct certificate *authority, struct error *error)
{
    SCOPED(free_key) EVP_PKEY *key = EVP_EC_gen("P-256");
    SCOPED(free_x509) X509 *x509 = memory_require(X509_new());
    if (!describe(x509, key, common_name, now, lifetime) ||
        !sign(x509, authority_extensions, x509, key) || !write_pair(x509, key, authority))
        return library_error(error, "making a certificate authority");
    return 0;
}

static bool is_dns_name(const char *host)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    const char *rest = text_starts_with(host, "*.") ? host + 2 : host;
    return *rest && *rest != '.' && strlen(host) <= LONGEST_HOST && !rest[strspn(rest, allowed)] &&
           !strstr(rest, "..") && !text_ends_with(rest, ".");
}

static int add_hosts(X509 *x509, const json_t *hosts, struct error *error)
{
    SCOPED(free_names) GENERAL_NAMES *names = memory_require(GENERAL_NAMES_new());
    TREE_EACH_ITEM (item, hosts) {
        const char *host = tree_as_string(item);
        struct in6_addr address;
        bool numeric = inet_pton(AF_INET, host, &address) || inet_pton(AF_INET6, host, &address);
        if (!numeric && !is_dns_name(host))
            return error_set(error, ERROR_INVALID,
                             "\"%s\" is neither a host name nor an IP address", host);
        GENERAL_NAME *name =
            a2i_GENERAL_NAME(NULL, NULL, NULL, numeric ? GEN_IPADD : GEN_DNS, host, 0);
        sk_GENERAL_NAME_push(names, memory_require(name));
    }
    if (X509_add1_ext_i2d(x509, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) != 1)
        return library_error(error, "naming the hosts");
    return 0;
}

int certificate_issue(const struct certificate *authority, const json_t *hosts, int64_t now,
                      int64_t lifetime, struct certificate *issued, struct error *error)
{
    if (certificate_check_pair(authority, error) < 0)
        return error_wrap(error, "the certificate authority");
    SCOPED(free_x509) X509 *issuer = read_first(authority->certificate);
    SCOPED(free_key) EVP_PKEY *issuer_key = read_key(authority->key);
    SCOPED(free_key) EVP_PKEY *key = EVP_EC_gen("P-256");
    SCOPED(free_x509) X509 *x509 = memory_require(X509_new());
    if (add_hosts(x509, hosts, error) < 0)
        return -1;
    if (!describe(x509, key, "ferry", now, lifetime) ||
        !sign(x509, server_extensions, issuer, issuer_key) || !write_pair(x509, key, issued))
        return library_error(error, "issuing a certificate");
    return 0;
}

int certificate_check_pair(const struct certificate *pair, struct error *error)
{
    SCOPED(free_x509) X509 *x509 = read_first(pair->certificate);
    SCOPED(free_key) EVP_PKEY *key = read_key(pair->key);
    if (!x509)
        return error_set(error, ERROR_INVALID, "the certificate is not in PEM form");
    if (!key)
        return error_set(error, ERROR_INVALID, "the key is not in PEM form, or has a passphrase");
    bool matching = X509_check_private_key(x509, key);
    ERR_clear_error();
    return matching ? 0 : error_set(error, ERROR_INVALID, "the key does not match the certificate");
}

int certificate_verify(const char *chain, const char *authorities, int64_t instant,
                       struct error *error)
{
    STACK_OF(X509) *presented = read_chain(chain);
    STACK_OF(X509) *trusted = read_chain(authorities);
    X509_STORE_CTX *context = memory_require(X509_STORE_CTX_new());
    const char *problem = NULL;
    if (sk_X509_num(presented) < 1 || sk_X509_num(trusted) < 1 ||
        !X509_STORE_CTX_init(context, NULL, sk_X509_value(presented, 0), presented)) {
        problem = "a certificate is not in PEM form";
    } else {
        X509_STORE_CTX_set0_trusted_stack(context, trusted);
        X509_STORE_CTX_set_time(context, 0, instant / CLOCK_SECOND);
        X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
        if (X509_verify_cert(context) != 1)
            problem = X509_verify_cert_error_string(X509_STORE_CTX_get_error(context));
    }
    X509_STORE_CTX_free(context);
    sk_X509_pop_free(presented, X509_free);
    sk_X509_pop_free(trusted, X509_free);
    ERR_clear_error();
    return problem ? error_set(error, ERROR_INVALID, "%s", problem) : 0;
}

static int64_t read_date(const char *certificate, const ASN1_TIME *(*date_of)(const X509 *))
{
    SCOPED(free_x509) X509 *x509 = read_first(certificate);
    struct tm parts;
    if (!x509 || !ASN1_TIME_to_tm(date_of(x509), &parts))
        return 0;
    return timegm(&parts) * CLOCK_SECOND;
}

int64_t certificate_start(const char *certificate)
{
    return read_date(certificate, X509_get0_notBefore);
}

int64_t certificate_expiry(const char *certificate)
{
    return read_date(certificate, X509_get0_notAfter);
}

static char *host_of(const GENERAL_NAME *name)
{
    if (name->type == GEN_DNS)
        return text_copy_part((const char *)name->d.dNSName->data, (size_t)name->d.dNSName->length);
    if (name->type != GEN_IPADD)
        return NULL;
    const ASN1_OCTET_STRING *address = name->d.iPAddress;
    char text[INET6_ADDRSTRLEN];
    if (address->length == sizeof(struct in_addr))
        return text_copy(inet_ntop(AF_INET, address->data, text, sizeof text));
    if (address->length == sizeof(struct in6_addr))
        return text_copy(inet_ntop(AF_INET6, address->data, text, sizeof text));
    return NULL;
}

json_t *certificate_hosts(const char *certificate)
{
    SCOPED(free_x509) X509 *x509 = read_first(certificate);
    SCOPED(free_names)
    GENERAL_NAMES *names = x509 ? X509_get_ext_d2i(x509, NID_subject_alt_name, NULL, NULL) : NULL;
    json_t *hosts = json_array();
    for (int index = 0; index < sk_GENERAL_NAME_num(names); index++) {
        SCOPED_FREE char *host = host_of(sk_GENERAL_NAME_value(names, index));
        if (host)
            json_array_append_new(hosts, tree_new_string(host));
    }
    return hosts;
}

bool certificate_covers(const char *certificate, const char *host)
{
    SCOPED(free_x509) X509 *x509 = read_first(certificate);
    return x509 && (X509_check_ip_asc(x509, host, 0) == 1 ||
                    X509_check_host(x509, host, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) == 1);
}
