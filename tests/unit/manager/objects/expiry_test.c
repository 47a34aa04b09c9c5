#include "tests/unit/support.h"

#include <event2/event.h>

#include "common/base/clock.h"
#include "manager/objects/owner.h"

enum {
    MANY = 600
};

struct fixture {
    struct event_base *loop;
    char *folder;
    struct store *store;
    struct objects *objects;
    struct error error;
};

static void open_objects(struct fixture *fixture)
{
    fixture->store = store_open(fixture->loop, fixture->folder, &fixture->error);
    assert_non_null(fixture->store);
    fixture->objects = objects_create(fixture->store, &fixture->error);
}

static void close_objects(struct fixture *fixture)
{
    assert_succeeds(store_commit(fixture->store, &fixture->error), &fixture->error);
    objects_destroy(fixture->objects);
    store_close(fixture->store);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_allocate(sizeof *fixture);
    fixture->loop = event_base_new();
    fixture->folder = test_folder_create();
    open_objects(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    close_objects(fixture);
    event_base_free(fixture->loop);
    test_folder_remove(fixture->folder);
    free(fixture);
    return 0;
}

static int write_object(struct fixture *fixture, enum write_verb verb, const char *kind,
                        const char *namespace, const char *name)
{
    json_auto_t *object = test_json("{'apiVersion':'v1','kind':'%s'}", kind);
    struct write_request request = {.verb = verb,
                                    .resource = resource_by_kind("v1", kind),
                                    .namespace = namespace,
                                    .name = name,
                                    .object = verb == WRITE_DELETE ? NULL : object};
    json_auto_t *result = objects_write(fixture->objects, &request, NULL, &fixture->error);
    return result ? 0 : -1;
}

static void add_events(struct fixture *fixture, const char *namespace, int count)
{
    json_auto_t *about = test_json("{'metadata':{'name':'a','namespace':'%s'}}", namespace);
    for (int index = 0; index < count; index++)
        assert_succeeds(
            objects_add_event(fixture->objects, about, "Normal", "Seen", "", &fixture->error),
            &fixture->error);
}

static size_t count_of(struct fixture *fixture, const char *kind)
{
    json_auto_t *list =
        objects_list(fixture->objects, resource_by_kind("v1", kind), NULL, &fixture->error);
    return json_array_size(list);
}

/* Returns how many rounds it took. */
static int expire_all(struct fixture *fixture, int64_t now)
{
    int rounds = 0;
    for (; objects_next_expiry(fixture->objects) <= now && rounds < MANY; rounds++)
        assert_succeeds(objects_expire(fixture->objects, now, &fixture->error), &fixture->error);
    return rounds;
}

static void a_large_namespace_is_emptied_in_steps_across_a_restart(void **state)
{
    struct fixture *fixture = *state;
    assert_succeeds(write_object(fixture, WRITE_CREATE, "Namespace", "", "team"), &fixture->error);
    add_events(fixture, "team", MANY);
    add_events(fixture, "default", 1);
    assert_succeeds(write_object(fixture, WRITE_DELETE, "Namespace", "", "team"), &fixture->error);
    assert_in_range(count_of(fixture, "Event"), MANY / 2, MANY - 1);
    json_auto_t *namespace = objects_get(fixture->objects, resource_by_kind("v1", "Namespace"), "",
                                         "team", &fixture->error);
    assert_string_equal(tree_string(namespace, "status", "phase"), "Terminating");
    assert_int_equal(write_object(fixture, WRITE_CREATE, "ConfigMap", "team", "late"), -1);
    assert_contains(fixture->error.message, "is being deleted");

    close_objects(fixture);
    open_objects(fixture);
    assert_int_equal(expire_all(fixture, clock_now()), 2);
    assert_int_equal(count_of(fixture, "Event"), 1);
    assert_int_equal(count_of(fixture, "Namespace"), 1);
}

static void nothing_goes_before_its_time(void **state)
{
    struct fixture *fixture = *state;
    int64_t start = clock_now();
    add_events(fixture, "default", 3);
    expire_all(fixture, start + 1000 * CLOCK_DAY);
    assert_int_equal(count_of(fixture, "Event"), 3);

    objects_set_retention(fixture->objects, &(struct retention){1, CLOCK_DAY, FEED_DEFAULT_BYTES});
    expire_all(fixture, start + CLOCK_DAY - 1);
    assert_int_equal(count_of(fixture, "Event"), 3);
    expire_all(fixture, clock_now() + CLOCK_DAY);
    assert_int_equal(count_of(fixture, "Event"), 0);
    assert_true(objects_next_expiry(fixture->objects) == CLOCK_NEVER);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_large_namespace_is_emptied_in_steps_across_a_restart),
        TEST(nothing_goes_before_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
