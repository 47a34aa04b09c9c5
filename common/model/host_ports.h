/* The ports of its node that a pod takes, by the rules of Kubernetes' scheduler.
 *
 * A value owns all that it points to, and starts from {0}. */
#pragma once

#include "common/document/tree.h"

enum {
    HOST_PORT_LIMIT = 256 /* in one list; any that are added after that are left out */
};

enum port_protocol {
    PORT_TCP,
    PORT_UDP,
    PORT_SCTP
};

struct host_port {
    int32_t number;
    enum port_protocol protocol;
    char *address; /* NULL for all of the node's */
};

/* In order, and each once. */
struct host_ports {
    struct host_port *items;
    size_t count;
};

void host_ports_release(struct host_ports *ports);
/* Those of its containers and sidecars. On the host's network, every port that they list is one. */
struct host_ports host_ports_of_pod(const json_t *pod_spec);
void host_ports_add(struct host_ports *ports, const struct host_ports *more);
/* The first of `wanted` that cannot be had beside `taken`, or NULL. */
const struct host_port *host_ports_find_taken(const struct host_ports *wanted,
                                              const struct host_ports *taken);
bool host_ports_include(const struct host_ports *ports, const struct host_ports *part);
/* Appends such as "8080/TCP", or "53/UDP of 10.0.0.1". */
void host_port_describe(const struct host_port *port, struct buffer *text);

/* As a list of Kubernetes' ContainerPorts. The first gives a new reference, or NULL for none. */
json_t *host_ports_encode(const struct host_ports *ports);
struct host_ports host_ports_decode(const json_t *encoded);
