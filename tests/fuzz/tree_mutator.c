/* For targets that take JSON. Most changes to its bytes would only test the JSON parser, so this
 * changes one value of the tree and keeps the whole readable. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/support.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static const char edge_values[] =
    "[null,true,false,0,1,-1,2,0.5,1e300,1000,2147483647,2147483648,9223372036854775807,"
    "-9223372036854775808,'','0','-1','8Ei','9223372036854775807','9223372036854775807m',"
    "'9999-12-31T23:59:59Z','%s%n',[],{},[null],[{}],[[]],{'':null}]";

/* Where a value sits: at `key` in an object, or else at `index` in an array. */
struct place {
    json_t *parent;
    json_t *value;
    const char *key;
    size_t index;
};

struct draw {
    unsigned *seed;
    size_t seen;
    struct place chosen;
};

static size_t below(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}

/* Each value beneath `parent` is equally likely to end up chosen. */
static void draw_place(struct draw *draw, json_t *parent)
{
    TREE_EACH_ITEM (item, parent) {
        if (below(draw->seed, ++draw->seen) == 0)
            draw->chosen = (struct place){parent, item, NULL, item_index};
        draw_place(draw, item);
    }
    TREE_EACH_MEMBER (key, value, parent) {
        if (below(draw->seed, ++draw->seen) == 0)
            draw->chosen = (struct place){parent, value, key, 0};
        draw_place(draw, value);
    }
}

static struct place any_place(json_t *tree, unsigned *seed)
{
    struct draw draw = {.seed = seed};
    draw_place(&draw, tree);
    return draw.chosen;
}

/* libFuzzer's own mutations draw on the strings that the product was seen to compare. */
static json_t *mutate_text(const char *text)
{
    char bytes[256];
    text_store(bytes, sizeof bytes, text);
    bytes[LLVMFuzzerMutate((uint8_t *)bytes, strlen(bytes), sizeof bytes - 1)] = '\0';
    return tree_new_string(bytes);
}

static json_t *edge_value(unsigned *seed)
{
    static json_t *values;
    if (!values)
        values = fuzz_constant(edge_values);
    return json_deep_copy(json_array_get(values, below(seed, json_array_size(values))));
}

/* Takes over `value`. NULL removes what is there. */
static void replace(struct place place, json_t *value)
{
    if (place.key)
        tree_set(place.parent, value, place.key);
    else if (value)
        json_array_set_new(place.parent, place.index, value);
    else
        json_array_remove(place.parent, place.index);
}

static void add_beside(struct place place, struct place source, bool rename)
{
    json_t *copy = json_deep_copy(source.value);
    if (!place.key) {
        json_array_insert_new(place.parent, place.index, copy);
        return;
    }
    json_auto_t *key = source.key && !rename ? json_string(source.key) : mutate_text(place.key);
    json_object_set_new(place.parent, tree_as_string(key), copy);
}

static void mutate_tree(json_t *tree, unsigned *seed)
{
    struct place place = any_place(tree, seed);
    struct place other = any_place(tree, seed);
    size_t choice = below(seed, 10);
    if (choice == 0)
        replace(place, NULL);
    else if (choice == 1)
        replace(place, json_deep_copy(other.value));
    else if (choice < 5)
        add_beside(place, choice == 2 ? place : other, choice != 3);
    else if (choice < 8 && json_is_string(place.value))
        replace(place, mutate_text(json_string_value(place.value)));
    else
        replace(place, edge_value(seed));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    json_auto_t *tree = below(&seed, 10) ? fuzz_tree(data, size) : NULL;
    if (json_array_size(tree) + json_object_size(tree) == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    mutate_tree(tree, &seed);
    size_t length = json_dumpb(tree, NULL, 0, JSON_COMPACT);
    if (length > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    return json_dumpb(tree, (char *)data, capacity, JSON_COMPACT);
}
