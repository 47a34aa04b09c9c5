/* Running jobs as a user other than the agent's. An account is JSON, so that a plan can carry it:
 *
 *   {"name": "jobs", "uid": 990, "gid": 990, "groups": [990, 44], "home": "/x"}
 *
 * The agent and the supervisors stay root and own every file but a pod's working directory. The
 * account may pass through the folders above that, and can neither list nor change them. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* Refuses root's own account, and a caller who is not root. New reference. */
json_t *account_find(const char *name, struct error *error);

/* Sets the variables that describe the user. */
void account_describe(const json_t *account, json_t *environment);

/* Lets the account reach what lies in the data folder, and checks that it can change nothing
 * there, and cannot read `credential`, which may be NULL. */
int account_prepare_data(const json_t *account, const char *folder, const char *attempts,
                         const char *credential, struct error *error);

/* For a supervisor, in its pod's folder: gives the account the working directory, unless it has it
 * already, and a way to it. */
int account_prepare_pod(const json_t *account, struct error *error);

/* For a child before exec: gives up root for good. Sets errno on failure. */
int account_assume(const json_t *account);
