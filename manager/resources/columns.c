#include "manager/resources/columns.h"

#include "common/base/clock.h"
#include "common/base/text.h"

json_t *columns_define(const struct column *columns)
{
    json_t *definitions = json_array();
    for (const struct column *column = columns; column->name; column++)
        json_array_append_new(definitions,
                              json_pack("{ss ss ss ss si}", "name", column->name, "type",
                                        column->flags & COLUMN_NUMBER ? "integer" : "string",
                                        "format", text_equal(column->name, "Name") ? "name" : "",
                                        "description", column->description, "priority",
                                        column->flags & COLUMN_WIDE ? 1 : 0));
    return definitions;
}

static json_t *fill_cell(const struct column *column, const json_t *object, int64_t now)
{
    const json_t *value = column->path ? tree_get_path(object, column->path) : object;
    if (column->flags & COLUMN_NUMBER)
        return json_integer(tree_as_integer(value, 0));
    SCOPED(buffer_release) struct buffer text = {0};
    (column->write ? column->write : column_write_plain)(&text, value);
    if (!(column->flags & COLUMN_AGE))
        return tree_new_string(text.length > 0 ? buffer_text(&text) : "<none>");
    int64_t instant = 0;
    if (!clock_parse(buffer_text(&text), &instant))
        return json_string("<unknown>");
    return json_string(clock_format_duration(now > instant ? now - instant : 0).text);
}

json_t *columns_fill(const struct column *columns, const json_t *object, int64_t now)
{
    json_t *cells = json_array();
    for (const struct column *column = columns; column->name; column++)
        json_array_append_new(cells, fill_cell(column, object, now));
    return cells;
}

void column_separate(struct buffer *text)
{
    if (text->length > 0)
        buffer_append_text(text, ",");
}

void column_write_plain(struct buffer *text, const json_t *value)
{
    if (json_is_string(value))
        buffer_append_text(text, tree_as_string(value));
    else if (json_is_number(value) || json_is_boolean(value))
        tree_append(text, value);
    TREE_EACH_ITEM (item, value) {
        column_separate(text);
        column_write_plain(text, item);
    }
    TREE_EACH_MEMBER (key, member, value) {
        column_separate(text);
        buffer_format(text, "%s=", key);
        column_write_plain(text, member);
    }
}

void column_write_active(struct buffer *text, const json_t *conditions)
{
    const char *status = tree_string(tree_find(conditions, "type", "Active"), "status");
    buffer_append_text(text, *status ? status : "Unknown");
}

void column_write_message(struct buffer *text, const json_t *conditions)
{
    buffer_append_text(text, tree_string(json_array_get(conditions, 0), "message"));
}
