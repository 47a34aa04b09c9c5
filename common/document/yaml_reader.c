/* Decodes the text, cuts it at document markers, and gives each part to jansson or libyaml. */
#include "common/document/yaml_reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/document/yaml_parser.h"
#include "common/document/yaml_scalar.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    ALIAS_BUDGET_BASE = 4 * 1024 * 1024,
    ALIAS_BUDGET_PER_BYTE = 16
};

/* What is left to read of a run of UTF-8. */
struct span {
    const char *at;
    const char *end;
    int line;
};

static void append_utf8(struct buffer *text, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char bytes[4] = {(unsigned char)(leads[extra] | code >> (6 * extra))};
    for (int i = 1; i <= extra; i++)
        bytes[i] = (unsigned char)(0x80 | ((code >> (6 * (extra - i))) & 0x3F));
    buffer_append(text, bytes, (size_t)extra + 1);
}

/* Which byte of each UTF-16 unit is the high one, or -1 if the text is not UTF-16. */
static int find_high_byte(const unsigned char *bytes, size_t length)
{
    if (length < 2)
        return -1;
    if ((bytes[0] == 0xFE && bytes[1] == 0xFF) || (!bytes[0] && bytes[1]))
        return 0;
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] && !bytes[1]))
        return 1;
    return -1;
}

/* Not iconv(), whose UTF-16 module small container images leave out. */
static bool decode_utf16(const unsigned char *bytes, size_t length, int high, struct buffer *text)
{
    uint32_t lead = 0;
    for (size_t i = 0; i + 1 < length; i += 2) {
        uint32_t unit = (uint32_t)bytes[i + high] << 8 | bytes[i + 1 - high];
        if (((unit & 0xFC00) == 0xDC00) != (lead != 0))
            return false;
        if ((unit & 0xFC00) == 0xD800) {
            lead = unit;
            continue;
        }
        append_utf8(text, lead ? 0x10000 + ((lead & 0x3FF) << 10 | (unit & 0x3FF)) : unit);
        lead = 0;
    }
    return length % 2 == 0 && !lead;
}

static size_t span_length(const struct span *span)
{
    return (size_t)(span->end - span->at);
}

static void span_skip(struct span *span, size_t length)
{
    span->line += yaml_count_line_breaks(span->at, length);
    span->at += length;
}

static bool span_skip_prefix(struct span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (span_length(span) < length || memcmp(span->at, prefix, length) != 0)
        return false;
    span_skip(span, length);
    return true;
}

/* The next character that is not white space, or NUL at the end. */
static char span_skip_space(struct span *span)
{
    while (span->at < span->end && *span->at && strchr(" \t\r\n", *span->at))
        span_skip(span, 1);
    return (char)(span->at < span->end ? *span->at : '\0');
}

/* Makes 2.0 into 2, as kubectl does. False if the tree is too deep. */
static bool settle_json(json_t *container, int depth)
{
    if (depth >= TREE_DEPTH_LIMIT)
        return !json_is_array(container) && !json_is_object(container);
    TREE_EACH_ITEM (item, container) {
        if (json_is_real(item))
            json_array_set_new(container, item_index, yaml_scalar_from_real(json_real_value(item)));
        else if (!settle_json(item, depth + 1))
            return false;
    }
    TREE_EACH_MEMBER (key, member, container) {
        if (json_is_real(member))
            json_object_set_new(container, key, yaml_scalar_from_real(json_real_value(member)));
        else if (!settle_json(member, depth + 1))
            return false;
    }
    return true;
}

static int keep_positions(void *slot, const struct yaml_value *document, struct error *error)
{
    (void)error;
    json_t **positions = slot;
    json_decref(*positions);
    *positions = json_incref(document->positions);
    return 0;
}

static int keep_only_tree(void *slot, const struct yaml_value *document, struct error *error);

/* jansson keeps no lines, so they come from reading the same bytes as YAML. That fails on a few
 * JSON escapes, and then the line on which the value starts has to do. */
static int visit_json(struct yaml_source *source, json_t *tree, const struct span *span,
                      size_t length, struct error *error)
{
    if (!settle_json(tree, 0))
        return error_set(error, ERROR_BAD_REQUEST, "%s:%d: nested deeper than %d levels",
                         source->name, span->line, TREE_DEPTH_LIMIT);
    json_auto_t *positions = json_pack("[i]", span->line);
    if (source->visit != keep_only_tree) {
        struct yaml_source again = {source->name, keep_positions, &positions, source->findings, 0};
        struct error ignored;
        yaml_parse_documents(&again, span->at, length, span->line, &ignored);
    }
    const struct yaml_value document = {tree, positions};
    return source->visit(source->context, &document, error);
}

/* Text that starts with a brace but is not JSON may still be YAML. If it is neither, and opens
 * with a quoted key, JSON's complaint is the one that helps. */
static int read_broken_json(struct yaml_source *source, struct span span, const json_error_t *fault,
                            struct error *error)
{
    if (yaml_parse_documents(source, span.at, span_length(&span), span.line, error) == 0)
        return 0;
    int line = span.line + fault->line - 1;
    span_skip(&span, 1);
    if (span_skip_space(&span) == '"' && strstr(error->message, ": invalid YAML: "))
        return error_set(error, ERROR_BAD_REQUEST, "%s:%d: invalid JSON: %s", source->name, line,
                         fault->text);
    return -1;
}

