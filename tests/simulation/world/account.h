/* What happened: an account of one run, which the product's log goes into, and counts over many. */
#pragma once

#include <stdbool.h>

#include "common/base/memory.h"

/* Clears the account. One that is not kept costs no time. */
void account_begin(bool keep);
void account_note(const char *format, ...) PRINTF_LIKE(1, 2);
const char *account_text(void);

/* Counts an occurrence, so that a test can tell that its runs reached it. */
void account_count(const char *what);
int account_count_of(const char *what);
void account_print_counts(void);
void account_clear_counts(void);
