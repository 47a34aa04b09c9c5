#include "common/model/worker_warnings.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

void worker_warnings_release(struct worker_warnings *warnings)
{
    free(warnings->items);
    *warnings = (struct worker_warnings){0};
}

struct worker_warnings worker_warnings_copy(const struct worker_warnings *warnings)
{
    if (warnings->count == 0)
        return (struct worker_warnings){0};
    struct worker_warning *items = memory_resize(NULL, warnings->count, sizeof *items);
    memcpy(items, warnings->items, warnings->count * sizeof *items);
    return (struct worker_warnings){items, warnings->count};
}

static bool have_one_subject(const struct worker_warning *left, const struct worker_warning *right)
{
    return text_equal(left->kind, right->kind) && text_equal(left->name, right->name) &&
           text_equal(left->reason, right->reason);
}

bool worker_warnings_equal(const struct worker_warnings *left, const struct worker_warnings *right)
{
    if (left->count != right->count)
        return false;
    for (size_t index = 0; index < left->count; index++) {
        const struct worker_warning *one = &left->items[index], *other = &right->items[index];
        if (!have_one_subject(one, other) || !text_equal(one->message, other->message) ||
            one->count != other->count || one->last_at != other->last_at)
            return false;
    }
    return true;
}

static void remove_at(struct worker_warnings *warnings, size_t index)
{
    warnings->count--;
    memmove(&warnings->items[index], &warnings->items[index + 1],
            (warnings->count - index) * sizeof *warnings->items);
}

static size_t oldest_of_commonest(const struct worker_warnings *warnings)
{
    size_t found = 0, most = 0;
    for (size_t index = 0; index < warnings->count; index++) {
        size_t alike = 0;
        for (size_t other = index; other < warnings->count; other++)
            alike += text_equal(warnings->items[index].reason, warnings->items[other].reason);
        if (alike > most) {
            most = alike;
            found = index;
        }
    }
    return found;
}

bool worker_warnings_add(struct worker_warnings *warnings, const struct worker_warning *warning)
{
    bool is_news = true;
    for (size_t index = 0; index < warnings->count; index++) {
        const struct worker_warning *known = &warnings->items[index];
        if (!have_one_subject(known, warning))
            continue;
        if (known->last_at > warning->last_at)
            return false;
        is_news = !text_equal(known->message, warning->message);
        remove_at(warnings, index);
        break;
    }
    if (warnings->count == WORKER_WARNINGS_LIMIT)
        remove_at(warnings, oldest_of_commonest(warnings));
    warnings->items = memory_resize(warnings->items, warnings->count + 1, sizeof *warning);
    size_t place = warnings->count++;
    for (; place > 0 && warnings->items[place - 1].last_at > warning->last_at; place--)
        warnings->items[place] = warnings->items[place - 1];
    warnings->items[place] = *warning;
    return is_news;
}

json_t *worker_warning_encode(const struct worker_warning *warning)
{
    return json_pack("{so so so so sI sI}", "kind", tree_new_string(warning->kind), "name",
                     tree_new_string(warning->name), "reason", tree_new_string(warning->reason),
                     "message", tree_new_string(warning->message), "count",
                     (json_int_t)warning->count, "lastAt", (json_int_t)warning->last_at);
}

json_t *worker_warnings_encode(const struct worker_warnings *warnings)
{
    json_t *encoded = warnings->count > 0 ? json_array() : NULL;
    for (size_t index = 0; index < warnings->count; index++)
        json_array_append_new(encoded, worker_warning_encode(&warnings->items[index]));
    return encoded;
}

void worker_warnings_decode(struct worker_warnings *warnings, const json_t *encoded)
{
    TREE_EACH_ITEM (item, encoded) {
        if (item_index == WORKER_WARNINGS_LIMIT)
            break;
        struct worker_warning warning = {.count = tree_integer(item, 1, "count"),
                                         .last_at = tree_integer(item, 0, "lastAt")};
        text_store(warning.kind, sizeof warning.kind, tree_string(item, "kind"));
        text_store(warning.name, sizeof warning.name, tree_string(item, "name"));
        text_store(warning.reason, sizeof warning.reason, tree_string(item, "reason"));
        text_store(warning.message, sizeof warning.message, tree_string(item, "message"));
        if (*warning.name)
            worker_warnings_add(warnings, &warning);
    }
}
