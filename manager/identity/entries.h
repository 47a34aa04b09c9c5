/* The entries of a ledger, and the tables that they mirror. They are only ever compared and copied,
 * so they stay in the form in which the Secret has them. Private to this folder.
 *
 *   {"tokens": {"DIGEST": {"role": "..", "name": "..", "namespaces": "a,b", "createdAt": 1,
 *                          "expiresAt": 2}},
 *    "pins": {"CLUSTER": "IDENTITY"},
 *    "excluded": {"CLUSTER/NODE": {"at": 1, "by": "..", "reason": ".."}},
 *    "forgetting": {"CLUSTER": true}}
 *
 * Dates are in milliseconds. */
#pragma once

#include "common/document/tree.h"
#include "manager/store/store.h"

/* What the tables hold. New reference. */
json_t *entries_read(struct store *store, struct error *error);
/* Makes the tables hold just these, which have been checked, in the open transaction. A node keeps
 * its evidence, and a cluster the date when it was last heard. No job core may exist yet. */
int entries_write(struct store *store, const json_t *entries, struct error *error);

/* For entries from outside. The error names the one at fault. */
int entries_check(const json_t *entries, struct error *error);

/* Repeats in `entries` the changes that led from `before` to `after`. With `revocations_only`, it
 * only removes the tokens that went. */
void entries_merge(json_t *entries, const json_t *before, const json_t *after,
                   bool revocations_only);

/* Adds the token as that of admin.kubeconfig, unless there is one. */
void entries_add_admin(json_t *entries, const char *token);
/* The identity that a cluster is pinned to, or "". */
const char *entries_pin(const json_t *entries, const char *cluster);
