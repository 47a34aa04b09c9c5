/* The one error type. A function that can fail takes a `struct error *` last, and returns -1 or
 * NULL once it has filled it in. Callers add their own context with error_wrap(). An error is a
 * plain value: it lives on the stack and owns nothing. */
#pragma once

#include "common/base/memory.h"

enum error_kind {
    ERROR_INTERNAL,
    ERROR_BAD_REQUEST, /* unreadable input */
    ERROR_INVALID,     /* readable, but breaks a rule */
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_NOT_ALLOWED, /* the verb does not apply */
    ERROR_ALREADY_EXISTS,
    ERROR_CONFLICT,
    ERROR_EXPIRED,
    ERROR_TOO_LARGE,
    ERROR_UNSUPPORTED_MEDIA,
    ERROR_THROTTLED,
    ERROR_UNAVAILABLE, /* may work if tried again */
    ERROR_TIMEOUT,     /* may or may not have taken effect */
};

struct error {
    enum error_kind kind;
    char field[256];    /* the path of the field at fault, or "" */
    char message[1024]; /* complete in itself: "context: field: cause" */
};

/* Each of these evaluates to -1, so that `return error_set(...)` works. They are macros so that
 * static analysis sees that value. */
#define error_set(error, kind, ...) (error_record(error, kind, __VA_ARGS__), error_result())
/* ERROR_INVALID, blaming the field at `path`. */
#define error_field(error, path, ...) (error_record_field(error, path, __VA_ARGS__), error_result())
/* Ends the message with the text for errno. ENOENT gives ERROR_NOT_FOUND, and a full disk
 * ERROR_UNAVAILABLE. */
#define error_system(error, ...) (error_record_system(error, __VA_ARGS__), error_result())
/* Puts "context: " in front of the message. */
#define error_wrap(error, ...) (error_record_context(error, __VA_ARGS__), error_result())

/* The HTTP code and Kubernetes Status reason of a kind, and the way back. */
int error_http_code(enum error_kind kind);
const char *error_reason(enum error_kind kind);
enum error_kind error_kind_from_http(int code, const char *reason);

void error_record(struct error *error, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_record_field(struct error *error, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_record_system(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_record_context(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_result(void)
{
    return -1;
}
