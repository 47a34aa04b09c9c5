#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "common/base/text.h"

static const struct {
    int code;
    const char *reason;
} kinds[] = {
    [ERROR_INTERNAL] = {500, "InternalError"},
    [ERROR_BAD_REQUEST] = {400, "BadRequest"},
    [ERROR_INVALID] = {422, "Invalid"},
    [ERROR_UNAUTHORIZED] = {401, "Unauthorized"},
    [ERROR_FORBIDDEN] = {403, "Forbidden"},
    [ERROR_NOT_FOUND] = {404, "NotFound"},
    [ERROR_NOT_ALLOWED] = {405, "MethodNotAllowed"},
    [ERROR_ALREADY_EXISTS] = {409, "AlreadyExists"},
    [ERROR_CONFLICT] = {409, "Conflict"},
    [ERROR_EXPIRED] = {410, "Expired"},
    [ERROR_TOO_LARGE] = {413, "RequestEntityTooLarge"},
    [ERROR_UNSUPPORTED_MEDIA] = {415, "UnsupportedMediaType"},
    [ERROR_THROTTLED] = {429, "TooManyRequests"},
    [ERROR_UNAVAILABLE] = {503, "ServiceUnavailable"},
    [ERROR_TIMEOUT] = {504, "Timeout"},
};

int error_http_code(enum error_kind kind)
{
    return kinds[kind].code;
}

const char *error_reason(enum error_kind kind)
{
    return kinds[kind].reason;
}

enum error_kind error_kind_from_http(int code, const char *reason)
{
    if (code == 409)
        return text_equal(reason, "AlreadyExists") ? ERROR_ALREADY_EXISTS : ERROR_CONFLICT;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        if (kinds[kind].code == code)
            return (enum error_kind)kind;
    if (code == 502)
        return ERROR_UNAVAILABLE;
    return code >= 400 && code < 500 ? ERROR_BAD_REQUEST : ERROR_INTERNAL;
}

/* Goes through the heap because either part may be the error's own message. */
static void set_message(struct error *error, const char *context, const char *cause)
{
    SCOPED_FREE char *message = text_format("%s%s%s", context, *context ? ": " : "", cause);
    text_store(error->message, sizeof error->message, message);
}

void error_record(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *cause = text_format_list(format, arguments);
    va_end(arguments);
    error->kind = kind;
    error->field[0] = '\0';
    set_message(error, "", cause);
}

void error_record_field(struct error *error, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *cause = text_format_list(format, arguments);
    va_end(arguments);
    error->kind = ERROR_INVALID;
    text_store(error->field, sizeof error->field, path);
    set_message(error, error->field, cause);
}

void error_record_system(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *context = text_format_list(format, arguments);
    va_end(arguments);
    bool full = number == ENOSPC || number == EDQUOT || number == EFBIG;
    error->kind = number == ENOENT ? ERROR_NOT_FOUND : full ? ERROR_UNAVAILABLE : ERROR_INTERNAL;
    error->field[0] = '\0';
    set_message(error, context, strerror(number));
}

void error_record_context(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *context = text_format_list(format, arguments);
    va_end(arguments);
    set_message(error, context, error->message);
}
