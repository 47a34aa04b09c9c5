#include "tests/unit/support.h"
#include "worker-agent/kubernetes/copy_index.h"

enum {
    ATTEMPTS = 1000
};

static size_t looks;

/* An attempt is only whether it runs. */
static bool runs(const void *attempt)
{
    looks++;
    return *(const bool *)attempt;
}

static void a_copy_is_in_use_until_its_last_user_ends(void **state)
{
    (void)state;
    char namespace[] = "ml", stamp[] = "{\"copies\":[{\"kind\":\"Secret\",\"name\":\"key\"}]}";
    const struct report_origin origin = {.namespace = namespace, .placement = stamp};
    struct copy_index *index = copy_index_create();
    bool attempts[ATTEMPTS] = {true};
    struct copy_uses *uses[ATTEMPTS];
    for (size_t number = 0; number < ATTEMPTS; number++)
        uses[number] = copy_index_add(index, &origin, &attempts[number]);
    assert_false(copy_index_has_user(index, "Secret", "other", "key", runs));
    assert_false(copy_index_has_user(index, "ConfigMap", "ml", "key", runs));
    assert_true(copy_index_has_user(index, "Secret", "ml", "key", runs));
    looks = 0;
    assert_true(copy_index_has_user(index, "Secret", "ml", "key", runs));
    assert_int_equal(looks, 1);
    attempts[0] = false;
    assert_false(copy_index_has_user(index, "Secret", "ml", "key", runs));
    for (size_t number = 0; number < ATTEMPTS; number++)
        copy_index_remove(index, uses[number]);
    copy_index_destroy(index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_is_in_use_until_its_last_user_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
