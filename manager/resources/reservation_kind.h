/* What the write path needs of the Reservation kind beyond its row. */
#pragma once

#include "manager/resources/resource.h"

/* For a new object that comes from an attached cluster as `imported`. A Reservation takes along the
 * nodes that an earlier manager chose for it. Any other kind is left alone. */
void reservation_admit_history(const struct resource *resource, json_t *object,
                               const json_t *imported);
