#include "common/model/members.h"

#include "common/base/text.h"

void member_put(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set_new_nocheck(object, key, value);
}

void member_put_text(json_t *object, const char *key, const char *text)
{
    if (text)
        member_put(object, key, tree_new_string(text));
}

void member_put_flag(json_t *object, const char *key, bool flag)
{
    if (flag)
        member_put(object, key, json_true());
}

void member_put_nonzero(json_t *object, const char *key, int64_t number)
{
    if (number)
        member_put(object, key, json_integer(number));
}

void member_put_name(json_t *object, const char *key, const char *text)
{
    member_put_text(object, key, text ? text : "");
}

void member_put_filled_text(json_t *object, const char *key, const char *text)
{
    if (!text_is_empty(text))
        member_put_text(object, key, text);
}

char *member_filled_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text_is_empty(text) ? NULL : text_copy(text);
}

char *member_text(const json_t *object, const char *key)
{
    return text_copy(json_string_value(json_object_get(object, key)));
}

char *member_name(const json_t *object, const char *key)
{
    return memory_require(text_copy(tree_as_string(json_object_get(object, key))));
}

json_t *member_document(const json_t *object, const char *key, json_type type)
{
    json_t *value = json_object_get(object, key);
    return value && json_typeof(value) == type ? json_incref(value) : NULL;
}

int64_t member_as_count(const json_t *value, int64_t fallback)
{
    int64_t count = tree_as_integer(value, fallback);
    return count < 0 ? 0 : count > INT32_MAX ? INT32_MAX : count;
}

void *member_allocate_items(size_t count, size_t size)
{
    return count ? memory_allocate_array(count, size) : NULL;
}
