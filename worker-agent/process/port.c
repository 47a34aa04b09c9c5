#include "worker-agent/process/port.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/crypto.h"
#include "common/base/file.h"

/* Below both the NodePorts of Kubernetes and the range that Linux gives to outgoing connections. */
enum {
    FIRST_PORT = 20000,
    PORT_COUNT = 9000
};

static int allow_sharing(int descriptor)
{
    int yes = 1;
    return setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

static int bind_socket(int type, in_addr_t host, int port, bool shared)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(host)};
    int descriptor = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    if ((shared && allow_sharing(descriptor) < 0) ||
        bind(descriptor, (struct sockaddr *)&address, sizeof address) < 0)
        file_close(&descriptor);
    return descriptor;
}

/* The first bind is exclusive, and sharing is allowed only after it, so one claimant wins. */
static int claim(int port)
{
    SCOPED(file_close) int probe = bind_socket(SOCK_STREAM, INADDR_ANY, port, false);
    int hold = probe < 0 ? -1 : bind_socket(SOCK_DGRAM, INADDR_LOOPBACK, port, false);
    if (hold >= 0 && allow_sharing(hold) < 0)
        file_close(&hold);
    return hold;
}

int port_reserve(int *port, struct error *error)
{
    char random[7];
    crypto_random_hex(random, sizeof random);
    int offset = (int)strtol(random, NULL, 16);
    for (int tried = 0; tried < PORT_COUNT; tried++) {
        *port = FIRST_PORT + (offset + tried) % PORT_COUNT;
        int hold = claim(*port);
        if (hold >= 0)
            return hold;
        if (errno != EADDRINUSE)
            break;
    }
    return error_system(error, "finding a free rendezvous port from %d to %d", FIRST_PORT,
                        FIRST_PORT + PORT_COUNT - 1);
}

int port_rejoin(int port, struct error *error)
{
    int hold = bind_socket(SOCK_DGRAM, INADDR_LOOPBACK, port, true);
    return hold >= 0 ? hold : error_system(error, "reserving the rendezvous port %d", port);
}
