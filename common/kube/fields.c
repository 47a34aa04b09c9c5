#include "common/kube/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"

enum {
    /* The rows of a table whose members are found in one pass. Later ones are looked up. */
    MATCHED_ROWS = 64
};

struct walk {
    const char *start; /* the path of the object at the top */
    struct buffer path;
    struct findings *findings;
    struct error *error;
};

/* Where a value is held, so that it can be named and replaced. */
struct slot {
    const struct slot *outer; /* that of `parent`; NULL at the top */
    json_t *parent;
    const char *key; /* NULL in an array */
    size_t index;
    json_t *value;
};

#define refuse(walk, slot, ...) error_field((walk)->error, path_of(walk, slot), __VA_ARGS__)

static int check_value(struct walk *walk, struct slot *slot, const struct field *field);

static void slot_set(struct slot *slot, json_t *value)
{
    slot->value = value;
    if (slot->key)
        json_object_set_new(slot->parent, slot->key, value);
    else
        json_array_set_new(slot->parent, slot->index, value);
}

/* Valid until the next call. Most values are never named, so a path is written only when asked for.
 */
static const char *path_of(struct walk *walk, const struct slot *slot)
{
    struct buffer *path = &walk->path;
    if (!slot) {
        buffer_truncate(path, 0);
        buffer_append_text(path, walk->start);
    } else if (slot->key) {
        if (*path_of(walk, slot->outer))
            buffer_append_text(path, ".");
        buffer_append_text(path, slot->key);
    } else {
        path_of(walk, slot->outer);
        buffer_format(path, "[%zu]", slot->index);
    }
    return buffer_text(path);
}

static int check_name(struct walk *walk, const struct slot *slot, enum name_form form,
                      const char *text)
{
    if (form == NAME_ANY || !name_fault(form, text))
        return 0;
    return name_check(form, text, path_of(walk, slot), walk->error);
}

static int refuse_type(struct walk *walk, const struct slot *slot, const json_t *value,
                       const char *wanted)
{
    if (json_is_object(value) || json_is_array(value))
        return refuse(walk, slot, "must be %s, not %s", wanted,
                      json_is_array(value) ? "a list" : "an object");
    SCOPED_FREE char *text = tree_dump(value);
    bool wants_quotes = text_equal(wanted, "a string") && !json_is_null(value);
    return refuse(walk, slot, "must be %s, not %.100s%s", wanted, text,
                  wants_quotes ? " (put it in quotes)" : "");
}

static int check_choice(struct walk *walk, const struct slot *slot, const char *text,
                        const char *const *choices)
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
    return refuse(walk, slot, "\"%.100s\" is not one of %s", text, buffer_text(&list));
}

static int check_string(struct walk *walk, struct slot *slot, const struct field *field)
{
    const char *text = json_string_value(slot->value);
    if (!text)
        return refuse_type(walk, slot, slot->value, "a string");
    if (!*text && field->flags & FIELD_REQUIRED)
        return refuse(walk, slot, "must not be empty");
    if (!*text && slot->key)
        return 0;
    if (field->choices)
        return check_choice(walk, slot, text, field->choices);
    return check_name(walk, slot, field->form, text);
}

static int check_integer(struct walk *walk, struct slot *slot, const struct field *field)
{
    double real = json_real_value(slot->value);
    if (json_is_real(slot->value) && real > -9e18 && real < 9e18 && real == (double)(int64_t)real)
        slot_set(slot, json_integer((int64_t)real));
    if (!json_is_integer(slot->value))
        return refuse_type(walk, slot, slot->value, "a whole number");
    int64_t value = json_integer_value(slot->value);
    int64_t maximum = field->maximum ? field->maximum : INT32_MAX;
    if (value < field->minimum)
        return refuse(walk, slot, "must be at least %" PRId64 ", not %" PRId64, field->minimum,
                      value);
    if (value > maximum)
        return refuse(walk, slot, "must be at most %" PRId64 ", not %" PRId64, maximum, value);
    return 0;
}

static int check_quantity(struct walk *walk, struct slot *slot)
{
    struct error cause;
    int64_t amount;
    if (quantity_parse(slot->key, slot->value, &amount, &cause) < 0)
        return refuse(walk, slot, "%s", cause.message);
    if (json_is_real(slot->value))
        slot_set(slot, quantity_normalize(slot->value, &cause));
    return 0;
}

static int check_duration(struct walk *walk, const struct slot *slot, const json_t *value)
{
    int64_t duration;
    if (json_is_string(value) && clock_parse_duration(tree_as_string(value), &duration))
        return 0;
    return refuse_type(walk, slot, value, "a duration such as \"90s\", \"15m\" or \"1h30m\"");
}

static int check_map(struct walk *walk, const struct slot *slot, enum name_form keys,
                     const struct field *field)
{
    json_t *map = slot->value;
    if (!json_is_object(map))
        return refuse_type(walk, slot, map, "an object");
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (map, next, key, value) {
        if (json_is_null(value))
            json_object_del(map, key);
        else if (check_name(walk, slot, keys, key) < 0 ||
                 check_value(walk, &(struct slot){slot, map, key, .value = value}, field) < 0)
            return -1;
    }
    return 0;
}

static int check_list(struct walk *walk, const struct slot *slot, const struct field *field)
{
    json_t *list = slot->value;
    if (!json_is_array(list))
        return refuse_type(walk, slot, list, "a list");
    if (field->flags & FIELD_REQUIRED && json_array_size(list) == 0)
        return refuse(walk, slot, "must not be empty");
    TREE_EACH_ITEM (item, list)
        if (check_value(walk, &(struct slot){slot, list, .index = item_index, .value = item},
                        field) < 0)
            return -1;
    return 0;
}

