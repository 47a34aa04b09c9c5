#include "tests/unit/support.h"

#include <string.h>

#include "manager/objects/feed.h"

static void add(struct feed *feed, int64_t revision, const char *text)
{
    feed_add(feed, &(struct change){.revision = revision,
                                    .namespace = "",
                                    .name = "a",
                                    .text = text,
                                    .length = strlen(text)});
}

static void only_published_changes_are_seen(void **state)
{
    (void)state;
    struct feed *feed = feed_create(10);
    add(feed, 11, "kept");
    assert_null(feed_next(feed, 10));
    feed_publish(feed);
    add(feed, 12, "rolled back");
    feed_discard_after(feed, 11);
    add(feed, 12, "second");
    feed_publish(feed);
    assert_string_equal(feed_next(feed, 10)->text, "kept");
    assert_string_equal(feed_next(feed, 11)->text, "second");
    assert_null(feed_next(feed, 12));
    assert_false(feed_reaches(feed, 9));
    feed_destroy(feed);
}

static void history_is_bounded_but_the_last_batch_is_whole(void **state)
{
    (void)state;
    enum {
        MEBIBYTE = 1024 * 1024,
        BATCH = 20
    };
    SCOPED_FREE char *large = memset(memory_allocate(MEBIBYTE + 1), 'x', MEBIBYTE);
    struct feed *feed = feed_create(0);
    for (int64_t revision = 1; revision <= BATCH; revision++)
        add(feed, revision, large);
    feed_publish(feed);
    assert_true(feed_reaches(feed, 0));
    add(feed, BATCH + 1, "small");
    feed_publish(feed);
    assert_false(feed_reaches(feed, 0));
    assert_int_equal(feed_next(feed, BATCH - 1)->revision, BATCH);
    assert_string_equal(feed_next(feed, BATCH)->text, "small");
    feed_destroy(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_published_changes_are_seen),
        cmocka_unit_test(history_is_bounded_but_the_last_batch_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
