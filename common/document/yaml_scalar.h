/* What an unquoted YAML scalar means, by the rules of the Go library that kubectl uses. */
#pragma once

#include <jansson.h>

struct yaml_number {
    char text[40];
};

/* Null, a boolean, a number, or else the text as a string. NULL for infinity and not-a-number,
 * which JSON cannot hold. New reference. */
json_t *yaml_scalar_resolve(const char *text);

/* An integer if `value` is whole and fits one, as it is once kubectl has sent it. New reference. */
json_t *yaml_scalar_from_real(double value);

/* The shortest text that reads back as `value`. */
struct yaml_number yaml_scalar_format_real(double value);

/* The string that a resolved scalar becomes as a key, for the caller to free(). NULL if it cannot
 * be a key. */
char *yaml_scalar_as_key(const json_t *value);
