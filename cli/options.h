/* Command-line flags, described by tables that drive both parsing and --help.
 *
 * Flags may stand anywhere among the other words, as --name VALUE, --name=VALUE, -n VALUE or
 * -nVALUE. Everything after "--" is a word. Of a repeated flag the last counts, unless the command
 * asks for all its values. */
#pragma once

#include "common/document/tree.h"

enum option_type {
    OPTION_TEXT,
    OPTION_SWITCH,   /* takes no value, or =true or =false */
    OPTION_CHOICE,   /* one of the alternatives in `value`, which are separated by | */
    OPTION_COUNT,    /* a whole number, not negative */
    OPTION_DURATION, /* 90s, 1h30m */
};

/* A table ends with an entry that has no name. */
struct option_entry {
    const char *name;
    char letter; /* or 0 */
    enum option_type type;
    const char *value; /* what help calls the value */
    const char *help;
};

/* Start from `SCOPED(arguments_release) struct arguments arguments = {0};`. */
struct arguments {
    const char **words; /* what is not a flag; borrowed from the command line */
    size_t word_count;
    size_t literal_count; /* how many of the words came after "--" */
    json_t *values;       /* by flag: the indexes of its values in `texts` */
    const char **texts;
    size_t text_count;
};

/* `tables` and `line` end with NULL. After a fault it reports the first, but still collects the
 * rest of the line, so that the caller can tell which command was meant. */
int arguments_parse(struct arguments *arguments, const struct option_entry *const *tables,
                    char *const *line, struct error *error);
void arguments_release(struct arguments *arguments);

/* Drops the first `count` words. */
void arguments_shift(struct arguments *arguments, size_t count);

/* NULL, false or `fallback` when the flag was not given. */
const char *arguments_text(const struct arguments *arguments, const char *name);
bool arguments_switch(const struct arguments *arguments, const char *name);
int64_t arguments_count(const struct arguments *arguments, const char *name, int64_t fallback);
int64_t arguments_duration(const struct arguments *arguments, const char *name, int64_t fallback);

/* Every value of a flag, followed by NULL. The caller frees the array but not the strings. */
const char **arguments_list(const struct arguments *arguments, const char *name);
/* Every value joined with commas, for the caller to free(); NULL if there is none. */
char *arguments_join(const struct arguments *arguments, const char *name);

/* The flag with this name, or if that is NULL with this letter. NULL if there is none. */
const struct option_entry *options_find(const struct option_entry *const *tables, const char *name,
                                        char letter);

/* Appends a line of help for each flag. */
void options_describe(struct buffer *help, const struct option_entry *const *tables);
