#include "common/document/yaml_parser.h"

#include <yaml.h>

#include "common/base/crypto.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/document/yaml_scalar.h"

#define TAG_PREFIX "tag:yaml.org,2002:"

enum {
    NODE_WEIGHT = 16
};

/* A position is [line], or [line, children] with children shaped like the value. */
struct node {
    json_t *value;
    json_t *children;
    int line;
    int height;
    size_t weight; /* what a copy costs, against the alias budget */
    bool is_merge_key;
};

struct parser {
    struct yaml_source *source;
    const char *bytes;
    size_t length;
    int first_line;
    yaml_parser_t library;
    yaml_event_t event;
    struct map *anchors;
    struct error *error;
};

#define fail(parser, line, ...)                                                                    \
    (error_record((parser)->error, ERROR_BAD_REQUEST, __VA_ARGS__),                                \
     error_wrap((parser)->error, "%s:%d", (parser)->source->name, line))

static int read_node(struct parser *parser, int depth, struct node *node);

int yaml_count_line_breaks(const char *bytes, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += bytes[i] == '\n';
    return count;
}

static void node_release(struct node *node)
{
    json_decref(node->value);
    json_decref(node->children);
}

static void anchor_destroy(void *node)
{
    if (node)
        node_release(node);
    free(node);
}

static json_t *new_position(int line, json_t *children)
{
    return json_pack("[iO*]", line, children);
}

/* Names what copying from a web page or a chat leaves behind, which is hard to see in an editor.
 * `line` counts from 0. The parser may notice a fault a line late. */
static const char *find_paste_damage(const struct parser *parser, size_t line)
{
    const char *start = parser->bytes;
    const char *end = start + parser->length;
    if (parser->length >= 2 && memcmp(start, "//", 2) == 0)
        return "the document starts with a // comment, which JSON and YAML lack; use #";
    for (size_t number = 0; number <= line && start < end; number++) {
        const char *line_break = memchr(start, '\n', (size_t)(end - start));
        size_t length = (size_t)((line_break ? line_break + 1 : end) - start);
        if (number + 1 >= line && memmem(start, length, "\xC2\xA0", 2))
            return "found a no-break space (U+00A0) on or just above this line; use a plain space";
        if (number == line && length >= 3 && memcmp(start, "```", 3) == 0)
            return "found a Markdown fence; remove the ``` lines";
        start += length;
    }
    return NULL;
}

static int fail_with_library_error(struct parser *parser)
{
    const yaml_parser_t *library = &parser->library;
    const char *problem = library->problem ? library->problem : "out of memory";
    if (library->error == YAML_READER_ERROR)
        return fail(parser,
                    parser->first_line +
                        yaml_count_line_breaks(parser->bytes, library->problem_offset),
                    "not UTF-8 or UTF-16 text: %s", problem);
    int line = parser->first_line + (int)library->problem_mark.line;
    if (library->buffer.pointer && *library->buffer.pointer == '\t')
        return fail(parser, line, "invalid YAML: found a tab; indent with spaces");
    const char *damage = find_paste_damage(parser, library->problem_mark.line);
    if (damage)
        return fail(parser, line, "invalid YAML: %s", damage);
    if (!library->context)
        return fail(parser, line, "invalid YAML: %s", problem);
    return fail(parser, line, "invalid YAML: %s %s that starts on line %d", problem,
                library->context, parser->first_line + (int)library->context_mark.line);
}

static int advance(struct parser *parser)
{
    yaml_event_delete(&parser->event);
    if (!yaml_parser_parse(&parser->library, &parser->event))
        return fail_with_library_error(parser);
    return 0;
}

static json_t *decode_binary(const char *text)
{
    SCOPED(buffer_release) struct buffer decoded = {0};
    if (!crypto_base64_decode(text, &decoded) || strlen(buffer_text(&decoded)) != decoded.length)
        return NULL;
    return json_string(buffer_text(&decoded));
}

