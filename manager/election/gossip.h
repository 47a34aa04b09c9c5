/* What replicas tell one another of who leads, so that one that is cut off from the API server
 * still steps down, or finds the leader. Each call and each answer names the latest leader that its
 * sender knows of. A new leader calls every peer, a replica that is cut off keeps doing so, and a
 * standby calls its leader, which also shows that it can reach it. */
#pragma once

#include "manager/election/election.h"
#include "manager/relay/peers.h"

/* The third segment of its requests' path. */
#define GOSSIP_SEGMENT "leader"

struct gossip;

enum gossip_service {
    GOSSIP_NOT_SERVING,
    GOSSIP_CATCHING_UP, /* it leads, and takes requests */
    GOSSIP_READY,
};

/* All must outlive it. */
struct gossip_options {
    struct event_base *loop;
    const struct peers *peers;
    struct election *election;

    void *context;
    enum gossip_service (*service)(void *context);
    /* The leader has answered. */
    void (*reached)(void *context, enum gossip_service service);
    /* Add to each message that is sent, and read each that comes. */
    void (*tell)(void *context, json_t *message);
    void (*hear)(void *context, const json_t *message);
};

struct gossip *gossip_create(const struct gossip_options *options);
/* Accepts NULL. */
void gossip_destroy(struct gossip *gossip);

/* Call it whenever the election's answers may have changed. */
void gossip_follow_election(struct gossip *gossip);
/* Answers a request that is known to come from a replica. */
void gossip_handle(struct gossip *gossip, struct http_request *request);
