/* Input: a quantity. It is read as text and, if it is one, as a JSON number. */
#include "common/kube/quantity.h"
#include "tests/fuzz/support.h"

static void check(const char *resource, const json_t *value)
{
    struct error error;
    int64_t amount = 0;
    if (quantity_parse(resource, value, &amount, &error) < 0)
        return;
    REQUIRE(amount >= 0 && amount == quantity_amount(resource, value), resource);

    int64_t again = -1;
    struct quantity_text written = quantity_format(resource, amount);
    REQUIRE(quantity_parse_text(resource, written.text, &again, &error) == 0, error.message);
    REQUIRE(again == amount, written.text);

    json_auto_t *normal = quantity_normalize(value, &error);
    REQUIRE(normal, error.message);
    REQUIRE(quantity_amount(resource, normal) == amount, resource);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const resources[] = {"cpu", "memory", "example.com/device"};
    SCOPED_FREE char *text = fuzz_text(data, size);
    json_auto_t *string = tree_new_string(text);
    json_auto_t *number = fuzz_tree(data, size);
    for (size_t index = 0; index < COUNT_OF(resources); index++) {
        check(resources[index], string);
        check(resources[index], number);
    }
    return 0;
}
