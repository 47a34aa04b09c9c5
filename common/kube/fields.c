#include "common/kube/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

struct walk {
    struct buffer path;
    struct findings *findings;
    struct error *error;
};

/* Where a value is held, so that it can be replaced. `key` is NULL in an array. */
struct slot {
    json_t *parent;
    const char *key;
    size_t index;
};

#define refuse(walk, ...) error_field((walk)->error, buffer_text(&(walk)->path), __VA_ARGS__)

static int check_value(struct walk *walk, struct slot slot, const struct field *field);

static json_t *slot_get(struct slot slot)
{
    return slot.key ? json_object_get(slot.parent, slot.key)
                    : json_array_get(slot.parent, slot.index);
}

static void slot_set(struct slot slot, json_t *value)
{
    if (slot.key)
        json_object_set_new(slot.parent, slot.key, value);
    else
        json_array_set_new(slot.parent, slot.index, value);
}

/* Extends the path, and returns the length to cut it back to. */
static size_t enter(struct walk *walk, const char *key)
{
    size_t length = walk->path.length;
    if (length)
        buffer_append_text(&walk->path, ".");
    buffer_append_text(&walk->path, key);
    return length;
}

static int refuse_type(struct walk *walk, const json_t *value, const char *wanted)
{
    if (json_is_object(value) || json_is_array(value))
        return refuse(walk, "must be %s, not %s", wanted,
                      json_is_array(value) ? "a list" : "an object");
    SCOPED_FREE char *text = tree_dump(value);
    bool wants_quotes = text_equal(wanted, "a string") && !json_is_null(value);
    return refuse(walk, "must be %s, not %.100s%s", wanted, text,
                  wants_quotes ? " (put it in quotes)" : "");
}

static int check_choice(struct walk *walk, const char *text, const char *const *choices)
{
    for (const char *const *choice = choices; *choice; choice++)
        if (text_equal(text, *choice))
            return 0;
    SCOPED(buffer_release) struct buffer list = {0};
    for (const char *const *choice = choices; *choice; choice++)
        buffer_format(&list, "%s%s", choice == choices ? "" : ", ", *choice);
    const char *nearest = suggest_nearest(text, choices);
    if (nearest)
        buffer_format(&list, " (did you mean \"%s\"?)", nearest);
    return refuse(walk, "\"%.100s\" is not one of %s", text, buffer_text(&list));
}

static int check_string(struct walk *walk, struct slot slot, const struct field *field)
{
    const char *text = json_string_value(slot_get(slot));
    if (!text)
        return refuse_type(walk, slot_get(slot), "a string");
    if (!*text && field->flags & FIELD_REQUIRED)
        return refuse(walk, "must not be empty");
    if (!*text && slot.key)
        return 0;
    if (field->choices)
        return check_choice(walk, text, field->choices);
    return name_check(field->form, text, buffer_text(&walk->path), walk->error);
}

static int check_integer(struct walk *walk, struct slot slot, const struct field *field)
{
    double real = json_real_value(slot_get(slot));
    if (json_is_real(slot_get(slot)) && real > -9e18 && real < 9e18 &&
        real == (double)(int64_t)real)
        slot_set(slot, json_integer((int64_t)real));
    if (!json_is_integer(slot_get(slot)))
        return refuse_type(walk, slot_get(slot), "a whole number");
    int64_t value = json_integer_value(slot_get(slot));
    int64_t maximum = field->maximum ? field->maximum : INT32_MAX;
    if (value < field->minimum)
        return refuse(walk, "must be at least %" PRId64 ", not %" PRId64, field->minimum, value);
    if (value > maximum)
        return refuse(walk, "must be at most %" PRId64 ", not %" PRId64, maximum, value);
    return 0;
}

static int check_quantity(struct walk *walk, struct slot slot)
{
    struct error cause;
    int64_t amount;
    if (quantity_parse(slot.key, slot_get(slot), &amount, &cause) < 0)
        return refuse(walk, "%s", cause.message);
    if (json_is_real(slot_get(slot)))
        slot_set(slot, quantity_normalize(slot_get(slot), &cause));
    return 0;
}

static int check_duration(struct walk *walk, const json_t *value)
{
    int64_t duration;
    if (json_is_string(value) && clock_parse_duration(tree_as_string(value), &duration))
        return 0;
    return refuse_type(walk, value, "a duration such as \"90s\", \"15m\" or \"1h30m\"");
}

static int check_map(struct walk *walk, json_t *map, enum name_form keys, const struct field *field)
{
    if (!json_is_object(map))
        return refuse_type(walk, map, "an object");
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (map, next, key, value) {
        if (json_is_null(value)) {
            json_object_del(map, key);
            continue;
        }
        if (name_check(keys, key, buffer_text(&walk->path), walk->error) < 0)
            return -1;
        size_t length = enter(walk, key);
        if (check_value(walk, (struct slot){.parent = map, .key = key}, field) < 0)
            return -1;
        buffer_truncate(&walk->path, length);
    }
    return 0;
}

