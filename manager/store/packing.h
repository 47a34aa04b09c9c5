/* Little-endian numbers of up to 8 bytes, for what replicas send one another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"

void packing_add(struct buffer *buffer, uint64_t number, size_t size);

/* What is left to read. */
struct unpacking {
    const char *bytes;
    size_t length;
    bool is_overrun;
};

/* Where too little is left, these give 0 and NULL, leave nothing, and set `is_overrun`. */
uint64_t unpacking_number(struct unpacking *rest, size_t size);
const char *unpacking_bytes(struct unpacking *rest, size_t length);
