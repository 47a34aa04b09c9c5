#include "manager/api/watch_index.h"

#include <event2/event.h>
#include <string.h>

#include "common/base/text.h"
#include "tests/unit/support.h"

enum {
    MOST_WATCHES = 1000
};

struct watch {
    struct filter filter;
    struct watch_entry *entry;
    int64_t woken_after; /* -1 until it is woken */
};

static struct event_base *loop;
static struct chores *chores;
static struct feed *feed;
static struct watch_index *watches;
static struct watch all[MOST_WATCHES];
static size_t watch_count;

static int set_up(void **state)
{
    (void)state;
    loop = event_base_new();
    chores = chores_create(loop);
    feed = feed_create(0);
    watches = watch_index_create(chores, (struct series){.stored = feed});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    for (; watch_count > 0; watch_count--) {
        watch_entry_remove(all[watch_count - 1].entry);
        filter_release(&all[watch_count - 1].filter);
    }
    watch_index_destroy(watches);
    feed_destroy(feed);
    chores_destroy(chores);
    event_base_free(loop);
    return 0;
}

static void on_wake(void *context, int64_t revision)
{
    ((struct watch *)context)->woken_after = revision;
}

static struct watch *watch_events(const char *labels, const char *fields)
{
    struct watch *watch = &all[watch_count++];
    *watch = (struct watch){.filter.resource = resource_by_key("events"), .woken_after = -1};
    struct error error;
    assert_succeeds(filter_parse(&watch->filter, labels, fields, &error), &error);
    watch->entry = watch_index_add(watches, &watch->filter, on_wake, watch);
    watch_entry_sleep(watch->entry);
    return watch;
}

static void change(const char *name, const char *labels, const char *old_labels)
{
    SCOPED_FREE char *text = text_format("{\"involvedObject\":{\"name\":\"%s\"}}", name);
    feed_add(feed, &(struct change){.revision = feed_revision(feed) + 1,
                                    .type = CHANGE_MODIFIED,
                                    .resource = resource_by_key("events"),
                                    .namespace = "team",
                                    .name = name,
                                    .text = text,
                                    .length = strlen(text),
                                    .labels = labels,
                                    .old_labels = old_labels});
    feed_publish(feed);
    event_base_dispatch(loop);
}

static void watches_that_match_nothing_are_never_tested(void **state)
{
    (void)state;
    static const char *const labels[] = {"app=", "tier!=x,key-", "team in (a,b),app="};
    static const char *const fields[] = {
        "metadata.name=", "metadata.namespace=", "involvedObject.name="};
    for (size_t number = 0; number < 50; number++) {
        for (size_t form = 0; form < COUNT_OF(labels); form++) {
            SCOPED_FREE char *label = text_format("%s%zu", labels[form], number);
            SCOPED_FREE char *field = text_format("%s%zu", fields[form], number);
            watch_events(label, NULL);
            watch_events(NULL, field);
        }
    }
    for (size_t count = 0; count < 100; count++)
        change("train", "{\"app\":\"train\",\"team\":\"a\"}", NULL);
    assert_int_equal(watch_index_tests(watches), 0);
    for (size_t index = 0; index < watch_count; index++)
        assert_int_equal(all[index].woken_after, -1);

    int64_t revision = 0;
    watch_entry_rouse(all[0].entry, &revision);
    assert_int_equal(revision, 100);
}

static void each_watch_wakes_just_before_the_first_change_that_concerns_it(void **state)
{
    (void)state;
    static const struct {
        const char *labels;
        const char *fields;
        int64_t woken_after;
    } cases[] = {
        {NULL, NULL, 0},
        {"!app", NULL, 0},
        {NULL, "metadata.namespace=team", 0},
        {"app", NULL, 1},
        {"app=b", NULL, 1},
        {"app in (b,z)", NULL, 1},
        {NULL, "metadata.name=two", 1},
        {NULL, "metadata.name!=one", 1},
        {NULL, "involvedObject.name=three", 2},
        {"app=left", NULL, 2},
        {"size>3", NULL, 2},
        {"size>5", NULL, -1},
        {"app=b", "metadata.name=three", -1},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        watch_events(cases[index].labels, cases[index].fields);
    change("one", NULL, NULL);
    change("two", "{\"app\":\"b\"}", NULL);
    change("three", "{\"size\":\"4\"}", "{\"app\":\"left\"}");
    for (size_t index = 0; index < COUNT_OF(cases); index++)
        assert_int_equal(all[index].woken_after, cases[index].woken_after);
}

int main(void)
{
#define WITH_INDEX(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_INDEX(watches_that_match_nothing_are_never_tested),
        WITH_INDEX(each_watch_wakes_just_before_the_first_change_that_concerns_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
