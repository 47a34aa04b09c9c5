#include "worker-agent/process/log_file.h"

#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "tests/unit/support.h"

static void append(struct log_writer *writer, const char *text, int64_t now)
{
    log_writer_append(writer, text, strlen(text), now);
}

static void assert_reads(struct log_reader *reader, const char *expected)
{
    SCOPED(buffer_release) struct buffer output = {0};
    struct error error;
    int more;
    while ((more = log_reader_read(reader, &output, &error)) > 0)
        continue;
    assert_succeeds(more, &error);
    assert_string_equal(buffer_text(&output), expected);
}

static void assert_selects(const char *path, struct log_selection selection, const char *expected)
{
    struct log_reader *reader = log_reader_create(path, selection);
    assert_reads(reader, expected);
    log_reader_destroy(reader);
}

static void lines_are_selected_by_count_and_time(void **state)
{
    SCOPED_FREE char *path = text_format("%s/selected", (char *)*state);
    struct log_reader *early = log_reader_create(path, (struct log_selection){.tail_lines = 1});
    assert_reads(early, "");
    struct log_writer writer;
    struct error error;
    assert_succeeds(log_writer_open(&writer, path, &error), &error);
    append(&writer, "one\n\ntw", 1000);
    assert_reads(early, "one\n\ntw");
    struct log_reader *late = log_reader_create(path, (struct log_selection){.tail_lines = 0});
    append(&writer, "o\nthree\n", 5042);
    assert_reads(early, "o\nthree\n");
    assert_reads(late, "three\n");
    log_reader_destroy(early);
    log_reader_destroy(late);

    assert_selects(path, (struct log_selection){.tail_lines = 3}, "\ntwo\nthree\n");
    assert_selects(path, (struct log_selection){.tail_lines = 99}, "one\n\ntwo\nthree\n");
    assert_selects(path, (struct log_selection){-1, 5000, true},
                   "1970-01-01T00:00:05.042Z three\n");
    file_close(&writer.descriptor);
}

static void a_tail_may_span_many_blocks(void **state)
{
    SCOPED_FREE char *path = text_format("%s/long", (char *)*state);
    struct log_writer writer;
    struct error error;
    assert_succeeds(log_writer_open(&writer, path, &error), &error);
    SCOPED(buffer_release) struct buffer lines = {0};
    for (int line = 0; line < 20000; line++)
        buffer_format(&lines, "%d\n", line);
    append(&writer, lines.bytes, 1000);
    assert_selects(path, (struct log_selection){.tail_lines = 10000},
                   strstr(lines.bytes, "10000\n"));
    file_close(&writer.descriptor);
}

static int set_up(void **state)
{
    *state = test_folder_create();
    return 0;
}

static int tear_down(void **state)
{
    test_folder_remove(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_selected_by_count_and_time),
        cmocka_unit_test(a_tail_may_span_many_blocks),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
