#include "cli/options.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/suggest.h"
#include "common/base/text.h"

enum {
    HELP_COLUMN = 30
};

struct parsing {
    struct arguments *arguments;
    const struct option_entry *const *tables;
    char *const *rest; /* of the line */
};

const struct option_entry *options_find(const struct option_entry *const *tables, const char *name,
                                        char letter)
{
    for (; *tables; tables++)
        for (const struct option_entry *option = *tables; option->name; option++)
            if (name ? text_equal(option->name, name) : option->letter == letter)
                return option;
    return NULL;
}

static int fail_unknown(const struct parsing *parsing, const char *typed, const char *name,
                        struct error *error)
{
    struct suggestion suggestion = {.word = name};
    for (const struct option_entry *const *table = parsing->tables; *table; table++)
        for (const struct option_entry *option = *table; option->name; option++)
            suggest_consider(&suggestion, option->name);
    if (suggestion.best)
        return error_set(error, ERROR_BAD_REQUEST, "unknown flag %s (did you mean --%s?)", typed,
                         suggestion.best);
    return error_set(error, ERROR_BAD_REQUEST, "unknown flag %s", typed);
}

static bool is_among(const char *choices, const char *text)
{
    SCOPED_FREE char *all = text_format("|%s|", choices);
    SCOPED_FREE char *one = text_format("|%s|", text);
    return !strchr(text, '|') && strstr(all, one);
}

/* What the value should have been, or NULL if it is fine. */
static const char *find_fault(const struct option_entry *option, const char *text)
{
    int64_t number;
    switch (option->type) {
    case OPTION_SWITCH:
        return is_among("true|false", text) ? NULL : "true or false";
    case OPTION_CHOICE:
        return is_among(option->value, text) ? NULL : option->value;
    case OPTION_COUNT:
        return text_to_integer(text, &number) && number >= 0 ? NULL : "a whole number";
    case OPTION_DURATION:
        return clock_parse_duration(text, &number) ? NULL : "a duration such as 90s or 1h30m";
    default:
        /* An unset shell variable must not quietly select everything, or a default. */
        return *text ? NULL : "a value";
    }
}

/* `text` is the value if that was attached to the flag. */
static int take_value(struct parsing *parsing, const struct option_entry *option, const char *text,
                      struct error *error)
{
    if (!text && option->type == OPTION_SWITCH)
        text = "true";
    if (!text && (!*parsing->rest || text_starts_with(*parsing->rest, "--")))
        return error_set(error, ERROR_BAD_REQUEST, "--%s needs a value: %s", option->name,
                         option->value);
    if (!text)
        text = *parsing->rest++;
    const char *expected = find_fault(option, text);
    if (expected)
        return error_set(error, ERROR_BAD_REQUEST, "--%s takes %s, not \"%s\"", option->name,
                         expected, text);
    struct arguments *arguments = parsing->arguments;
    if (!tree_get(arguments->values, option->name))
        tree_set(arguments->values, json_array(), option->name);
    json_array_append_new(tree_get(arguments->values, option->name),
                          json_integer((json_int_t)arguments->text_count));
    arguments->texts = memory_resize(arguments->texts, arguments->text_count + 1, sizeof text);
    arguments->texts[arguments->text_count++] = text;
    return 0;
}

static int parse_long(struct parsing *parsing, const char *word, struct error *error)
{
    size_t length = strcspn(word, "=");
    SCOPED_FREE char *flag = text_copy_part(word, length);
    const struct option_entry *option = options_find(parsing->tables, flag + 2, 0);
    if (!option)
        return fail_unknown(parsing, flag, flag + 2, error);
    return take_value(parsing, option, word[length] ? word + length + 1 : NULL, error);
}

static int parse_letters(struct parsing *parsing, const char *word, struct error *error)
{
    /* Read as letters, -follow would name the file "ollow". */
    if (options_find(parsing->tables, word + 1, 0))
        return fail_unknown(parsing, word, word + 1, error);
    for (const char *letter = word + 1; *letter; letter++) {
        const struct option_entry *option = options_find(parsing->tables, NULL, *letter);
        if (!option)
            return fail_unknown(parsing, word, word + 1, error);
        if (letter[1] == '=')
            return take_value(parsing, option, letter + 2, error);
        if (option->type != OPTION_SWITCH)
            return take_value(parsing, option, letter[1] ? letter + 1 : NULL, error);
        take_value(parsing, option, NULL, error);
    }
    return 0;
}

