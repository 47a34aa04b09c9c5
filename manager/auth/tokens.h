/* Bearer tokens. They are random, and only their digests are stored. */
#pragma once

#include "common/document/tree.h"
#include "manager/store/token_table.h"

#define ROLE_ADMIN "admin"
#define ROLE_SUBMITTER "submitter"
#define ROLE_VIEWER "viewer"
#define ROLE_AGENT "agent" /* the subject is the agent's cluster */
/* Never stored: the attached cluster vouches for the caller. */
#define ROLE_CLUSTER_USER "cluster"

/* Lets people, secret scanners and the manager tell whose a token is. */
#define TOKEN_PREFIX "ferry_"

/* A new token that nothing accepts yet, for the caller to free(). */
char *tokens_make(void);
/* Fills in the row's digest, ID and creation time. */
void tokens_describe(const char *token, struct token_row *row);
/* Does both, and stores the row. The token must not leave the process before it is kept; see
 * manager/store/keeper.h. */
char *tokens_issue(struct store *store, struct token_row *row, struct error *error);

/* Says whose token this is, or gives ERROR_UNAUTHORIZED, as it does for one that has expired. */
int tokens_identify(struct store *store, const char *token, struct token_row *caller,
                    struct error *error);

bool tokens_cover(const struct token_row *token, const char *namespace);
/* A new array. */
json_t *tokens_namespaces(const struct token_row *token);
