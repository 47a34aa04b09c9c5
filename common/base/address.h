/* Addresses to listen on, as users write them. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

struct address {
    char host[256]; /* a name or an IP address, without brackets; "" for every interface */
    int port;
};

/* Reads HOST:PORT, [IPV6]:PORT or :PORT. */
int address_parse(const char *text, struct address *address, struct error *error);

/* True if the host stands for every interface: "", 0.0.0.0 or ::. */
bool address_is_any(const struct address *address);
