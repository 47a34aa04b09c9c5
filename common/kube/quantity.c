#include "common/kube/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

enum {
    LONGEST_QUANTITY = 64,
    /* 2^60, the largest binary suffix, adds 19 digits. */
    MOST_DIGITS = LONGEST_QUANTITY + 20,
    LARGEST_EXPONENT = 1000,
    MILLION = 1000000,
    BILLION = 1000000000,
};

static const quantity_exact largest_exact = (quantity_exact)INT64_MAX * BILLION;

/* The value is digits * 10^exponent. */
struct decimal {
    unsigned char digits[MOST_DIGITS]; /* least significant first */
    int length;
    int exponent;
    bool negative;
};

/* Returns what follows the number, or NULL if there is no number. */
static const char *read_number(const char *text, struct decimal *number)
{
    number->negative = *text == '-';
    if (*text == '-' || *text == '+')
        text++;
    const char *end = text + strspn(text, "0123456789");
    if (*end == '.') {
        size_t places = strspn(end + 1, "0123456789");
        number->exponent = -(int)places;
        end += places + 1;
    }
    for (const char *digit = end; digit > text; digit--)
        if (digit[-1] != '.')
            number->digits[number->length++] = (unsigned char)(digit[-1] - '0');
    return number->length ? end : NULL;
}

static void multiply_by_1024(struct decimal *number)
{
    unsigned carry = 0;
    for (int place = 0; place < number->length || carry; place++) {
        carry += place < number->length ? number->digits[place] * 1024U : 0;
        number->digits[place] = (unsigned char)(carry % 10);
        carry /= 10;
        if (place == number->length)
            number->length++;
    }
}

static bool apply_suffix(const char *suffix, struct decimal *number)
{
    static const char binary[] = "KMGTPE";
    static const char decimal[] = "num kMGTPE";
    if (!*suffix)
        return true;
    const char *letter = strchr(binary, *suffix);
    if (letter && text_equal(suffix + 1, "i")) {
        for (const char *step = binary; step <= letter; step++)
            multiply_by_1024(number);
        return true;
    }
    letter = strchr(decimal, *suffix);
    if (letter && *letter != ' ' && !suffix[1]) {
        number->exponent += 3 * (int)(letter - decimal) - 9;
        return true;
    }
    if (*suffix != 'e' && *suffix != 'E')
        return false;
    const char *digits = suffix + 1 + (suffix[1] == '+' || suffix[1] == '-');
    int64_t exponent;
    if (!isdigit((unsigned char)*digits) || !text_to_integer(digits, &exponent))
        return false;
    if (exponent > LARGEST_EXPONENT)
        exponent = LARGEST_EXPONENT;
    number->exponent += suffix[1] == '-' ? -(int)exponent : (int)exponent;
    return true;
}

/* Rounds up at the ninth decimal place. A result above largest_exact stands for any such value. */
static quantity_exact to_billionths(const struct decimal *number)
{
    int shift = number->exponent + 9;
    quantity_exact exact = 0;
    bool remainder = false;
    for (int place = number->length - 1; place >= 0 && exact <= largest_exact; place--) {
        if (place + shift >= 0)
            exact = exact * 10 + number->digits[place];
        else
            remainder |= number->digits[place] != 0;
    }
    for (; shift > 0 && exact > 0 && exact <= largest_exact; shift--)
        exact *= 10;
    return exact + remainder;
}

static int parse_text(const char *text, quantity_exact *exact, struct error *error)
{
    struct decimal number = {0};
    const char *suffix = strlen(text) <= LONGEST_QUANTITY ? read_number(text, &number) : NULL;
    *exact = 0;
    if (!suffix || !apply_suffix(suffix, &number))
        return error_set(error, ERROR_INVALID,
                         "\"%.64s\" is not a quantity (such as 2, 500m, 1.5G or 16Gi)", text);
    quantity_exact size = to_billionths(&number);
    if (number.negative && size > 0)
        return error_set(error, ERROR_INVALID, "%s must not be negative", text);
    *exact = size;
    return size > largest_exact ? error_set(error, ERROR_INVALID, "%s is too large", text) : 0;
}

