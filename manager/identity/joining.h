/* How a process comes by its identity, at its start. Private to this folder. */
#pragma once

#include "manager/identity/identity.h"
#include "manager/identity/keys.h"
#include "manager/identity/secret.h"

/* On a Secret that was published from a folder in use, until a leader has written the ledger. Only
 * that folder has the tokens that go with the keys, so no empty one may lead before it. */
#define ANNOTATION_AWAITS_LEDGER "ferry.dev/awaits-ledger"

/* Does the blocking part of identity_establish(), and gives the keys that are shared. */
int joining_run(const struct identity_options *options, const struct secret_address *address,
                struct keys *keys, struct error *error);

/* As keys_decode(), with an error that names the Secret and says how to repair it. */
int joining_decode(const struct secret_address *address, const json_t *secret, struct keys *keys,
                   struct error *error);
