/* What an identity does for a term, at the ledger's bidding. Private to this folder. */
#pragma once

#include "manager/attach/term.h"
#include "manager/identity/identity.h"
#include "manager/store/store.h"

/* The admin's token as this replica knows it, or NULL. */
const char *identity_admin_token(const struct identity *identity);

/* Call it once the tables agree with the ledger. From then on the Secret follows this replica's
 * admin token. It calls back once, perhaps at once, when that token is one that the tables accept,
 * or it has failed to see to that. */
void identity_lead(struct identity *identity, struct store *store, const struct term *term,
                   void (*settled)(void *context), void *context);
/* Ends that, with no callback. */
void identity_follow(struct identity *identity);