/* A tag that YAML does not define leaves the text as it is. */
static json_t *resolve_tagged(const char *tag, const char *text)
{
    const char *type = text_starts_with(tag, TAG_PREFIX) ? tag + strlen(TAG_PREFIX) : "";
    if (text_equal(type, "binary"))
        return decode_binary(text);
    json_auto_t *value = yaml_scalar_resolve(text);
    if (text_equal(type, "int"))
        return json_is_integer(value) ? TAKE(value) : NULL;
    if (text_equal(type, "float"))
        return json_is_number(value) ? TAKE(value) : NULL;
    if (text_equal(type, "bool"))
        return json_is_boolean(value) ? TAKE(value) : NULL;
    if (text_equal(type, "null"))
        return json_is_null(value) ? TAKE(value) : NULL;
    return tree_new_string(text);
}

static int read_scalar(struct parser *parser, struct node *node)
{
    const char *text = (const char *)parser->event.data.scalar.value;
    const char *tag = (const char *)parser->event.data.scalar.tag;
    bool is_plain = !tag && parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (strlen(text) != parser->event.data.scalar.length)
        return fail(parser, node->line, "a string may not hold a NUL character");
    node->weight += parser->event.data.scalar.length;
    node->is_merge_key =
        text_equal(text, "<<") && (is_plain || text_equal(tag, TAG_PREFIX "merge"));
    node->value = is_plain ? yaml_scalar_resolve(text) : resolve_tagged(tag, text);
    if (node->value)
        return 0;
    if (tag)
        return fail(parser, node->line, "cannot read \"%.60s\" as %s", text, tag);
    return fail(parser, node->line, "%s is not a finite number; quote it if it is text", text);
}

static int fail_too_deep(struct parser *parser, const struct node *node)
{
    return fail(parser, node->line, "nested deeper than %d levels", TREE_DEPTH_LIMIT);
}

static int read_alias(struct parser *parser, int depth, struct node *node)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    const struct node *anchor = map_get(parser->anchors, name);
    if (!anchor)
        return fail(parser, node->line,
                    "*%s refers to no anchor that ends before it in this document", name);
    if (depth + anchor->height > TREE_DEPTH_LIMIT)
        return fail_too_deep(parser, node);
    if (anchor->weight > parser->source->alias_budget)
        return fail(parser, node->line, "aliases expand to too much data");
    parser->source->alias_budget -= anchor->weight;
    node->value = json_deep_copy(anchor->value);
    node->children = json_incref(anchor->children);
    node->height = anchor->height;
    node->weight = anchor->weight;
    return 0;
}

static int read_child(struct parser *parser, int depth, struct node *parent, struct node *child)
{
    if (read_node(parser, depth + 1, child) < 0)
        return -1;
    parent->weight += child->weight;
    if (child->height >= parent->height)
        parent->height = child->height + 1;
    return 0;
}

static int read_item(struct parser *parser, int depth, struct node *sequence)
{
    SCOPED(node_release) struct node item = {0};
    if (read_child(parser, depth, sequence, &item) < 0)
        return -1;
    json_array_append(sequence->value, item.value);
    json_array_append_new(sequence->children, new_position(item.line, item.children));
    return 0;
}

/* As in kubectl, and unlike the YAML specification, a merge replaces keys written above it. */
static int merge(struct parser *parser, struct node *mapping, int line, const struct node *from)
{
    bool is_list = json_is_array(from->value);
    json_auto_t *merged = json_object();
    for (size_t i = is_list ? json_array_size(from->value) : 1; i-- > 0;) {
        json_t *members = is_list ? json_array_get(from->value, i) : from->value;
        if (!json_is_object(members))
            return fail(parser, line, "<< needs a mapping, or a list of mappings");
        json_object_update(merged, members);
        json_object_update(mapping->children,
                           is_list ? json_array_get(json_array_get(from->children, i), 1)
                                   : from->children);
    }
    TREE_EACH_MEMBER (key, value, merged) {
        const json_t *earlier = json_object_get(mapping->value, key);
        if (earlier && !json_equal(earlier, value))
            findings_warn(parser->source->findings,
                          "%s:%d: << replaces the \"%s\" above it; put << first to keep that value",
                          parser->source->name, line, key);
        json_object_set(mapping->value, key, value);
    }
    return 0;
}

