#include "tests/unit/support.h"

#include "cli/command.h"

#define LINE(...) ((char *const[]){__VA_ARGS__, NULL})

static const struct option_entry table[] = {
    {"filename", 'f', OPTION_TEXT, "FILE", "A file"},
    {"all", 'A', OPTION_SWITCH, NULL, "Everything"},
    {"follow", 'w', OPTION_SWITCH, NULL, "Go on"},
    {"output", 'o', OPTION_CHOICE, "json|yaml", "The form"},
    {"tail", 0, OPTION_COUNT, "N", "Lines"},
    {"timeout", 0, OPTION_DURATION, "DURATION", "A limit"},
    {0},
};

static void takes_flags_anywhere_and_in_every_form(void **state)
{
    (void)state;
    SCOPED(arguments_release) struct arguments arguments = {0};
    struct error error;
    assert_succeeds(arguments_parse(&arguments, COMMAND_OPTIONS(table),
                                    LINE("-f", "-", "one", "-Awojson", "--filename=a=b", "-f=c",
                                         "--follow=false", "--tail", "3", "--timeout=1m30s", "two",
                                         "--", "--tail"),
                                    &error),
                    &error);
    assert_int_equal(arguments.word_count, 3);
    assert_string_equal(arguments.words[1], "two");
    assert_string_equal(arguments.words[2], "--tail");
    SCOPED_FREE char *files = arguments_join(&arguments, "filename");
    assert_string_equal(files, "-,a=b,c");
    assert_string_equal(arguments_text(&arguments, "output"), "json");
    assert_true(arguments_switch(&arguments, "all"));
    assert_false(arguments_switch(&arguments, "follow"));
    assert_int_equal(arguments_count(&arguments, "tail", -1), 3);
    assert_int_equal(arguments_duration(&arguments, "timeout", 0), 90000);
    assert_null(arguments_text(&arguments, "help"));
}

static void names_the_first_fault_and_keeps_the_words(void **state)
{
    (void)state;
    static char *const cases[][2] = {
        {"--folow", "unknown flag --folow (did you mean --follow?)"},
        {"-follow", "unknown flag -follow (did you mean --follow?)"},
        {"-x", "unknown flag -x"},
        {"-oxml", "--output takes json|yaml, not \"xml\""},
        {"-ojson|yaml", "--output takes"},
        {"--tail=-1", "--tail takes a whole number"},
        {"--timeout=5", "--timeout takes a duration"},
        {"--all=yes", "--all takes true or false"},
        {"--filename=", "--filename takes a value"},
        {"-f", "--filename needs a value: FILE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(arguments_release) struct arguments arguments = {0};
        struct error error;
        assert_int_equal(arguments_parse(&arguments, COMMAND_OPTIONS(table),
                                         LINE(cases[i][0], "--later", "word"), &error),
                         -1);
        assert_contains(error.message, cases[i][1]);
        assert_string_equal(arguments.words[0], "word");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_flags_anywhere_and_in_every_form),
        cmocka_unit_test(names_the_first_fault_and_keeps_the_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
