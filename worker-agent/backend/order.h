/* What every backend makes of an order. The caller releases what is returned. */
#pragma once

#include "common/base/error.h"
#include "common/model/order.h"
#include "common/model/report.h"

/* The origin in reports about the order's attempt; with its stamp, for an order to run. */
struct report_origin order_origin(const struct order *order);
/* Gives an origin those parts of the mirror's stamp that it lacks. `mirror` may be NULL. */
void order_add_stamp(struct report_origin *origin, const json_t *mirror);

/* A report that the attempt has no mirror: it is absent, or with `refusal` it is refused, which
 * ERROR_INVALID makes permanent. */
struct attempt_report order_report_gone(const char *id, const struct error *refusal);

/* The instant before which the request wants no lines, or 0. */
int64_t order_log_since(const struct log_request *request);
