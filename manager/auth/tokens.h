/* Bearer tokens. They are random, and only their digests are stored. */
#pragma once

#include "manager/store/token_table.h"

#define ROLE_ADMIN "admin"
#define ROLE_AGENT "agent" /* the subject is the agent's cluster */

/* Returns a new token for the caller to free(). It must not leave the process before it is durable.
 */
char *tokens_issue(struct store *store, const char *role, const char *subject, struct error *error);

/* Says whose token this is, or gives ERROR_UNAUTHORIZED. */
int tokens_identify(struct store *store, const char *token, struct token_row *caller,
                    struct error *error);
