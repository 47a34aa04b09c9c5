#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#include "cli/log_printer.h"
#include "cli/table.h"
#include "cli/terminal.h"

struct capture {
    FILE *stream;
    char *text;
    size_t length;
};

static FILE *capture_open(struct capture *capture)
{
    capture->stream = memory_require(open_memstream(&capture->text, &capture->length));
    return capture->stream;
}

static void capture_expect(struct capture *capture, const char *expected)
{
    fclose(capture->stream);
    assert_string_equal(capture->text, expected);
    free(capture->text);
}

static void check_escape(const char *text, enum terminal_policy policy, const char *expected)
{
    SCOPED(buffer_release) struct buffer out = {0};
    terminal_escape(&out, text, strlen(text), policy);
    assert_string_equal(buffer_text(&out), expected);
}

static void escapes_what_steers_a_terminal(void **state)
{
    (void)state;
    check_escape("caf\xC3\xA9 \xF0\x9F\x98\x80", TERMINAL_ONE_LINE, "caf\xC3\xA9 \xF0\x9F\x98\x80");
    check_escape("a\nb\r\x1B[31m\x7F", TERMINAL_ONE_LINE, "a\\nb\\x0d\\x1b[31m\\x7f");
    check_escape("\xC2\x9B \x9B \xE0\x80\x9B \xE2\x80", TERMINAL_ONE_LINE,
                 "\\xc2\\x9b \\x9b \\xe0\\x80\\x9b \\xe2\\x80");
    check_escape("\x1B[1;31mred\t\r\n", TERMINAL_LOG, "\x1B[1;31mred\t\r\n");
    check_escape("\x1B]0;title\a\x1B[2J\x1B[", TERMINAL_LOG, "\\x1b]0;title\\x07\\x1b[2J\\x1b[");
}

static void aligns_columns_across_flushes(void **state)
{
    (void)state;
    struct capture capture;
    FILE *stream = capture_open(&capture);
    SCOPED(table_release) struct table table = {.indent = 1};
    table_row(&table, "NAME", "N", "");
    table_row(&table, "\xC3\xA9\t", "1", "x");
    table_flush(&table, stream);
    table_row(&table, "", "2");
    table_flush(&table, stream);
    capture_expect(&capture, " NAME    N\n \xC3\xA9\\x09   1   x\n         2\n");
}

static void measures_text_in_columns(void **state)
{
    (void)state;
    const char *text = "a\x1B[31m\u65E5\u672C\x1B[0me\u0301"; /* 1, 2, 2 and 1 with its accent */
    assert_int_equal(style_width(text, strlen(text)), 6);
    assert_int_equal(style_fit(text, strlen(text), 4), strlen("a\x1B[31m\u65E5"));
    assert_int_equal(style_fit(text, strlen(text), 6), strlen(text));
}

static bool feed(struct log_printer *printer, const char *text)
{
    return log_printer_write(printer, text, strlen(text));
}

static void prefixes_whole_lines_however_they_arrive(void **state)
{
    (void)state;
    const char *text = "one\n\ntwo\r\n10%\r20%\rlast";
    for (size_t cut = 0; cut <= strlen(text); cut++) {
        struct capture capture;
        struct log_printer printer = {.stream = capture_open(&capture), .prefix = "> "};
        log_printer_write(&printer, text, cut);
        feed(&printer, text + cut);
        log_printer_release(&printer);
        capture_expect(&capture, "> one\n> \n> two\r\n> 10%\r> 20%\r> last\n");
    }
}

static void prints_each_byte_once_over_several_readings(void **state)
{
    (void)state;
    struct capture capture;
    struct log_printer printer = {.stream = capture_open(&capture), .prefix = ""};
    feed(&printer, "same\nsame\nsa");
    assert_false(log_printer_ends_with(&printer, "same\n", 5));
    log_printer_rewind(&printer);
    assert_true(feed(&printer, "same\n"));
    assert_true(feed(&printer, "same\nsame\n"));
    assert_true(log_printer_reach_end(&printer));
    assert_true(log_printer_ends_with(&printer, "same\n", 5));
    log_printer_release(&printer);
    capture_expect(&capture, "same\nsame\nsame\n");
}

static void starts_over_when_the_log_was_replaced(void **state)
{
    (void)state;
    struct capture capture;
    struct log_printer printer = {.stream = capture_open(&capture), .prefix = ""};
    feed(&printer, "start\nold\n");
    log_printer_rewind(&printer);
    assert_false(feed(&printer, "start\nnew\n"));
    assert_true(feed(&printer, "start\nnew\n"));
    log_printer_rewind(&printer);
    assert_true(feed(&printer, "start\n"));
    assert_false(log_printer_reach_end(&printer));
    assert_true(feed(&printer, "start\n"));
    log_printer_release(&printer);
    capture_expect(&capture, "start\nold\nstart\nnew\nstart\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_what_steers_a_terminal),
        cmocka_unit_test(aligns_columns_across_flushes),
        cmocka_unit_test(measures_text_in_columns),
        cmocka_unit_test(prefixes_whole_lines_however_they_arrive),
        cmocka_unit_test(prints_each_byte_once_over_several_readings),
        cmocka_unit_test(starts_over_when_the_log_was_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
