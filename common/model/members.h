/* Reading and writing the members of an encoded value, where what is not set is left out. */
#pragma once

#include "common/document/tree.h"

/* `key` is ASCII. These take over `value`, and write nothing for NULL or false. */
void member_put(json_t *object, const char *key, json_t *value);
void member_put_text(json_t *object, const char *key, const char *text);
void member_put_flag(json_t *object, const char *key, bool flag);
void member_put_nonzero(json_t *object, const char *key, int64_t number);
/* The first writes NULL as "", and the second writes nothing for either. */
void member_put_name(json_t *object, const char *key, const char *text);
void member_put_filled_text(json_t *object, const char *key, const char *text);

/* A copy for the caller to free(). If there is no such string, the first gives NULL and the second
 * "". */
char *member_text(const json_t *object, const char *key);
char *member_name(const json_t *object, const char *key) __attribute__((returns_nonnull));
/* As member_text(), but "" too gives NULL. */
char *member_filled_text(const json_t *object, const char *key);
/* A new reference, or NULL if the member is not of that type. */
json_t *member_document(const json_t *object, const char *key, json_type type);
/* A number of pods, kept within 0 and INT32_MAX so that no sum of them overflows. */
int64_t member_as_count(const json_t *value, int64_t fallback);

/* Zeroed room for `count` items, or NULL for none. */
void *member_allocate_items(size_t count, size_t size);
