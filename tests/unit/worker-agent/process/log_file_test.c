#include "worker-agent/process/log_file.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/unit/support.h"

static void append(struct log_writer *writer, const char *text, int64_t now)
{
    log_writer_append(writer, text, strlen(text), now);
}

static struct log_writer *open_writer(const char *path, int64_t limit)
{
    struct error error;
    struct log_writer *writer = log_writer_open(path, limit, &error);
    assert_succeeds(writer ? 0 : -1, &error);
    return writer;
}

static void read_on(struct log_reader *reader, struct buffer *output)
{
    struct error error;
    int more;
    while ((more = log_reader_read(reader, output, &error)) > 0)
        continue;
    assert_succeeds(more, &error);
}

static void assert_reads(struct log_reader *reader, const char *expected)
{
    SCOPED(buffer_release) struct buffer output = {0};
    read_on(reader, &output);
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
    struct log_writer *writer = open_writer(path, INT64_MAX);
    append(writer, "one\n\ntw", 1000);
    assert_reads(early, "one\n\ntw");
    struct log_reader *late = log_reader_create(path, (struct log_selection){.tail_lines = 0});
    append(writer, "o\nthree\n", 5042);
    assert_reads(early, "o\nthree\n");
    assert_reads(late, "three\n");
    log_reader_destroy(early);
    log_reader_destroy(late);

    assert_selects(path, (struct log_selection){.tail_lines = 3}, "\ntwo\nthree\n");
    assert_selects(path, (struct log_selection){.tail_lines = 99}, "one\n\ntwo\nthree\n");
    assert_selects(path, (struct log_selection){-1, 5000, true},
                   "1970-01-01T00:00:05.042Z three\n");
    log_writer_close(writer);
}

static void a_tail_may_span_many_blocks(void **state)
{
    SCOPED_FREE char *path = text_format("%s/long", (char *)*state);
    struct log_writer *writer = open_writer(path, INT64_MAX);
    SCOPED(buffer_release) struct buffer lines = {0};
    for (int line = 0; line < 20000; line++)
        buffer_format(&lines, "%d\n", line);
    append(writer, lines.bytes, 1000);
    assert_selects(path, (struct log_selection){.tail_lines = 10000},
                   strstr(lines.bytes, "10000\n"));
    log_writer_close(writer);
}

static int64_t size_on_disk(const char *path)
{
    SCOPED_FREE char *older = text_format("%s.1", path);
    struct stat parts[2] = {0};
    stat(path, &parts[0]);
    stat(older, &parts[1]);
    return parts[0].st_size + parts[1].st_size;
}

static void a_long_log_keeps_its_end_and_says_that_it_was_cut(void **state)
{
    SCOPED_FREE char *path = text_format("%s/cut", (char *)*state);
    struct log_writer *writer = open_writer(path, LOG_FILE_LEAST_LIMIT);
    struct log_reader *follower = log_reader_create(path, (struct log_selection){.tail_lines = -1});
    struct log_reader *idler = log_reader_create(path, (struct log_selection){.tail_lines = -1});
    SCOPED(buffer_release) struct buffer all = {0};
    SCOPED(buffer_release) struct buffer followed = {0};
    for (int line = 0; line < 5000; line++) {
        SCOPED_FREE char *text = text_format("line %d\n", line);
        append(writer, text, 1000);
        buffer_append_text(&all, text);
        read_on(follower, &followed);
        assert_in_range(size_on_disk(path), 1, LOG_FILE_LEAST_LIMIT);
        if (line == 0)
            assert_reads(idler, "line 0\n");
        log_reader_rest(idler);
    }
    assert_string_equal(followed.bytes, all.bytes);

    SCOPED(buffer_release) struct buffer kept = {0};
    read_on(idler, &kept);
    assert_true(text_starts_with(kept.bytes, "ferry: the log was cut here"));
    const char *lines = strchr(kept.bytes, '\n') + 1;
    assert_true(text_ends_with(all.bytes, lines));
    assert_selects(path, (struct log_selection){.tail_lines = -1}, kept.bytes);
    assert_selects(path, (struct log_selection){.tail_lines = 5000}, kept.bytes);
    int64_t count = 0;
    for (const char *next = kept.bytes + kept.length - 1; next > lines; next--)
        if (next[-1] == '\n')
            assert_selects(path, (struct log_selection){.tail_lines = ++count}, next);
    assert_true(count > 600);
    log_reader_destroy(follower);
    log_reader_destroy(idler);
    log_writer_close(writer);
}

static void a_line_with_no_end_is_bounded_too(void **state)
{
    SCOPED_FREE char *path = text_format("%s/bar", (char *)*state);
    struct log_writer *writer = open_writer(path, LOG_FILE_LEAST_LIMIT);
    SCOPED(buffer_release) struct buffer bar = {0};
    for (int step = 0; step < 8000; step++)
        buffer_format(&bar, "\r%d", step);
    append(writer, bar.bytes, 1000);
    assert_selects(path, (struct log_selection){.tail_lines = -1}, bar.bytes);
    for (int round = 0; round < 5; round++)
        append(writer, bar.bytes, 1000);
    assert_in_range(size_on_disk(path), LOG_FILE_LEAST_LIMIT / 2, LOG_FILE_LEAST_LIMIT);
    log_writer_close(writer);
}

static void output_that_could_not_be_written_is_owned_up_to(void **state)
{
    SCOPED_FREE char *path = text_format("%s/full", (char *)*state);
    struct log_writer *writer = open_writer(path, INT64_MAX);
    append(writer, "before\n", 1000);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    append(writer, "lost\n", 1000);
    setrlimit(RLIMIT_FSIZE, &limit);
    append(writer, "after\n", 1000);
    assert_selects(path, (struct log_selection){.tail_lines = -1},
                   "before\nferry: about 5 bytes of output were dropped here: File too large\n"
                   "after\n");
    log_writer_close(writer);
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
        cmocka_unit_test(a_long_log_keeps_its_end_and_says_that_it_was_cut),
        cmocka_unit_test(a_line_with_no_end_is_bounded_too),
        cmocka_unit_test(output_that_could_not_be_written_is_owned_up_to),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