static const struct field *find_field(const struct field *table, const char *name)
{
    for (; table->name; table++)
        if (table->name[0] == name[0] && strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

static int refuse_missing(struct walk *walk, const struct slot *slot)
{
    TREE_EACH_MEMBER (key, unused, slot->parent)
        if (suggest_nearest(key, FIELD_CHOICES(slot->key)))
            return refuse(walk, slot, "is required (is \"%s\" a misspelling?)", key);
    return refuse(walk, slot, "is required");
}

static int check_member(struct walk *walk, struct slot *slot, const struct field *field)
{
    if (json_is_null(slot->value)) {
        json_object_del(slot->parent, slot->key);
        slot->value = NULL;
    }
    if (!slot->value)
        return field->flags & FIELD_REQUIRED ? refuse_missing(walk, slot) : 0;
    if (field->flags & FIELD_IGNORED)
        findings_warn(walk->findings, "%s is accepted, but Ferry does not honour it%s%s",
                      path_of(walk, slot), field->note ? ": " : "", field->note ? field->note : "");
    if (field->flags & FIELD_LIST)
        return check_list(walk, slot, field);
    if (field->flags & FIELD_MAP)
        return check_map(walk, slot, NAME_ANY, field);
    return check_value(walk, slot, field);
}

static bool is_open(unsigned flags)
{
    return flags & (FIELD_OPEN | FIELD_EVOLVING);
}

static void report_unknown(struct walk *walk, const struct slot *slot, const struct field *table,
                           unsigned flags)
{
    struct suggestion suggestion = {.word = slot->key};
    for (; table->name; table++)
        suggest_consider(&suggestion, table->name);
    if (!is_open(flags) || suggestion.best)
        findings_unknown_field(walk->findings, path_of(walk, slot), suggestion.best);
    else if (flags & FIELD_EVOLVING)
        findings_warn(walk->findings,
                      "%s is not a field that Ferry knows; it is passed on as it is",
                      path_of(walk, slot));
}

static void handle_unknown(struct walk *walk, const struct slot *slot, json_t *object,
                           const struct field *table, unsigned flags)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, key, value) {
        if (find_field(table, key))
            continue;
        if (walk->findings)
            report_unknown(walk, &(struct slot){slot, object, .key = key}, table, flags);
        if (!is_open(flags) || json_is_null(value))
            json_object_del(object, key);
    }
}

/* An object has few of its table's members, so they are matched to the rows and not looked up one
 * by one. They are checked in the table's order, which decides the first error. */
static int check_object(struct walk *walk, const struct slot *slot, json_t *object,
                        const struct field *table, unsigned flags)
{
    if (object && !json_is_object(object))
        return refuse_type(walk, slot, object, "an object");
    if (!table)
        return 0;
    json_t *values[MATCHED_ROWS] = {0};
    bool has_unknown = false;
    TREE_EACH_MEMBER (key, value, object) {
        const struct field *field = find_field(table, key);
        has_unknown |= !field;
        if (field && field - table < MATCHED_ROWS)
            values[field - table] = value;
    }
    for (size_t row = 0; table[row].name; row++) {
        struct slot member = {slot, object, .key = table[row].name};
        member.value = row < MATCHED_ROWS ? values[row] : json_object_get(object, member.key);
        if (check_member(walk, &member, &table[row]) < 0)
            return -1;
    }
    if (has_unknown)
        handle_unknown(walk, slot, object, table, flags);
    return 0;
}

static int check_type(struct walk *walk, struct slot *slot, const struct field *field)
{
    static const struct field label = {.type = FIELD_STRING, .form = NAME_LABEL_VALUE};
    static const struct field amount = {.type = FIELD_QUANTITY};
    json_t *value = slot->value;
    switch (field->type) {
    case FIELD_STRING:
        return check_string(walk, slot, field);
    case FIELD_BOOLEAN:
        return json_is_boolean(value) ? 0 : refuse_type(walk, slot, value, "true or false");
    case FIELD_INTEGER:
        return check_integer(walk, slot, field);
    case FIELD_INTEGER_OR_STRING:
        return json_is_string(value) ? 0 : check_integer(walk, slot, field);
    case FIELD_QUANTITY:
        return check_quantity(walk, slot);
    case FIELD_DURATION:
        return check_duration(walk, slot, value);
    case FIELD_OBJECT:
        return check_object(walk, slot, value, field->members, field->flags);
    case FIELD_LABELS:
        return check_map(walk, slot, NAME_LABEL_KEY, &label);
    case FIELD_AMOUNTS:
        return check_map(walk, slot, NAME_RESOURCE, &amount);
    case FIELD_ANY:
        break;
    }
    return 0;
}

static int check_value(struct walk *walk, struct slot *slot, const struct field *field)
{
    if (check_type(walk, slot, field) < 0)
        return -1;
    if (!field->check)
        return 0;
    return field->check(slot->value, path_of(walk, slot), walk->findings, walk->error);
}

int fields_check(json_t *object, const char *path, const struct field *table,
                 struct findings *findings, struct error *error)
{
    struct walk walk = {path, .findings = findings, .error = error};
    int result = check_object(&walk, NULL, json_is_null(object) ? NULL : object, table, 0);
    buffer_release(&walk.path);
    return result;
}

int fields_check_member(json_t *object, const char *path, const struct field *field,
                        struct findings *findings, struct error *error)
{
    struct walk walk = {path, .findings = findings, .error = error};
    struct slot slot = {NULL, object, field->name, .value = json_object_get(object, field->name)};
    int result = check_member(&walk, &slot, field);
    buffer_release(&walk.path);
    return result;
}
