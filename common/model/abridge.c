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
static char *without_middle(const char *text)
{
    const size_t part = (ABRIDGE_TEXT_BYTES - strlen(OMISSION)) / 2;
    const char *head_end = text + part;
    const char *tail = text + strlen(text) - part;
    while (head_end > text && is_inside_character(head_end))
        head_end--;
    while (is_inside_character(tail))
        tail++;
    return text_format("%.*s" OMISSION "%s", (int)(head_end - text), text, tail);
}

void abridge_text(char **text)
{
    if (!*text || strlen(*text) <= ABRIDGE_TEXT_BYTES)
        return;
    SCOPED_FREE char *whole = *text;
    *text = without_middle(whole);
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
        SCOPED_FREE char *text = too_long ? without_middle(json_string_value(member)) : NULL;
        json_t *shorter = text ? tree_new_string(text) : with_short_texts(member);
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

/* No less than its size as text, and more than any text may have if it is too deep. */
static size_t rough_size(const json_t *value, int levels_left)
{
    enum {
        LONGEST_ESCAPE = 6,
        LONGEST_SCALAR = 32
    };
    if (levels_left == 0)
        return ABRIDGE_STATUS_BYTES;
    size_t bytes = LONGEST_SCALAR + LONGEST_ESCAPE * json_string_length(value);
    TREE_EACH_ITEM (item, value)
        bytes += rough_size(item, levels_left - 1);
    TREE_EACH_MEMBER (key, member, value)
        bytes += LONGEST_ESCAPE * strlen(key) + rough_size(member, levels_left - 1);
    return bytes;
}

static void replace(json_t **slot, json_t *value)
{
    json_decref(*slot);
    *slot = value;
}

void abridge_status(json_t **status)
{
    /* Nearly every status is far inside all the bounds, which one pass can tell. */
    if (!*status || rough_size(*status, ABRIDGE_STATUS_LEVELS) <= ABRIDGE_TEXT_BYTES)
        return;
    json_t *shorter = with_short_texts(*status);
    if (shorter)
        replace(status, shorter);
    if (tree_depth(*status) > ABRIDGE_STATUS_LEVELS || written_size(*status) > ABRIDGE_STATUS_BYTES)
        replace(status, members_that_fit(*status));
}
