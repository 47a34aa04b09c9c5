#include "manager/relay/peers.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "manager/relay/credentials.h"

#define CALL_HEADER "Ferry-Replica"
#define RELAY_HEADER "Ferry-Relay"

enum {
    /* As many as the other side has room for, since open streams count too. */
    KEPT_CONNECTIONS = 4096
};

struct peers {
    struct event_base *loop;
    struct peer_credentials credentials;
};

struct peer {
    const struct peers *peers;
    struct http_client *client;
};

struct peers *peers_create(struct event_base *loop, const char *secret)
{
    struct peers *peers = memory_allocate(sizeof *peers);
    peers->loop = loop;
    peer_credentials_derive(secret, &peers->credentials);
    return peers;
}

void peers_destroy(struct peers *peers)
{
    if (!peers)
        return;
    peer_credentials_release(&peers->credentials);
    free(peers);
}

int peers_listen(const struct peers *peers, struct http_server *server, struct error *error)
{
    return http_server_set_alias(server, PEER_HOST, peers->credentials.certificate,
                                 peers->credentials.key, error);
}

bool peers_is_route(const struct http_request *request)
{
    return text_starts_with(http_path(request), PEERS_PREFIX);
}

static bool bears_proof(const struct peers *peers, const struct http_request *request,
                        const char *header)
{
    const char *given = http_header(request, header), *proof = peers->credentials.proof;
    return given && strlen(given) == strlen(proof) &&
           CRYPTO_memcmp(given, proof, strlen(proof)) == 0;
}

int peers_check(const struct peers *peers, struct http_request *request, struct error *error)
{
    if (!bears_proof(peers, request, CALL_HEADER))
        return error_set(error, ERROR_UNAUTHORIZED,
                         "only this manager's replicas may use " PEERS_PREFIX);
    http_favour(request);
    http_count_essential(request);
    return 0;
}

bool peers_is_relayed(const struct peers *peers, const struct http_request *request)
{
    return bears_proof(peers, request, RELAY_HEADER);
}

bool peers_is_proof_header(const char *name)
{
    return strcasecmp(name, CALL_HEADER) == 0 || strcasecmp(name, RELAY_HEADER) == 0;
}

struct peer *peer_create(const struct peers *peers, const char *url, struct error *error)
{
    if (!text_starts_with(url, "https://")) {
        error_record(error, ERROR_INVALID, "\"%s\" is not of the form https://HOST:PORT", url);
        return NULL;
    }
    const struct http_client_options options = {.server = url,
                                                .ca = peers->credentials.certificate,
                                                .server_name = PEER_HOST,
                                                .is_direct = true,
                                                .kept_connections = KEPT_CONNECTIONS};
    struct http_client *client = http_client_create(peers->loop, &options, error);
    if (!client)
        return NULL;
    struct peer *peer = memory_allocate(sizeof *peer);
    *peer = (struct peer){peers, client};
    return peer;
}

void peer_destroy(struct peer *peer)
{
    if (!peer)
        return;
    http_client_destroy(peer->client);
    free(peer);
}

static struct http_call *call_with_proof(struct peer *peer, const char *header,
                                         const struct http_call_options *options)
{
    size_t count = 0;
    while (options->headers && options->headers[count])
        count++;
    SCOPED_FREE char *proof = text_format("%s: %s", header, peer->peers->credentials.proof);
    SCOPED_FREE const char **headers = memory_allocate_array(count + 2, sizeof *headers);
    headers[0] = proof;
    for (size_t index = 0; index < count; index++)
        headers[index + 1] = options->headers[index];
    struct http_call_options proven = *options;
    proven.headers = headers;
    return http_call_start(peer->client, &proven);
}

struct http_call *peer_call(struct peer *peer, const struct http_call_options *options)
{
    return call_with_proof(peer, CALL_HEADER, options);
}

struct http_call *peer_relay(struct peer *peer, const struct http_call_options *options)
{
    return call_with_proof(peer, RELAY_HEADER, options);
}
