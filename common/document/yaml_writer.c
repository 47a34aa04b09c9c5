#include "common/document/yaml_writer.h"

#include <yaml.h>

#include "common/base/text.h"
#include "common/document/yaml_scalar.h"

static void emit_value(yaml_emitter_t *emitter, const json_t *value);

static int write_to_buffer(void *buffer, unsigned char *bytes, size_t length)
{
    buffer_append(buffer, bytes, length);
    return 1;
}

/* Trees hold only valid UTF-8 and the output is memory, so libyaml fails only for lack of that. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int is_made)
{
    memory_require(is_made && yaml_emitter_emit(emitter, event) ? emitter : NULL);
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, (int)strlen(text), 1,
                                      1, style));
}

/* Dates, times such as 1:30, and numbers too large for us are not strings to other readers. */
static bool may_be_misread(const char *text)
{
    json_auto_t *resolved = yaml_scalar_resolve(text);
    if (!json_is_string(resolved) || text_equal(text, "<<") || text_equal(text, "="))
        return true;
    return strchr("0123456789+-.", *text) && strpbrk(text, "0123456789") &&
           (text_starts_with(text, "0x") || !text[strspn(text, "0123456789+-.:_ eEtTZ")]);
}

static void emit_string(yaml_emitter_t *emitter, const char *text)
{
    /* Only an escape keeps the line breaks that Unicode adds: NEL, LS and PS. */
    bool has_odd_break =
        strstr(text, "\xC2\x85") || strstr(text, "\xE2\x80\xA8") || strstr(text, "\xE2\x80\xA9");
    if (has_odd_break || may_be_misread(text))
        emit_scalar(emitter, text, YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    else if (strchr(text, '\n'))
        emit_scalar(emitter, text, YAML_LITERAL_SCALAR_STYLE);
    else
        emit_scalar(emitter, text, YAML_ANY_SCALAR_STYLE);
}

static void emit_object(yaml_emitter_t *emitter, const json_t *object)
{
    SCOPED_FREE const char **keys = tree_sorted_keys(object);
    yaml_event_t event;
    emit(emitter, &event,
         yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE));
    for (size_t i = 0; keys[i]; i++) {
        emit_string(emitter, keys[i]);
        emit_value(emitter, json_object_get(object, keys[i]));
    }
    emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
}

static void emit_array(yaml_emitter_t *emitter, const json_t *array)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE));
    TREE_EACH_ITEM (item, array)
        emit_value(emitter, item);
    emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
}

static void emit_value(yaml_emitter_t *emitter, const json_t *value)
{
    if (json_is_object(value)) {
        emit_object(emitter, value);
    } else if (json_is_array(value)) {
        emit_array(emitter, value);
    } else if (json_is_string(value)) {
        emit_string(emitter, json_string_value(value));
    } else if (json_is_real(value)) {
        struct yaml_number number = yaml_scalar_format_real(json_real_value(value));
        emit_scalar(emitter, number.text, YAML_PLAIN_SCALAR_STYLE);
    } else {
        SCOPED_FREE char *text = tree_dump(value ? value : json_null());
        emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
    }
}

void yaml_append(struct buffer *buffer, const json_t *value)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    memory_require(yaml_emitter_initialize(&emitter) ? &emitter : NULL);
    yaml_emitter_set_output(&emitter, write_to_buffer, buffer);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
    emit_value(&emitter, value);
    /* The end of the document flushes. Ending the stream too could add a "..." line. */
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, 1));
    yaml_emitter_delete(&emitter);
}

char *yaml_dump(const json_t *value)
{
    struct buffer buffer = {0};
    yaml_append(&buffer, value);
    return buffer_take(&buffer);
}
