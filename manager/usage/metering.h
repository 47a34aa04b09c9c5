/* What an attempt uses: the GPUs and cores that it is charged, for as long as it is. */
#pragma once

#include "manager/store/attempt_table.h"
#include "manager/store/usage_table.h"

/* A stretch of an attempt in which its charge did not change. Times are on the steady clock. */
struct metering_span {
    const struct attempt_row *attempt;
    const struct placement *placement;
    int64_t start;
    int64_t end;
};

/* The one since the attempt's `charged_since`, in which it had that placement. */
struct metering_span metering_span_until(const struct attempt_row *attempt,
                                         const struct placement *placement, int64_t end);
/* The attempt's latest, which goes up to `now` unless it has ended. */
struct metering_span metering_last_span(const struct attempt_row *attempt, int64_t now);

/* Visits a row for each flavor in which the span has GPUs or cores. */
void metering_measure(const struct metering_span *span,
                      void (*visit)(void *context, const struct usage_row *row), void *context);

/* In GPUs or cores, times milliseconds. */
struct metering_total {
    double gpu;
    double cpu;
};

struct metering_total metering_sum(const struct metering_span *span);

/* Call once, in the transaction that stores the span's end. */
int metering_record(struct store *store, const struct metering_span *span, struct error *error);
