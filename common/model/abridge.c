#include "common/model/abridge.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

#define OMISSION " [...] "

static bool is_inside_character(const char *byte)
{
    return ((unsigned char)*byte & 0xC0) == 0x80;
}

/* The start of a message says what failed, and the end of a log says why. */
static json_t *without_middle(const json_t *string)
{
    const size_t part = (ABRIDGE_TEXT_BYTES - strlen(OMISSION)) / 2;
    const char *text = json_string_value(string);
    const char *head_end = text + part;
    const char *tail = text + json_string_length(string) - part;
    while (is_inside_character(head_end))
        head_end--;
    while (is_inside_character(tail))
        tail++;
    return json_sprintf("%.*s" OMISSION "%s", (int)(head_end - text), text, tail);
}

/* A new reference to a copy with shorter texts, or NULL if none is too long. */
static json_t *with_short_texts(json_t *value)
{
    json_t *copy = NULL;
    TREE_EACH_ITEM (item, value) {
        json_t *shorter = with_short_texts(item);
        if (shorter)
            json_array_set_new(copy = copy ? copy : json_copy(value), item_index, shorter);
    }
    TREE_EACH_MEMBER (key, member, value) {
        bool too_long = json_string_length(member) > ABRIDGE_TEXT_BYTES &&
                        (text_equal(key, "message") || text_equal(key, "reason"));
        json_t *shorter = too_long ? without_middle(member) : with_short_texts(member);
        if (shorter)
            json_object_set_new(copy = copy ? copy : json_copy(value), key, shorter);
    }
    return copy;
}

static size_t written_size(const json_t *value)
{
    SCOPED_FREE char *text = tree_dump(value);
    return strlen(text);
}

struct sized_member {
    const char *key;
    size_t bytes; /* with its key and punctuation */
};

static int compare_sizes(const void *left, const void *right)
{
    const struct sized_member *one = left, *other = right;
    return one->bytes == other->bytes  ? strcmp(one->key, other->key)
           : one->bytes < other->bytes ? -1
                                       : 1;
}

/* New reference. */
static json_t *members_that_fit(const json_t *status)
{
    SCOPED_FREE struct sized_member *members =
        memory_allocate_array(json_object_size(status), sizeof *members);
    size_t count = 0;
    TREE_EACH_MEMBER (key, value, status) {
        json_auto_t *alone = json_pack("{sO}", key, value);
        if (tree_depth(alone) <= ABRIDGE_STATUS_LEVELS)
            members[count++] = (struct sized_member){key, written_size(alone)};
    }
    qsort(members, count, sizeof *members, compare_sizes);
    json_t *kept = json_object();
    size_t bytes = 0;
    for (size_t index = 0; index < count; index++) {
        bytes += members[index].bytes;
        if (bytes <= ABRIDGE_STATUS_BYTES)
            json_object_set(kept, members[index].key, tree_get(status, members[index].key));
    }
    return kept;
}

void abridge_attempt(json_t *attempt)
{
    json_auto_t *shorter = with_short_texts(attempt);
    json_object_update(attempt, shorter);
    const json_t *status = tree_get(attempt, "status");
    if (json_is_object(status) &&
        (tree_depth(status) > ABRIDGE_STATUS_LEVELS || written_size(status) > ABRIDGE_STATUS_BYTES))
        tree_set(attempt, members_that_fit(status), "status");
}
