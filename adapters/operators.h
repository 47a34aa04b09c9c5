/* What the releases of each kind's operator make of managedBy, the field that tells the operator on
 * an attached cluster to leave an origin alone. docs/versions.md has the same facts. */
#pragma once

#include "adapters/adapter.h"

/* Where the field lies, as keys joined by dots. "" for a kind that has none. */
const char *operators_managed_by_path(const struct adapter *adapter);

/* What a cluster needs to store the field, in words that follow "it needs". */
const char *operators_managed_by_needs(const struct adapter *adapter);

/* True if some release stores the field and runs the job all the same. Nothing on a cluster tells
 * which release its controller is, so only `suspend` is sure to hold such an origin back. */
bool operators_may_ignore_managed_by(const struct adapter *adapter);
