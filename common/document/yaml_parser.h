/* Builds trees from libyaml's events. Use it through common/document/yaml_reader.h. */
#pragma once

#include "common/document/yaml_reader.h"

/* What the parts of one text share. */
struct yaml_source {
    const char *name;
    yaml_visitor *visit;
    void *context;
    struct findings *findings;
    size_t alias_budget; /* about how many more bytes aliases may stand for */
};

/* Visits the documents in a run of UTF-8 that starts on line `first_line` of the source. */
int yaml_parse_documents(struct yaml_source *source, const char *bytes, size_t length,
                         int first_line, struct error *error);

int yaml_count_line_breaks(const char *bytes, size_t length);
