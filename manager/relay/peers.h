/* How replicas call, and know, one another. Both proofs come from the secret that they share.
 *
 * The replica that is called proves itself in the TLS handshake, with a key that is derived from
 * the secret and is all that the caller trusts. So no authority can vouch for an impostor, and a
 * replica's own certificate need not name the host of its URL. The caller then proves itself with a
 * header, which nobody else can have seen. */
#pragma once

#include "common/kube/http_client.h"
#include "manager/http/server.h"

#define PEERS_PREFIX "/replica/v1/"

/* The proofs. They last for the process. */
struct peers;
/* Kept-alive connections to one other replica. */
struct peer;

struct peers *peers_create(struct event_base *loop, const char *secret);
/* After every peer. Accepts NULL. */
void peers_destroy(struct peers *peers);

/* Lets other replicas call this server. Until then their handshakes fail. */
int peers_listen(const struct peers *peers, struct http_server *server, struct error *error);

/* True if the path starts with PEERS_PREFIX. */
bool peers_is_route(const struct http_request *request);
/* ERROR_UNAUTHORIZED unless peer_call() made the request: no token will do, and nor will a request
 * that a replica only relays. One that passes is held to none of the limits on connections. */
int peers_check(const struct peers *peers, struct http_request *request, struct error *error);

/* It connects at its first call. Fails only if `url` is not an https URL. */
struct peer *peer_create(const struct peers *peers, const char *url, struct error *error);
/* Cancels its calls. Accepts NULL. */
void peer_destroy(struct peer *peer);
/* As http_call_start(), with the proof added. `headers` may be NULL. Any answer is a replica's; a
 * server that lacks the secret gets nothing, and the call fails with ERROR_UNAUTHORIZED. */
struct http_call *peer_call(struct peer *peer, const struct http_call_options *options);

/* The same pair for somebody else's request, whose sender the leader has yet to authenticate. */
struct http_call *peer_relay(struct peer *peer, const struct http_call_options *options);
bool peers_is_relayed(const struct peers *peers, const struct http_request *request);
/* True for the headers that carry the proofs, which are never passed on. */
bool peers_is_proof_header(const char *name);
