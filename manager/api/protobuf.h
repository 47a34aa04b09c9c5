/* The few request bodies that kubectl sends only as protobuf, and never retries as JSON. */
#pragma once

#include "common/document/tree.h"

#define PROTOBUF_MEDIA_TYPE "application/vnd.kubernetes.protobuf"

/* The body as the JSON object that it stands for. New reference. A kind or field that is not known
 * here is ERROR_UNSUPPORTED_MEDIA, so that no part of an object is ever dropped. */
json_t *protobuf_decode(const char *bytes, size_t length, struct error *error);
