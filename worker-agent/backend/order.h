/* Reading orders. A returned json_t is a new reference. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* The `origin` member of reports about the order's attempt; with its stamp, for an order to run. */
json_t *order_origin(const json_t *order);
/* Gives an `origin` those parts of the mirror's stamp that it lacks. `mirror` may be NULL. */
void order_add_stamp(json_t *origin, const json_t *mirror);

/* A report that the attempt has no mirror: it is absent, or with `refusal` it is refused, which
 * ERROR_INVALID makes permanent. */
json_t *order_report_gone(const char *id, const struct error *refusal);

/* The instant before which a log order wants no lines, or 0. */
int64_t order_log_since(const json_t *order);
