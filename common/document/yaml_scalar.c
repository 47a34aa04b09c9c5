#include "common/document/yaml_scalar.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/document/tree.h"

#define DIGITS "0123456789"
#define IS_ONE_OF(text, ...) is_one_of(text, TREE_PATH(__VA_ARGS__))

static bool is_one_of(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(text, *words) == 0)
            return true;
    return false;
}

static const char *skip_sign(const char *text)
{
    return text + (*text == '+' || *text == '-');
}

json_t *yaml_scalar_from_real(double value)
{
    if (value == floor(value) && fabs(value) < 0x1p63)
        return json_integer((json_int_t)value);
    return json_real(value);
}

static json_t *parse_integer(const char *text)
{
    static const struct {
        const char *markers;
        const char *digits;
        int base;
    } notations[] = {{"xX", DIGITS "abcdefABCDEF", 16}, {"oO", "01234567", 8}, {"bB", "01", 2}};

    const char *digits = skip_sign(text);
    int base = *digits == '0' ? 8 : 10;
    const char *allowed = base == 8 ? "01234567" : DIGITS;
    for (size_t i = 0; i < COUNT_OF(notations) && digits[0] == '0' && digits[1]; i++) {
        if (strchr(notations[i].markers, digits[1])) {
            base = notations[i].base;
            allowed = notations[i].digits;
            digits += 2;
            break;
        }
    }
    if (!*digits || digits[strspn(digits, allowed)])
        return NULL;
    errno = 0;
    uint64_t size = strtoull(digits, NULL, base);
    if (errno != 0)
        return NULL;
    if (size > INT64_MAX)
        return *text == '-' && size - 1 == INT64_MAX
                   ? json_integer(INT64_MIN)
                   : json_real(*text == '-' ? -(double)size : (double)size);
    return json_integer(*text == '-' ? -(int64_t)size : (int64_t)size);
}

static json_t *parse_real(const char *text)
{
    /* strtod() would also take hexadecimal, "inf" and "nan". */
    if (text[strspn(text, DIGITS "+-.eE")])
        return NULL;
    char *end;
    double value = strtod(text, &end);
    return end == text || *end || !isfinite(value) ? NULL : yaml_scalar_from_real(value);
}

static json_t *parse_number(const char *text)
{
    if (!strchr(DIGITS "+-.", *text))
        return NULL;
    SCOPED_FREE char *bare = text_copy(text);
    char *end = bare;
    for (; *text; text++)
        if (*text != '_')
            *end++ = *text;
    *end = '\0';
    json_t *integer = parse_integer(bare);
    return integer ? integer : parse_real(bare);
}

json_t *yaml_scalar_resolve(const char *text)
{
    if (IS_ONE_OF(text, "", "~", "null", "Null", "NULL"))
        return json_null();
    if (IS_ONE_OF(text, "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON"))
        return json_true();
    if (IS_ONE_OF(text, "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF"))
        return json_false();
    if (IS_ONE_OF(skip_sign(text), ".inf", ".Inf", ".INF") ||
        IS_ONE_OF(text, ".nan", ".NaN", ".NAN"))
        return NULL;
    json_t *number = parse_number(text);
    return number ? number : tree_new_string(text);
}

struct yaml_number yaml_scalar_format_real(double value)
{
    struct yaml_number number;
    for (int digits = 1; digits <= 17; digits++) {
        snprintf(number.text, sizeof number.text, "%.*g", digits, value);
        if (strtod(number.text, NULL) == value)
            break;
    }
    /* Other YAML 1.1 readers take 1e+21 for a string, and 1.0e+21 for a number. */
    if (!strchr(number.text, '.'))
        snprintf(number.text, sizeof number.text, strchr(number.text, 'e') ? "%.1e" : "%.1f",
                 value);
    return number;
}

/* kubectl narrows a fractional key to single precision. */
static char *format_real_key(float value)
{
    char text[32];
    for (int digits = 1; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)value);
        if (strtof(text, NULL) == value)
            break;
    }
    return text_copy(text);
}

char *yaml_scalar_as_key(const json_t *value)
{
    if (json_is_string(value))
        return text_copy(json_string_value(value));
    if (json_is_real(value))
        return format_real_key((float)json_real_value(value));
    return json_is_integer(value) || json_is_boolean(value) ? tree_dump(value) : NULL;
}
