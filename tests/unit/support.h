/* What every unit test includes: cmocka, and shorthand for JSON and scratch folders. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/error.h"
#include "common/document/tree.h"

/* Parses formatted JSON in which ' stands for ". Returns a new reference, or fails the test. */
json_t *test_json(const char *format, ...) PRINTF_LIKE(1, 2);

/* A new empty folder. test_folder_remove deletes it with its contents, and frees the path. */
char *test_folder_create(void);
void test_folder_remove(char *path);

#define assert_json(actual, expected) test_check_json(actual, expected, __FILE__, __LINE__)
#define assert_contains(text, part) test_check_contains(text, part, __FILE__, __LINE__)
#define assert_succeeds(call, error) test_check_success(call, error, __FILE__, __LINE__)

void test_check_json(const json_t *actual, const char *expected, const char *file, int line);
void test_check_contains(const char *text, const char *part, const char *file, int line);
void test_check_success(int result, const struct error *error, const char *file, int line);
