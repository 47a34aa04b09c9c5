/* Rendezvous ports. A job may take minutes to begin listening on its port, so a port is reserved by
 * binding the UDP port of the same number. Every agent on the machine sees that, and the kernel
 * ends it when the last holder, agent or supervisor, has gone.
 *
 * Both functions return a descriptor that holds the reservation until it is closed. */
#pragma once

#include "common/base/error.h"

/* Picks a port that is neither reserved nor in use. */
int port_reserve(int *port, struct error *error);
/* Holds a port again after a restart, alongside the supervisors that still do. */
int port_rejoin(int port, struct error *error);
