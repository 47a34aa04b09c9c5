#include "common/kube/names.h"

#include <stdbool.h>
#include <string.h>

static bool is_lower_or_digit(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
}

/* Letters and digits, with `inner` allowed anywhere but at the ends. */
static bool is_word(const char *text, size_t length, bool capitals, const char *inner)
{
    for (size_t index = 0; index < length; index++) {
        char letter = text[index];
        if (is_lower_or_digit(letter) || (capitals && letter >= 'A' && letter <= 'Z'))
            continue;
        if (index == 0 || index == length - 1 || !strchr(inner, letter))
            return false;
    }
    return length > 0;
}

static bool is_subdomain(const char *text, size_t length)
{
    const char *end = text + length;
    for (const char *dot; (dot = memchr(text, '.', (size_t)(end - text))); text = dot + 1)
        if (!is_word(text, (size_t)(dot - text), false, "-"))
            return false;
    return length <= NAME_SUBDOMAIN_LIMIT && is_word(text, (size_t)(end - text), false, "-");
}

static bool is_label_value(const char *text)
{
    size_t length = strlen(text);
    return length <= NAME_LABEL_LIMIT && is_word(text, length, true, "-_.");
}

static bool is_label_key(const char *text)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return is_label_value(text);
    return is_subdomain(text, (size_t)(slash - text)) && is_label_value(slash + 1);
}

const char *name_fault(enum name_form form, const char *text)
{
    size_t length = strlen(text);
    bool is_label = length <= NAME_LABEL_LIMIT && is_word(text, length, false, "-");
    switch (form) {
    case NAME_DNS_LABEL:
        return is_label ? NULL
                        : "must be 1 to 63 lower-case letters, digits or '-', and start and end "
                          "with a letter or digit";
    case NAME_DNS_1035:
        return is_label && text[0] >= 'a'
                   ? NULL
                   : "must be 1 to 63 lower-case letters, digits or '-', start with a letter, and "
                     "end with a letter or digit";
    case NAME_DNS_SUBDOMAIN:
        return is_subdomain(text, length)
                   ? NULL
                   : "must be 1 to 253 lower-case letters, digits, '-' or '.', and start and end "
                     "with a letter or digit";
    case NAME_LABEL_KEY:
    case NAME_RESOURCE:
        return is_label_key(text)
                   ? NULL
                   : "must be 1 to 63 letters, digits, '-', '_' or '.' that start and end with a "
                     "letter or digit, after an optional prefix such as example.com/";
    case NAME_LABEL_VALUE:
        return length == 0 || is_label_value(text)
                   ? NULL
                   : "must be at most 63 letters, digits, '-', '_' or '.', and start and end with "
                     "a letter or digit";
    case NAME_ANY:
        break;
    }
    return NULL;
}

int name_check(enum name_form form, const char *text, const char *path, struct error *error)
{
    const char *fault = name_fault(form, text);
    return fault ? error_field(error, path, "\"%.300s\" %s", text, fault) : 0;
}

bool name_is_extended_resource(const char *resource)
{
    return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}
