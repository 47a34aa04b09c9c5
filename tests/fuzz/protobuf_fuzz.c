/* Input: a request body in Kubernetes' protobuf envelope. */
#include "manager/api/protobuf.h"
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    json_auto_t *object = protobuf_decode((const char *)data, size, &error);
    if (!object) {
        REQUIRE(error.kind != ERROR_INTERNAL && *error.message, error.message);
        return 0;
    }
    REQUIRE(*tree_string(object, "kind"), "an object has a kind");
    fuzz_require_storable(object);
    return 0;
}
