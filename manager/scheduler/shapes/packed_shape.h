/* A shape in a few dozen bytes, for as long as its jobs only wait. What shapes tend to have in
 * common is shared: their names, their needs, and each selector and list of tolerations. */
#pragma once

#include "common/model/shape.h"
#include "manager/scheduler/shapes/fragments.h"

/* Appends the packed form, which holds fragments until it is released. It may be moved. */
void packed_shape_write(struct buffer *packed, struct fragments *fragments,
                        const struct shape *shape);
/* The shape again, for the caller to release. It lacks the deadline, which no decision reads. */
struct shape packed_shape_read(const char *packed, int64_t *work);
void packed_shape_release(const char *packed, struct fragments *fragments);
