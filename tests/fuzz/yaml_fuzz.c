/* Input: a manifest file. Each document that is read must also come back from the writer. */
#include <string.h>

#include "common/document/manifest.h"
#include "common/document/yaml_reader.h"
#include "common/document/yaml_writer.h"
#include "tests/fuzz/support.h"

static int check_document(void *context, const struct yaml_value *document, struct error *error)
{
    (void)context;
    fuzz_require_storable(document->tree);
    yaml_position_line(yaml_position_find(document->positions, "spec.a[1].labels[a.b/c]"));
    if (json_is_null(document->tree))
        return 0; /* it would be written as an empty document */
    SCOPED_FREE char *written = yaml_dump(document->tree);
    json_auto_t *again = yaml_read_one(written, strlen(written), "written", error);
    REQUIRE(again, error->message);
    fuzz_require_equal("what is written reads back", document->tree, again);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    const char *bytes = (const char *)data;
    if (yaml_read_each(bytes, size, "input", check_document, NULL, NULL, &error) < 0) {
        REQUIRE(text_starts_with(error.message, "input"), error.message);
        return 0;
    }
    SCOPED(manifest_list_release) struct manifest_list list = {0};
    manifest_parse(&list, bytes, size, "input", &error);
    return 0;
}
