/* Input: JSON text. Ferry's own reader and writer must agree with jansson's. */
#include <string.h>

#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    const char *bytes = (const char *)data;
    json_auto_t *tree = tree_parse(bytes, size, &error);
    struct error lean_error;
    json_auto_t *lean = tree_parse_lean(bytes, size, &lean_error);
    json_auto_t *foreign = tree_parse_foreign(bytes, size, &lean_error);
    if (!memmem(bytes, size, "managedFields", strlen("managedFields")))
        fuzz_require_equal("a lean read drops nothing else", foreign, lean);
    if (tree)
        fuzz_require_equal("nothing sound is mended", tree, foreign);
    if (foreign)
        fuzz_require_storable(foreign);
    /* jansson allows deeper nesting, and overlooks a NUL after a number. */
    if (!tree && (text_starts_with(error.message, "nested deeper") || memchr(bytes, 0, size)))
        return 0;
    json_auto_t *expected = json_loadb(bytes, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    fuzz_require_equal("both readers agree", expected, tree);
    if (!tree)
        return 0;
    SCOPED_FREE char *written = tree_dump_canonical(tree);
    SCOPED_FREE char *reference = json_dumps(tree, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
    REQUIRE(text_equal(written, reference), written);
    fuzz_require_storable(tree);
    return 0;
}
