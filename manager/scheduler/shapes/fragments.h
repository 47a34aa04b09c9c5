/* Runs of bytes that many shapes have in common, each kept once. */
#pragma once

#include "common/document/tree.h"

struct fragments;
struct fragment;

struct fragments *fragments_create(void);
/* Every fragment must have been released. */
void fragments_destroy(struct fragments *fragments);

struct fragment *fragments_use(struct fragments *fragments, const struct buffer *bytes);
void fragments_release(struct fragments *fragments, struct fragment *fragment);

const char *fragment_bytes(const struct fragment *fragment);
/* For a fragment that holds JSON text. A new reference, which must not be edited. */
json_t *fragment_parse(struct fragment *fragment, int64_t *work);
