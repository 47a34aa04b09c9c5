/* Numbers as people write them in different countries. Private to this folder. */
#pragma once

#include <stdbool.h>

/* False if the text is no number, not negative, where `decimal_mark` is '.' or ','. The other mark,
 * a space or an apostrophe may set off groups of three digits. */
bool numeral_read(const char *text, char decimal_mark, double *number);
