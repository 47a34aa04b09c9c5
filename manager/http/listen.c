/* The listening socket and its TLS settings. */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/address.h"
#include "common/base/text.h"
#include "manager/http/internal.h"

static void set_option(int descriptor, int level, int name, int value)
{
    setsockopt(descriptor, level, name, &value, sizeof value);
}

/* Accepted sockets inherit these options. */
static int open_socket(const struct addrinfo *address)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    /* Probes are the only way to learn that the reader of a quiet stream has vanished. */
    set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, 15);
    if (address->ai_family == AF_INET6)
        set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    int number = errno;
    close(descriptor);
    errno = number;
    return -1;
}

/* A name that has both families is served on IPv4, which every client can reach. No name means
 * every interface, which an IPv6 socket gives for both families. */
static int open_first(const struct addrinfo *addresses, bool named)
{
    const int families[] = {named ? AF_INET : AF_INET6, named ? AF_INET6 : AF_INET};
    errno = EAFNOSUPPORT;
    for (size_t index = 0; index < COUNT_OF(families); index++) {
        for (const struct addrinfo *next = addresses; next; next = next->ai_next) {
            if (next->ai_family != families[index])
                continue;
            int descriptor = open_socket(next);
            if (descriptor >= 0 || errno == EADDRINUSE)
                return descriptor;
        }
    }
    return -1;
}

static int port_of(int descriptor)
{
    union {
        struct sockaddr_in6 six;
        struct sockaddr_in four;
        struct sockaddr any;
    } bound = {0};
    socklen_t length = sizeof bound;
    getsockname(descriptor, &bound.any, &length);
    return ntohs(bound.any.sa_family == AF_INET6 ? bound.six.sin6_port : bound.four.sin_port);
}

int http_listen(const char *address, int *port, struct error *error)
{
    struct address parsed;
    if (address_parse(address, &parsed, error) < 0)
        return -1;
    SCOPED_FREE char *service = text_format("%d", parsed.port);
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;
    bool named = *parsed.host;
    int result = getaddrinfo(named ? parsed.host : NULL, service, &hints, &addresses);
    if (result != 0)
        return error_set(error, ERROR_BAD_REQUEST, "cannot listen on %s: %s", address,
                         gai_strerror(result));
    int descriptor = open_first(addresses, named);
    if (descriptor < 0)
        error_record_system(error, "cannot listen on %s", address);
    else
        *port = port_of(descriptor);
    freeaddrinfo(addresses);
    return descriptor;
}

static SSL_CTX *new_tls_context(void)
{
    SSL_CTX *tls = memory_require(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_default_passwd_cb_userdata(tls, ""); /* never ask at the terminal */
    return tls;
}

SSL_CTX *http_tls_context_of_text(const char *certificate, const char *key, struct error *error)
{
    BIO *certificate_text = memory_require(BIO_new_mem_buf(certificate, -1));
    BIO *key_text = memory_require(BIO_new_mem_buf(key, -1));
    X509 *parsed = PEM_read_bio_X509(certificate_text, NULL, NULL, "");
    EVP_PKEY *parsed_key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, "");
    SSL_CTX *tls = new_tls_context();
    if (!parsed || !parsed_key || SSL_CTX_use_cert_and_key(tls, parsed, parsed_key, NULL, 1) != 1) {
        error_record(error, ERROR_INVALID, "cannot serve TLS with this certificate and key");
        ERR_clear_error();
        SSL_CTX_free(TAKE(tls));
    }
    EVP_PKEY_free(parsed_key);
    X509_free(parsed);
    BIO_free(key_text);
    BIO_free(certificate_text);
    return tls;
}

SSL_CTX *http_tls_context(const char *certificate_file, const char *key_file, struct error *error)
{
    SSL_CTX *tls = new_tls_context();
    const char *unusable = NULL;
    if (SSL_CTX_use_certificate_chain_file(tls, certificate_file) != 1)
        unusable = certificate_file;
    else if (SSL_CTX_use_PrivateKey_file(tls, key_file, SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(tls) != 1)
        unusable = key_file;
    if (!unusable)
        return tls;
    const char *reason = ERR_reason_error_string(ERR_get_error());
    error_record(error, ERROR_INVALID, "%s: cannot serve TLS with it: %s", unusable,
                 reason ? reason : "it cannot be read");
    ERR_clear_error();
    SSL_CTX_free(tls);
    return NULL;
}
