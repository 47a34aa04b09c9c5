#include "manager/what_if/numeral.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

#define DIGITS "0123456789"

enum {
    NUMERAL_LIMIT = 64,
    GROUP_DIGITS = 3
};

/* 0 if no separator and whole group of digits start here. */
static size_t separator_length(const char *text, char decimal_mark)
{
    const char *const separators[] = {
        decimal_mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u2009", "\u202F", "\u2019"};
    for (size_t index = 0; *text && index < COUNT_OF(separators); index++) {
        size_t length = strlen(separators[index]);
        if (text_starts_with(text, separators[index]) &&
            strspn(text + length, DIGITS) == GROUP_DIGITS)
            return length;
    }
    return 0;
}

static size_t move_digits(const char **from, char **to)
{
    size_t count = strspn(*from, DIGITS);
    *to = mempcpy(*to, *from, count);
    *from += count;
    return count;
}

bool numeral_read(const char *text, char decimal_mark, double *number)
{
    char plain[NUMERAL_LIMIT];
    char *end = plain;
    if (strlen(text) >= sizeof plain)
        return false;
    text += *text == '+';
    size_t digits = move_digits(&text, &end);
    bool may_have_groups = digits > 0 && digits <= GROUP_DIGITS && plain[0] != '0';
    for (size_t length; may_have_groups && (length = separator_length(text, decimal_mark));) {
        text += length;
        move_digits(&text, &end);
    }
    if (*text == decimal_mark) {
        text++;
        *end++ = '.';
        digits += move_digits(&text, &end);
    }
    if (digits == 0 || (*text && *text != 'e' && *text != 'E'))
        return false;
    memcpy(end, text, strlen(text) + 1);
    *number = strtod(plain, &end);
    return !*end && isfinite(*number);
}