/* The shortest digits that give the same double, which are the ones that its author typed. */
static struct quantity_text text_of_real(double real)
{
    struct quantity_text result;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(result.text, sizeof result.text, "%.*g", digits, real);
        if (strtod(result.text, NULL) == real)
            break;
    }
    return result;
}

int quantity_parse_exact(const json_t *value, quantity_exact *exact, struct error *error)
{
    if (json_is_string(value))
        return parse_text(tree_as_string(value), exact, error);
    if (json_is_real(value))
        return parse_text(text_of_real(json_real_value(value)).text, exact, error);
    *exact = 0;
    if (!json_is_integer(value))
        return error_set(error, ERROR_INVALID, "must be a quantity (such as 2, 500m or 16Gi)");
    int64_t integer = json_integer_value(value);
    if (integer < 0)
        return error_set(error, ERROR_INVALID, "%" PRId64 " must not be negative", integer);
    *exact = (quantity_exact)integer * BILLION;
    return 0;
}

bool quantity_round(const char *resource, quantity_exact exact, int64_t *amount)
{
    int64_t unit = text_equal(resource, "cpu") ? MILLION : BILLION;
    quantity_exact rounded = (exact + unit - 1) / unit;
    *amount = rounded > INT64_MAX ? INT64_MAX : (int64_t)rounded;
    return rounded <= INT64_MAX;
}

int quantity_parse(const char *resource, const json_t *value, int64_t *amount, struct error *error)
{
    quantity_exact exact;
    if (quantity_parse_exact(value, &exact, error) < 0)
        return -1;
    if (quantity_round(resource, exact, amount))
        return 0;
    SCOPED_FREE char *text = tree_dump(value);
    return error_set(error, ERROR_INVALID, "%s is too large", text);
}

int quantity_parse_text(const char *resource, const char *text, int64_t *amount,
                        struct error *error)
{
    json_auto_t *value = tree_new_string(text);
    return quantity_parse(resource, value, amount, error);
}

int64_t quantity_amount(const char *resource, const json_t *value)
{
    if (!value)
        return 0;
    /* A failed parse leaves zero, or a value past the largest, which saturates. */
    struct error ignored;
    quantity_exact exact;
    quantity_parse_exact(value, &exact, &ignored);
    int64_t amount;
    quantity_round(resource, exact, &amount);
    return amount;
}

static bool is_measured_in_bytes(const char *resource)
{
    return text_ends_with(resource, "memory") || text_ends_with(resource, "storage") ||
           text_starts_with(resource, "hugepages-");
}

/* Divides out as many factors of `base` as it can, and returns how many. */
static int reduce(int64_t *amount, int64_t base)
{
    int steps = 0;
    for (; *amount != 0 && *amount % base == 0; steps++)
        *amount /= base;
    return steps;
}

struct quantity_text quantity_format(const char *resource, int64_t amount)
{
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P", "E"};
    const char *suffix = "";
    if (text_equal(resource, "cpu")) {
        suffix = amount % 1000 ? "m" : "";
        amount = amount % 1000 ? amount : amount / 1000;
    } else if (is_measured_in_bytes(resource)) {
        int64_t in_binary = amount;
        int binary_steps = reduce(&in_binary, 1024);
        suffix = decimal[reduce(&amount, 1000)];
        if (in_binary > 0 && in_binary < amount) {
            amount = in_binary;
            suffix = binary[binary_steps];
        }
    }
    struct quantity_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64 "%s", amount, suffix);
    return result;
}

json_t *quantity_normalize(const json_t *value, struct error *error)
{
    static const char *const fractions[] = {"n", "u", "m", ""};
    quantity_exact exact;
    if (quantity_parse_exact(value, &exact, error) < 0)
        return NULL;
    if (!json_is_real(value))
        return json_incref((json_t *)value);
    size_t step = 0;
    for (; step + 1 < COUNT_OF(fractions) && exact % 1000 == 0; step++)
        exact /= 1000;
    if (exact > INT64_MAX)
        return json_string(text_of_real(json_real_value(value)).text);
    return json_sprintf("%" PRId64 "%s", (int64_t)exact, fractions[step]);
}