static int check_list(struct walk *walk, json_t *list, const struct field *field)
{
    if (!json_is_array(list))
        return refuse_type(walk, list, "a list");
    if (field->flags & FIELD_REQUIRED && json_array_size(list) == 0)
        return refuse(walk, "must not be empty");
    size_t length = walk->path.length;
    for (size_t index = 0; index < json_array_size(list); index++) {
        buffer_format(&walk->path, "[%zu]", index);
        if (check_value(walk, (struct slot){.parent = list, .index = index}, field) < 0)
            return -1;
        buffer_truncate(&walk->path, length);
    }
    return 0;
}

static const struct field *find_field(const struct field *table, const char *name)
{
    for (; table->name; table++)
        if (table->name[0] == name[0] && strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

static int refuse_missing(struct walk *walk, const json_t *object, const char *name)
{
    TREE_EACH_MEMBER (key, unused, object)
        if (suggest_nearest(key, FIELD_CHOICES(name)))
            return refuse(walk, "is required (is \"%s\" a misspelling?)", key);
    return refuse(walk, "is required");
}

static int check_member(struct walk *walk, json_t *object, const struct field *field)
{
    json_t *value = json_object_get(object, field->name);
    if (json_is_null(value)) {
        json_object_del(object, field->name);
        value = NULL;
    }
    if (!value && !(field->flags & FIELD_REQUIRED))
        return 0;
    size_t length = enter(walk, field->name);
    if (!value)
        return refuse_missing(walk, object, field->name);
    if (field->flags & FIELD_IGNORED)
        findings_warn(walk->findings, "%s is accepted, but Ferry does not honour it%s%s",
                      buffer_text(&walk->path), field->note ? ": " : "",
                      field->note ? field->note : "");
    int result;
    if (field->flags & FIELD_LIST)
        result = check_list(walk, value, field);
    else if (field->flags & FIELD_MAP)
        result = check_map(walk, value, NAME_ANY, field);
    else
        result = check_value(walk, (struct slot){.parent = object, .key = field->name}, field);
    buffer_truncate(&walk->path, length);
    return result;
}

static bool is_open(unsigned flags)
{
    return flags & (FIELD_OPEN | FIELD_EVOLVING);
}

static void report_unknown(struct walk *walk, const char *key, const struct field *table,
                           unsigned flags)
{
    struct suggestion suggestion = {.word = key};
    for (; table->name; table++)
        suggest_consider(&suggestion, table->name);
    size_t length = enter(walk, key);
    if (!is_open(flags) || suggestion.best)
        findings_unknown_field(walk->findings, buffer_text(&walk->path), suggestion.best);
    else if (flags & FIELD_EVOLVING)
        findings_warn(walk->findings,
                      "%s is not a field that Ferry knows; it is passed on as it is",
                      buffer_text(&walk->path));
    buffer_truncate(&walk->path, length);
}

static int check_object(struct walk *walk, json_t *object, const struct field *table,
                        unsigned flags)
{
    if (object && !json_is_object(object))
        return refuse_type(walk, object, "an object");
    if (!table)
        return 0;
    for (const struct field *field = table; field->name; field++)
        if (check_member(walk, object, field) < 0)
            return -1;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, key, value) {
        if (find_field(table, key))
            continue;
        report_unknown(walk, key, table, flags);
        if (!is_open(flags) || json_is_null(value))
            json_object_del(object, key);
    }
    return 0;
}

static int check_type(struct walk *walk, struct slot slot, const struct field *field)
{
    static const struct field label = {.type = FIELD_STRING, .form = NAME_LABEL_VALUE};
    static const struct field amount = {.type = FIELD_QUANTITY};
    json_t *value = slot_get(slot);
    switch (field->type) {
    case FIELD_STRING:
        return check_string(walk, slot, field);
    case FIELD_BOOLEAN:
        return json_is_boolean(value) ? 0 : refuse_type(walk, value, "true or false");
    case FIELD_INTEGER:
        return check_integer(walk, slot, field);
    case FIELD_INTEGER_OR_STRING:
        return json_is_string(value) ? 0 : check_integer(walk, slot, field);
    case FIELD_QUANTITY:
        return check_quantity(walk, slot);
    case FIELD_DURATION:
        return check_duration(walk, value);
    case FIELD_OBJECT:
        return check_object(walk, value, field->members, field->flags);
    case FIELD_LABELS:
        return check_map(walk, value, NAME_LABEL_KEY, &label);
    case FIELD_AMOUNTS:
        return check_map(walk, value, NAME_RESOURCE, &amount);
    case FIELD_ANY:
        break;
    }
    return 0;
}

static int check_value(struct walk *walk, struct slot slot, const struct field *field)
{
    if (check_type(walk, slot, field) < 0)
        return -1;
    if (!field->check)
        return 0;
    return field->check(slot_get(slot), buffer_text(&walk->path), walk->findings, walk->error);
}

int fields_check(json_t *object, const char *path, const struct field *table,
                 struct findings *findings, struct error *error)
{
    struct walk walk = {.findings = findings, .error = error};
    buffer_append_text(&walk.path, path);
    int result = check_object(&walk, json_is_null(object) ? NULL : object, table, 0);
    buffer_release(&walk.path);
    return result;
}

int fields_check_member(json_t *object, const char *path, const struct field *field,
                        struct findings *findings, struct error *error)
{
    struct walk walk = {.findings = findings, .error = error};
    buffer_append_text(&walk.path, path);
    int result = check_member(&walk, object, field);
    buffer_release(&walk.path);
    return result;
}
