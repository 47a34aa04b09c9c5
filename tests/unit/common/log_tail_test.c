#include "common/base/log_tail.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "tests/unit/support.h"

#define EARLY "2030-01-01T00:00:00.123456789Z "
#define LATE "2030-01-01T00:01:00Z "

static void assert_selects(struct log_tail_selection selection, const char *expected)
{
    SCOPED(buffer_release) struct buffer output = {0};
    log_tail_select(EARLY "one\n" EARLY "two\n" LATE "three\nno stamp", selection, &output);
    assert_string_equal(buffer_text(&output), expected);
}

static void lines_are_selected_by_count_and_time(void **state)
{
    (void)state;
    int64_t late;
    assert_true(clock_parse("2030-01-01T00:01:00Z", &late));
    assert_selects((struct log_tail_selection){.lines = -1}, "one\ntwo\nthree\nno stamp");
    assert_selects((struct log_tail_selection){.lines = 0}, "");
    assert_selects((struct log_tail_selection){2, 0, true}, LATE "three\nno stamp");
    assert_selects((struct log_tail_selection){3, late, false}, "three\nno stamp");
}

static void a_line_that_is_cut_keeps_its_stamp_and_whole_characters(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer tail = {0};
    const char start[] = EARLY "gone\n" LATE;
    log_tail_append(&tail, LOG_TAIL_BYTES, start, strlen(start));
    for (size_t count = 0; count < LOG_TAIL_BYTES; count++)
        log_tail_append(&tail, LOG_TAIL_BYTES, "\xE2\x96\x88", 3);
    log_tail_append(&tail, LOG_TAIL_BYTES, "e\0nd\n", 5);
    assert_true(text_starts_with(tail.bytes, LATE "\xE2\x96\x88"));
    assert_true(text_ends_with(tail.bytes, "\xE2\x96\x88"
                                           "end\n"));
    assert_in_range(tail.length, LOG_TAIL_BYTES - 3, LOG_TAIL_BYTES + strlen(LATE));
}

static void a_cut_never_splits_a_stamp(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer tail = {0};
    for (size_t count = 0; count < 3000; count++) {
        SCOPED_FREE char *line = text_format(LATE "%.*s\n", (int)(count % 7), "abcdefg");
        log_tail_append(&tail, LOG_TAIL_BYTES, line, strlen(line));
        assert_true(text_starts_with(tail.bytes, LATE));
        assert_in_range(tail.length, 0, LOG_TAIL_BYTES + strlen(LATE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_selected_by_count_and_time),
        cmocka_unit_test(a_line_that_is_cut_keeps_its_stamp_and_whole_characters),
        cmocka_unit_test(a_cut_never_splits_a_stamp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
