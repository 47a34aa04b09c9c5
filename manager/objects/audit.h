/* Records users' writes. */
#pragma once

#include "manager/objects/owner.h"

/* Adds the record of a write that is being carried out. One with no user is the manager's own, and
 * leaves none. */
int audit_write(struct store *store, const struct write *write, struct error *error);