int arguments_parse(struct arguments *arguments, const struct option_entry *const *tables,
                    char *const *line, struct error *error)
{
    size_t length = 0;
    while (line[length])
        length++;
    arguments->words = memory_allocate_array(length + 1, sizeof *arguments->words);
    arguments->values = json_object();

    struct parsing parsing = {arguments, tables, line};
    struct error later_fault;
    bool takes_flags = true;
    int result = 0;
    while (*parsing.rest) {
        const char *word = *parsing.rest++;
        struct error *fault = result == 0 ? error : &later_fault;
        arguments->literal_count += !takes_flags;
        if (!takes_flags || word[0] != '-' || !word[1])
            arguments->words[arguments->word_count++] = word;
        else if (text_equal(word, "--"))
            takes_flags = false;
        else if ((word[1] == '-' ? parse_long : parse_letters)(&parsing, word, fault) < 0)
            result = -1;
    }
    return result;
}

void arguments_release(struct arguments *arguments)
{
    free(arguments->words);
    free(arguments->texts);
    json_decref(arguments->values);
    *arguments = (struct arguments){0};
}

void arguments_shift(struct arguments *arguments, size_t count)
{
    arguments->word_count -= count;
    if (arguments->literal_count > arguments->word_count)
        arguments->literal_count = arguments->word_count;
    memmove(arguments->words, arguments->words + count,
            (arguments->word_count + 1) * sizeof *arguments->words);
}

const char *arguments_text(const struct arguments *arguments, const char *name)
{
    const json_t *indexes = tree_get(arguments->values, name);
    const json_t *last = json_array_get(indexes, json_array_size(indexes) - 1);
    return last ? arguments->texts[json_integer_value(last)] : NULL;
}

bool arguments_switch(const struct arguments *arguments, const char *name)
{
    return text_equal(arguments_text(arguments, name), "true");
}

int64_t arguments_count(const struct arguments *arguments, const char *name, int64_t fallback)
{
    const char *text = arguments_text(arguments, name);
    int64_t count;
    return text && text_to_integer(text, &count) ? count : fallback;
}

int64_t arguments_duration(const struct arguments *arguments, const char *name, int64_t fallback)
{
    const char *text = arguments_text(arguments, name);
    int64_t duration;
    return text && clock_parse_duration(text, &duration) ? duration : fallback;
}

const char **arguments_list(const struct arguments *arguments, const char *name)
{
    const json_t *indexes = tree_get(arguments->values, name);
    const char **list = memory_allocate_array(json_array_size(indexes) + 1, sizeof *list);
    TREE_EACH_ITEM (entry, indexes)
        list[entry_index] = arguments->texts[json_integer_value(entry)];
    return list;
}

char *arguments_join(const struct arguments *arguments, const char *name)
{
    SCOPED_FREE const char **list = arguments_list(arguments, name);
    struct buffer joined = {0};
    for (const char **text = list; *text; text++)
        buffer_format(&joined, "%s%s", text == list ? "" : ",", *text);
    return joined.length ? buffer_take(&joined) : NULL;
}

static void describe_option(struct buffer *help, const struct option_entry *option)
{
    size_t start = help->length;
    if (option->letter)
        buffer_format(help, "  -%c, --%s", option->letter, option->name);
    else
        buffer_format(help, "      --%s", option->name);
    if (option->value)
        buffer_format(help, " %s", option->value);
    int padding = HELP_COLUMN - (int)(help->length - start);
    if (padding < 2) {
        buffer_append_text(help, "\n");
        padding = HELP_COLUMN;
    }
    buffer_format(help, "%*s%s\n", padding, "", option->help);
}

void options_describe(struct buffer *help, const struct option_entry *const *tables)
{
    for (; *tables; tables++)
        for (const struct option_entry *option = *tables; option->name; option++)
            describe_option(help, option);
}