/* `written` holds the keys that the mapping spells out, as opposed to those merged into it. */
static int read_member(struct parser *parser, int depth, struct node *mapping, json_t *written)
{
    SCOPED(node_release) struct node key = {0};
    SCOPED(node_release) struct node member = {0};
    if (read_child(parser, depth, mapping, &key) < 0 || advance(parser) < 0 ||
        read_child(parser, depth, mapping, &member) < 0)
        return -1;
    if (key.is_merge_key)
        return merge(parser, mapping, key.line, &member);
    SCOPED_FREE char *name = yaml_scalar_as_key(key.value);
    if (!name)
        return fail(parser, key.line, "a key must be a string, a number or a boolean%s",
                    json_is_object(key.value) ? "; is this a {{ template }} left unfilled?" : "");
    if (json_object_get(written, name))
        findings_warn(parser->source->findings, "%s:%d: \"%s\" is given twice; the last one counts",
                      parser->source->name, key.line, name);
    json_object_set_new(written, name, json_true());
    json_object_set(mapping->value, name, member.value);
    json_object_set_new(mapping->children, name, new_position(key.line, member.children));
    return 0;
}

static int read_collection(struct parser *parser, int depth, struct node *node)
{
    if (depth >= TREE_DEPTH_LIMIT)
        return fail_too_deep(parser, node);
    bool is_mapping = parser->event.type == YAML_MAPPING_START_EVENT;
    json_auto_t *written = is_mapping ? json_object() : NULL;
    node->value = is_mapping ? json_object() : json_array();
    node->children = is_mapping ? json_object() : json_array();
    node->height = 1;
    while (advance(parser) == 0) {
        if (parser->event.type == (is_mapping ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return 0;
        if ((is_mapping ? read_member(parser, depth, node, written)
                        : read_item(parser, depth, node)) < 0)
            break;
    }
    return -1;
}

static const char *anchor_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_MAPPING_START_EVENT)
        return (const char *)event->data.mapping_start.anchor;
    return (const char *)event->data.sequence_start.anchor;
}

/* Reads the node that starts at the current event, and stops on its last event. */
static int read_node(struct parser *parser, int depth, struct node *node)
{
    node->line = parser->first_line + (int)parser->event.start_mark.line;
    node->weight = NODE_WEIGHT;
    if (parser->event.type == YAML_ALIAS_EVENT)
        return read_alias(parser, depth, node);
    SCOPED_FREE char *name = text_copy(anchor_of(&parser->event));
    if ((parser->event.type == YAML_SCALAR_EVENT ? read_scalar(parser, node)
                                                 : read_collection(parser, depth, node)) < 0)
        return -1;
    if (name) {
        struct node *anchor = memory_allocate(sizeof *anchor);
        *anchor = *node;
        json_incref(anchor->value);
        json_incref(anchor->children);
        anchor_destroy(map_remove(parser->anchors, name));
        map_put(parser->anchors, name, anchor);
    }
    return 0;
}

static int read_document(struct parser *parser)
{
    SCOPED(node_release) struct node root = {0};
    map_destroy(parser->anchors, anchor_destroy);
    parser->anchors = map_create();
    if (advance(parser) < 0 || read_node(parser, 0, &root) < 0 || advance(parser) < 0)
        return -1;
    if (json_is_null(root.value))
        return 0;
    json_auto_t *positions = new_position(root.line, root.children);
    const struct yaml_value document = {root.value, positions};
    return parser->source->visit(parser->source->context, &document, parser->error);
}

int yaml_parse_documents(struct yaml_source *source, const char *bytes, size_t length,
                         int first_line, struct error *error)
{
    struct parser parser = {.source = source,
                            .bytes = bytes,
                            .length = length,
                            .first_line = first_line,
                            .error = error};
    if (!yaml_parser_initialize(&parser.library))
        return error_set(error, ERROR_INTERNAL, "cannot start the YAML parser");
    yaml_parser_set_input_string(&parser.library, (const unsigned char *)bytes, length);
    yaml_parser_set_encoding(&parser.library, YAML_UTF8_ENCODING);
    int result = 0;
    while (result == 0 && parser.event.type != YAML_STREAM_END_EVENT) {
        result = advance(&parser);
        if (result == 0 && parser.event.type == YAML_DOCUMENT_START_EVENT)
            result = read_document(&parser);
    }
    map_destroy(parser.anchors, anchor_destroy);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.library);
    return result;
}
