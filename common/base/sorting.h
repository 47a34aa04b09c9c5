#pragma once

#include <stddef.h>
#include <stdint.h>

/* Least first. `numbers` may be NULL if there are none. */
void sorting_order_numbers(int64_t *numbers, size_t count);
