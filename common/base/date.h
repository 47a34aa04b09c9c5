/* Dates as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A day such as 2026-03-01, which means its midnight in UTC, or else an RFC 3339 time. */
bool date_parse(const char *text, int64_t *date);