static int read_part(struct yaml_source *source, struct span part, struct error *error)
{
    for (;;) {
        span_skip_prefix(&part, BYTE_ORDER_MARK);
        struct span value = part;
        char first = span_skip_space(&value);
        if (value.at == value.end)
            return 0;
        if (first != '{')
            return yaml_parse_documents(source, part.at, span_length(&part), part.line, error);
        json_error_t fault;
        json_auto_t *tree =
            json_loadb(value.at, span_length(&value), JSON_DISABLE_EOF_CHECK, &fault);
        if (!tree)
            return read_broken_json(source, value, &fault, error);
        if (visit_json(source, tree, &value, (size_t)fault.position, error) < 0)
            return -1;
        part = value;
        span_skip(&part, (size_t)fault.position);
    }
}

static bool is_document_marker(struct span line)
{
    span_skip_prefix(&line, BYTE_ORDER_MARK);
    if (!span_skip_prefix(&line, "---"))
        return false;
    return span_skip_space(&line) == '#' || line.at == line.end;
}

/* Cutting first, as kubectl does, lets files that were joined with "---" mix JSON and YAML, and
 * keep their byte order marks. */
static int read_parts(struct yaml_source *source, struct span rest, struct error *error)
{
    struct span part = rest;
    bool follows_directive = false;
    while (rest.at < rest.end) {
        const char *line_break = memchr(rest.at, '\n', span_length(&rest));
        struct span line = {rest.at, line_break ? line_break + 1 : rest.end, rest.line};
        span_skip(&rest, span_length(&line));
        if (!follows_directive && is_document_marker(line)) {
            part.end = line.at;
            if (read_part(source, part, error) < 0)
                return -1;
            part = rest;
        }
        span_skip_prefix(&line, BYTE_ORDER_MARK);
        follows_directive = span_skip_prefix(&line, "%YAML") || span_skip_prefix(&line, "%TAG");
    }
    return read_part(source, part, error);
}

int yaml_read_each(const char *bytes, size_t length, const char *name, yaml_visitor *visit,
                   void *context, struct findings *findings, struct error *error)
{
    SCOPED(buffer_release) struct buffer decoded = {0};
    int high = find_high_byte((const unsigned char *)bytes, length);
    if (high >= 0) {
        if (!decode_utf16((const unsigned char *)bytes, length, high, &decoded))
            return error_set(error, ERROR_BAD_REQUEST, "%s:%d: invalid UTF-16", name,
                             1 + yaml_count_line_breaks(decoded.bytes, decoded.length));
        bytes = buffer_text(&decoded);
        length = decoded.length;
    }
    if (length == 0)
        return 0;
    /* A file may hold any number of objects, but padding must not buy one object more room. */
    size_t growth = visit == keep_only_tree ? 0 : ALIAS_BUDGET_PER_BYTE * length;
    struct yaml_source source = {name, visit, context, findings, ALIAS_BUDGET_BASE + growth};
    return read_parts(&source, (struct span){bytes, bytes + length, 1}, error);
}

struct only_tree {
    const char *name;
    json_t *tree;
};

static int keep_only_tree(void *slot, const struct yaml_value *document, struct error *error)
{
    struct only_tree *only = slot;
    if (only->tree)
        return error_set(error, ERROR_BAD_REQUEST, "%s:%d: expected one document, but found more",
                         only->name, yaml_position_line(document->positions));
    only->tree = json_incref(document->tree);
    return 0;
}

json_t *yaml_read_one(const char *bytes, size_t length, const char *name, struct error *error)
{
    struct only_tree only = {name, NULL};
    if (yaml_read_each(bytes, length, name, keep_only_tree, &only, NULL, error) < 0) {
        json_decref(only.tree);
        return NULL;
    }
    if (!only.tree)
        error_set(error, ERROR_BAD_REQUEST, "%s:1: the document is empty", name);
    return only.tree;
}

/* Keys may hold dots, so the longest key that the path starts with wins. */
static json_t *step_into(const json_t *children, const char **path)
{
    const char *start = *path + strspn(*path, ".[]\"");
    if (json_is_array(children)) {
        char *end;
        size_t index = strtoul(start, &end, 10);
        *path = end;
        return end == start ? NULL : json_array_get(children, index);
    }
    for (size_t length = strlen(start); length > 0; length--) {
        if (!strchr(".[]\"", start[length]))
            continue;
        SCOPED_FREE char *key = text_copy_part(start, length);
        json_t *child = json_object_get(children, key);
        if (child) {
            *path = start + length;
            return child;
        }
    }
    return NULL;
}

json_t *yaml_position_find(const json_t *positions, const char *path)
{
    for (json_t *child; (child = step_into(json_array_get(positions, 1), &path));)
        positions = child;
    return (json_t *)positions;
}

int yaml_position_line(const json_t *positions)
{
    return (int)tree_as_integer(json_array_get(positions, 0), 1);
}
