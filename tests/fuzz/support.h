/* What the fuzz targets share. A target gives its input to the product, and checks the promises
 * that hold for any input; the sanitizers check the rest. */
#pragma once

#include "common/base/text.h"
#include "common/document/tree.h"

/* Each target defines this, and libFuzzer calls it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Ends the process, so that libFuzzer saves the input. `detail` is evaluated only then. */
#define REQUIRE(condition, detail) ((condition) ? (void)0 : fuzz_fail(#condition, detail))
_Noreturn void fuzz_fail(const char *condition, const char *detail);

/* Requires two trees to be equal, and prints both if they are not. */
void fuzz_require_equal(const char *promise, const json_t *left, const json_t *right);
/* Requires a tree to survive being stored as text and read again. */
void fuzz_require_storable(const json_t *tree);

/* The input as a string, up to its first NUL, for the caller to free(). */
char *fuzz_text(const uint8_t *data, size_t size);
/* The input as JSON, or NULL. New reference. */
json_t *fuzz_tree(const uint8_t *data, size_t size);
/* One of a target's own constants, in which ' stands for ". New reference. */
json_t *fuzz_constant(const char *text);
