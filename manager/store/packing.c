#include "manager/store/packing.h"

#include <endian.h>
#include <string.h>

void packing_add(struct buffer *buffer, uint64_t number, size_t size)
{
    uint64_t packed = htole64(number);
    buffer_append(buffer, &packed, size);
}

const char *unpacking_bytes(struct unpacking *rest, size_t length)
{
    if (length > rest->length) {
        *rest = (struct unpacking){.is_overrun = true};
        return NULL;
    }
    const char *bytes = rest->bytes;
    rest->bytes += length;
    rest->length -= length;
    return bytes;
}

uint64_t unpacking_number(struct unpacking *rest, size_t size)
{
    uint64_t packed = 0;
    const char *bytes = unpacking_bytes(rest, size);
    if (bytes)
        memcpy(&packed, bytes, size);
    return le64toh(packed);
}
