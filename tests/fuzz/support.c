#include "tests/fuzz/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fuzz_fail(const char *condition, const char *detail)
{
    fprintf(stderr, "BROKEN PROMISE: %s\n%s\n", condition, detail);
    abort();
}

void fuzz_require_equal(const char *promise, const json_t *left, const json_t *right)
{
    if (!tree_equal(left, right))
        fuzz_fail(promise, text_format("%s\n%s", left ? tree_dump_canonical(left) : "nothing",
                                       right ? tree_dump_canonical(right) : "nothing"));
}

void fuzz_require_storable(const json_t *tree)
{
    SCOPED_FREE char *text = tree_dump(tree);
    json_auto_t *again = json_loads(text, JSON_DECODE_ANY, NULL);
    fuzz_require_equal("a result can be stored", tree, again);
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    return text_copy_part((const char *)data, strnlen((const char *)data, size));
}

json_t *fuzz_tree(const uint8_t *data, size_t size)
{
    struct error error;
    return tree_parse((const char *)data, size, &error);
}

json_t *fuzz_constant(const char *text)
{
    SCOPED_FREE char *copy = text_copy(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error error;
    json_t *tree = tree_parse(copy, strlen(copy), &error);
    REQUIRE(tree, error.message);
    return tree;
}
