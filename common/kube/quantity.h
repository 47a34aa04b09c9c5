/* Kubernetes quantities, such as 500m, 1.5Gi and 1e3, read exactly.
 *
 * A quantity is a JSON string or number. An amount is a quantity as a whole number of its
 * resource's unit: millicores for "cpu", and ones for all else. Errors are ERROR_INVALID and quote
 * the value; the caller adds the field. */
#pragma once

#include "common/base/error.h"
#include "common/document/tree.h"

/* Billionths. Sums are exact in this form, so that they are rounded only once. */
__extension__ typedef __int128 quantity_exact;

/* A short string returned by value: use `quantity_format(..).text` within one expression. */
struct quantity_text {
    char text[48];
};

/* Rounds up. Refuses what is malformed, negative, or too large for an amount. */
int quantity_parse(const char *resource, const json_t *value, int64_t *amount, struct error *error);
int quantity_parse_text(const char *resource, const char *text, int64_t *amount,
                        struct error *error);

/* For a value that has been checked before: 0 if it is missing or malformed, and INT64_MAX if it is
 * too large. */
int64_t quantity_amount(const char *resource, const json_t *value);

/* The shortest exact form: "500m", "2", "1Gi", "1500M". Only resources measured in bytes get a
 * suffix other than "m". */
struct quantity_text quantity_format(const char *resource, int64_t amount);

/* The two halves of quantity_parse(). The first accepts up to INT64_MAX ones; the second returns
 * false, and gives INT64_MAX, if the amount does not fit. */
int quantity_parse_exact(const json_t *value, quantity_exact *exact, struct error *error);
bool quantity_round(const char *resource, quantity_exact exact, int64_t *amount);

/* The value as every API server accepts it: 0.5 becomes "500m", while integers and strings stay as
 * they are. New reference, or NULL if quantity_parse_exact() refuses it. */
json_t *quantity_normalize(const json_t *value, struct error *error);
