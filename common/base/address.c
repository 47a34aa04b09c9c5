#include "common/base/address.h"

#include <string.h>

#include "common/base/text.h"

int address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    int64_t port = 0;
    if (!colon || !text_to_integer(colon + 1, &port) || port < 0 || port > UINT16_MAX)
        return error_set(error, ERROR_BAD_REQUEST,
                         "address \"%s\": expected HOST:PORT, with a port from 0 to 65535", text);
    const char *host = text;
    size_t length = (size_t)(colon - text);
    if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
        host++;
        length -= 2;
    } else if (memchr(host, ':', length)) {
        return error_set(error, ERROR_BAD_REQUEST,
                         "address \"%s\": expected HOST:PORT, with any IPv6 host in brackets",
                         text);
    }
    if (length >= sizeof address->host)
        return error_set(error, ERROR_BAD_REQUEST, "address \"%s\": the host is too long", text);
    *address = (struct address){.port = (int)port};
    memcpy(address->host, host, length);
    return 0;
}

bool address_is_any(const struct address *address)
{
    return text_is_empty(address->host) || text_equal(address->host, "0.0.0.0") ||
           text_equal(address->host, "::");
}
