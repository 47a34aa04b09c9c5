#include "tests/unit/support.h"

#include <stdio.h>

#include "common/base/map.h"

static void the_current_entry_can_be_removed(void **state)
{
    (void)state;
    int values[] = {1, 2, 3};
    struct map *map = map_create();
    map_put(map, "c", &values[0]);
    map_put(map, "a", &values[1]);
    map_put(map, "b", &values[2]);
    int order = 0;
    MAP_EACH (int, value, map) {
        order = order * 10 + *value;
        map_remove(map, value_cursor.key);
    }
    assert_int_equal(order, 123);
    assert_int_equal(map_size(map), 0);
    map_destroy(map, NULL);
}

static void a_new_value_keeps_its_place_and_a_returning_key_goes_last(void **state)
{
    (void)state;
    int values[] = {1, 2, 3, 4};
    struct map *map = map_create();
    map_put(map, "", &values[0]);
    map_put(map, "\xff not text", &values[1]);
    map_put(map, "c", &values[2]);
    map_put(map, "\xff not text", &values[3]);
    map_put(map, "", map_remove(map, ""));
    int order = 0;
    MAP_EACH (int, value, map)
        order = order * 10 + *value;
    assert_int_equal(order, 431);
    assert_int_equal(map_size(map), 3);
    map_destroy(map, NULL);
}

static void null_is_an_empty_map_and_an_absent_key(void **state)
{
    struct map *map = map_create();
    map_put(map, NULL, state);
    assert_int_equal(map_size(map), 0);
    assert_null(map_get(map, NULL));
    assert_null(map_remove(map, NULL));
    assert_null(map_get(NULL, "a"));
    assert_int_equal(map_size(NULL), 0);
    MAP_EACH (void, value, NULL)
        fail();
    map_destroy(NULL, NULL);
    map_destroy(map, NULL);
}

static void keys_with_one_hash_stay_apart(void **state)
{
    (void)state;
    /* A short key's hash is its length followed by its bytes, so the first is 0x0761626364656667.
     * The second is the word that the mixing of longer keys turns into that same number. */
    char keys[][9] = {"abcdefg", "\xfc\xc0\x9e\xa6\xf0\x56\xfc\x5e"};
    struct map *map = map_create();
    map_put(map, keys[0], keys[0]);
    assert_null(map_get(map, keys[1]));
    map_put(map, keys[1], keys[1]);
    assert_ptr_equal(map_remove(map, keys[0]), keys[0]);
    assert_ptr_equal(map_get(map, keys[1]), keys[1]);
    map_destroy(map, NULL);
}

static void count_release(void *value)
{
    ++*(int *)value;
}

static void many_changes_agree_with_an_array(void **state)
{
    (void)state;
    enum {
        KEYS = 2000
    };
    int releases[KEYS] = {0};
    bool present[KEYS] = {0};
    size_t size = 0;
    struct map *map = map_create();
    uint64_t random = 1;
    for (int step = 0; step < 50 * KEYS; step++) {
        random = random * UINT64_C(6364136223846793005) + 1;
        int index = (int)((random >> 33) % KEYS);
        char key[64];
        snprintf(key, sizeof key, "%*d", index % 40, index);
        assert_ptr_equal(map_get(map, key), present[index] ? &releases[index] : NULL);
        size -= present[index];
        if (random >> 63)
            map_put(map, key, &releases[index]);
        else
            assert_ptr_equal(map_remove(map, key), present[index] ? &releases[index] : NULL);
        present[index] = random >> 63;
        size += present[index];
        assert_int_equal(map_size(map), size);
    }
    map_destroy(map, count_release);
    for (int index = 0; index < KEYS; index++)
        assert_int_equal(releases[index], present[index]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_current_entry_can_be_removed),
        cmocka_unit_test(a_new_value_keeps_its_place_and_a_returning_key_goes_last),
        cmocka_unit_test(null_is_an_empty_map_and_an_absent_key),
        cmocka_unit_test(keys_with_one_hash_stay_apart),
        cmocka_unit_test(many_changes_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
