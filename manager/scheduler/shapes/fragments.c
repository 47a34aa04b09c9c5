#include "manager/scheduler/shapes/fragments.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/search_tree.h"

enum {
    /* A parsed document is some ten times its text, so it is kept only if this many share it. */
    USERS_TO_STAY_PARSED = 32,
    WORK_PER_BYTE = 4,
};

struct fragment {
    RB_ENTRY(fragment) link;
    json_t *parsed;
    const char *bytes; /* they follow the structure */
    uint32_t length;
    uint32_t users;
};

RB_HEAD(fragments, fragment);

static int compare_fragments(const struct fragment *left, const struct fragment *right)
{
    if (left->length != right->length)
        return left->length < right->length ? -1 : 1;
    return memcmp(left->bytes, right->bytes, left->length);
}

SEARCH_TREE_FUNCTIONS(fragments, fragment, link, compare_fragments)

struct fragments *fragments_create(void)
{
    return memory_allocate(sizeof(struct fragments));
}

void fragments_destroy(struct fragments *fragments)
{
    free(fragments);
}

struct fragment *fragments_use(struct fragments *fragments, const struct buffer *bytes)
{
    struct fragment *fragment = memory_allocate(sizeof(*fragment) + bytes->length + 1);
    fragment->bytes = memcpy(fragment + 1, buffer_text(bytes), bytes->length);
    fragment->length = (uint32_t)bytes->length;
    struct fragment *known = RB_INSERT(fragments, fragments, fragment);
    if (known) {
        free(fragment);
        fragment = known;
    }
    fragment->users++;
    return fragment;
}

void fragments_release(struct fragments *fragments, struct fragment *fragment)
{
    if (--fragment->users < USERS_TO_STAY_PARSED)
        json_decref(TAKE(fragment->parsed));
    if (fragment->users > 0)
        return;
    RB_REMOVE(fragments, fragments, fragment);
    free(fragment);
}

const char *fragment_bytes(const struct fragment *fragment)
{
    return fragment->bytes;
}

json_t *fragment_parse(struct fragment *fragment, int64_t *work)
{
    if (fragment->parsed)
        return json_incref(fragment->parsed);
    json_t *parsed = tree_parse_stored(fragment->bytes, fragment->length);
    *work += WORK_PER_BYTE * (int64_t)fragment->length;
    if (fragment->users >= USERS_TO_STAY_PARSED)
        fragment->parsed = json_incref(parsed);
    return parsed;
}
